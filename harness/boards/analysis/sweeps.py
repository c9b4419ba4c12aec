"""The runs of a board that differ in one option alone, however deep in the system it lies."""

import contextlib
import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

from ...disk.writing import digest
from ...errors import InputError
from ...plugins.expression import parse, render, render_call
from ...store.lookup import display_label
from ...store.runs import RunRecord
from ..model import Board, Row

OptionPath = tuple[str | int, ...]
"""The way to an option, such as ("members", 0, "k")."""


@dataclass
class Sweep:
    """Rows that differ in one option, or in their training step."""

    system: str
    """The one that has the option."""
    place: OptionPath
    rows: dict[Row, Any]
    """Each with its value of the option. Numbers rise."""
    chosen: Row | None = None
    """Of training steps, the one that a validation split chose."""

    @property
    def option(self) -> str:
        return ".".join(map(str, self.place))

    @property
    def short_option(self) -> str:
        return next(step for step in reversed(self.place) if isinstance(step, str))

    @property
    def is_numeric(self) -> bool:
        return all(map(_is_number, self.rows.values()))

    def is_called(self, name: str) -> bool:
        """By its whole way, by the end of that, or by its system and its own name: members.0.k, k or knn.k."""
        name = name.lstrip("-").replace("-", "_")
        return f".{self.option}".endswith(f".{name}") or name in (
            self.short_option,
            f"{self.system}.{self.short_option}",
        )

    @property
    def name(self) -> str:
        """What its runs have in common."""
        records = [row.run.record for row in self.rows]
        if self.place == ("step",):
            return next(iter(self.rows)).label
        stems = {re.sub(r" ?\(.*\)$", "", record.name or "") for record in records}
        if len(stems) == 1 and (stem := stems.pop()):
            return stem
        with contextlib.suppress(InputError):
            return _without(records[0].label, self.place) + (" [paper size]" if records[0].models == "paper" else "")
        return display_label(records[0])


class _Setting(NamedTuple):
    system: str
    value: Any
    nested: str | None = None
    """The name of the system that the value stands for. Its own options are further settings."""

    @property
    def choice(self) -> str:
        return self.nested or repr(self.value)


def sweeps_of(board: Board) -> list[Sweep]:
    """Where two or more of the values are numbers, the others, such as auto, are left out."""
    settings = {row: _settings(row.run.record) for row in board.rows}
    choices = defaultdict(set)
    for own in settings.values():
        for place, setting in own.items():
            choices[place].add(setting.choice)
    groups: dict[tuple[str, OptionPath, str], dict[Row, _Setting]] = defaultdict(dict)
    for row, own in settings.items():
        record = row.run.record
        varied = [place for place in own if len(choices[place]) > 1 and (record.lineage or place != ("file",))]
        # An option that some runs lack, at the value that changes nothing, must not part them from the others.
        telling = [place for place in own if own[place].nested or (place in varied and place[0] not in record.unkeyed)]
        for place in varied:
            others = {str(other): own[other].choice for other in telling if other[: len(place)] != place}
            groups[own[place].system, place, digest(record.system, record.models, others)][row] = own[place]
    sweeps = []
    for (system, place, _), group in groups.items():
        if len({setting.choice for setting in group.values()}) > 1:
            numbers = {row: setting.value for row, setting in group.items() if _is_number(setting.value)}
            values = numbers if len(numbers) > 1 else {row: _as_text(setting.value) for row, setting in group.items()}
            sweeps.append(Sweep(system, place, dict(sorted(values.items(), key=lambda entry: entry[1]))))
    sweeps += [_of_steps(row) for row in board.rows if len(row.steps) > 1]
    return sorted(sweeps, key=lambda sweep: (sweep.option, sweep.name))


def _of_steps(row: Row) -> Sweep:
    is_chosen = row.curve and row.curve.preferred_step == row.step
    chosen = next(step for step in row.steps if step.run is row.run) if is_chosen else None
    return Sweep(row.run.record.system, ("step",), {step: step.step for step in row.steps}, chosen)


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else render(value)


def _settings(record: RunRecord) -> dict[OptionPath, _Setting]:
    parts = {part.label: part for part in record.lineage[:-1]}
    found: dict[OptionPath, _Setting] = {}

    def add(system: str, place: OptionPath, value: object, within: frozenset[str]) -> None:
        if isinstance(value, str) and value not in within and (part := parts.get(value)):
            found[place] = _Setting(system, value, part.system)
            for name, each in part.options.items():
                add(part.system, (*place, name), each, within | {value})
        elif isinstance(value, list) and any(isinstance(each, str) and each in parts for each in value):
            for index, each in enumerate(value):
                add(system, (*place, index), each, within)
        else:
            found[place] = _Setting(system, value)

    for name, value in record.options.items():
        add(record.system, (name,), value, frozenset())
    return found


def _without(expression: str, place: OptionPath) -> str:
    """A label spells out only what differs from the defaults, so the option may not be there."""
    call, (option, *deeper) = parse(expression), place
    if not deeper:
        call.keywords.pop(str(option), None)
    elif isinstance(index := deeper[0], int):
        members = call.keywords.get(str(option), call.positional)
        if isinstance(members, list) and index < len(members):
            members[index] = _without(members[index], tuple(deeper[1:])) if deeper[1:] else "…"
    elif option in call.keywords:
        call.keywords[str(option)] = _without(str(call.keywords[str(option)]), tuple(deeper))
    return render_call(call.name, call.positional, call.keywords)
