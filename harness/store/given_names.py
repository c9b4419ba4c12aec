"""Giving runs the names that the user chose."""

from collections.abc import Sequence
from functools import cached_property
from itertools import zip_longest

from ..console import printable, warn
from ..errors import InputError
from .lookup import display_label, family_of, find_run, is_run_id, repeats_of
from .runs import Run, amend, list_runs
from .workspace import Workspace

MAX_NAME = 120


def checked_name(name: object) -> str:
    """The name with its spaces tidied. One that could not be shown or told from an id is refused."""
    text = " ".join(name.split()) if isinstance(name, str) else ""
    if not text or len(text) > MAX_NAME or printable(text) != text or not text.isprintable():
        raise InputError(f"{name!r} cannot be a name. Give 1 to {MAX_NAME} printable characters.")
    if is_run_id(text):
        raise InputError(f"The name {text} would be taken for a run's id. Choose another, such as run-{text}.")
    return text


class Names:
    """On one task and set of images a name belongs to one system, with its repeats and its earlier versions."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._reserved: dict[tuple[str, ...], str] = {}

    @cached_property
    def _runs(self) -> dict[str, Run]:
        return {run.id: run for run in list_runs(self._workspace, quiet=True)}

    def reserve(self, name: str, identity: str, task: str, split: str, ids: str) -> None:
        """Raise if another system has the name. `identity` is that of the first repeat."""
        if self._reserved.setdefault((name, task, split, ids), identity) != identity:
            raise InputError(f"Two systems are given the name {name!r}. Give each its own.")
        for other in (run.record for run in self._runs.values()):
            if other.repeat or other.step is not None or other.identity == identity or other.split != split:
                continue
            if not other.name and name in (other.label, display_label(other)):
                warn(f"The name {name!r} is also the label of the run {other.run}. Commands will ask for an id.")
            if (other.name, other.task, other.ids) == (name, task, ids):
                raise InputError(
                    f"The name {name!r} belongs to {display_label(other)} on {split}. Choose another, "
                    f"or free it with: harness runs rename {other.run} NEW_NAME"
                )

    def give(self, run: Run, name: str | None) -> None:
        """Without a name, a new run takes that of the same system's latest run, on these images or else on any."""
        self._runs[run.id] = run
        others = [each for each in self._runs.values() if each is not run]
        if name is None and run.record.name is None:
            name = self._inherited(run, others)
        for each in repeats_of(others, run) if name else []:
            if each.record.name != name:
                amend(self._workspace, each, name=name)

    def _inherited(self, run: Run, others: list[Run]) -> str | None:
        record = run.record
        if record.repeat:
            return repeats_of(others, run)[0].record.name
        earlier = [each.record for each in others if each.record.identity == record.identity]
        here = [each for each in earlier if (each.split, each.ids) == (record.split, record.ids)]
        name = next((each.name for each in reversed(here[-1:] or earlier) if each.name), None)
        try:
            if name:
                self.reserve(name, record.identity, record.task, record.split, record.ids)
        except InputError:
            return None
        return name


def name_scored(workspace: Workspace, runs: Sequence[Run], names: Sequence[str]) -> None:
    """Name runs that are stored already: a name for each, or none."""
    giver = Names(workspace)
    for run, name in zip(runs, names, strict=False):
        giver.reserve(name, run.record.identity, run.record.task, run.record.split, run.record.ids)
    for run, given in zip_longest(runs, names):
        giver.give(run, given)


def names_for_files(names: str | Sequence[str] | None, files: int) -> list[str]:
    """The values of `--name`, checked: none, or one for each of the files."""
    listed = [checked_name(name) for name in ([names] if isinstance(names, str) else names or [])]
    if listed and len(listed) != files:
        raise InputError(f"Give --name once for each file, in their order: {files} times, not {len(listed)}.")
    return listed


def rename(workspace: Workspace, old: str, new: str, split: str | None) -> Run:
    """Rename a run with its repeats or steps. An empty name gives it its label back."""
    run = find_run(workspace, old, split)
    family = family_of(list_runs(workspace, quiet=True), run)
    name, first = checked_name(new) if new else None, family[0].record
    if name:
        Names(workspace).reserve(name, first.identity, first.task, first.split, first.ids)
    for each in family:
        amend(workspace, each, name=name)
    return run
