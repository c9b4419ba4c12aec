"""Keeping a stored run's label true where the defaults are not those that it was made under.

A label leaves out the options that have their defaults. So it is spelled anew, from the run's own record, to tell the
run from others and to reach it again. The files are not changed, and no system is loaded.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache

from ..compat import first_release, releases
from ..errors import InputError
from ..plugins.expression import Expression, parse, render_call
from ..plugins.options import map_values
from .records import Ancestor, RunRecord

_parsed = lru_cache(4096)(parse)
# Release 0.2 spelled out that an encoder takes the tagger's place.
_IMPLIED = re.compile(r"(?<=\()tagger=none, ?(?=encoder=)")
_LEFT_OUT = object()

Wanted = Mapping[str, object]
"""Options to spell with these values, or `_LEFT_OUT`."""


def without_implied(label: str) -> str:
    return _IMPLIED.sub("", label)


def relabel(record: RunRecord, defaults: str) -> None:
    """For a workspace that keeps `defaults`. The run's command goes on naming the defaults that it was made under."""
    _rename(
        record, {p.label: Expression(short) for p in record.lineage if (short := without_implied(p.label)) != p.label}
    )
    if not any(releases.changed_defaults(part.system, record.models, defaults) for part in record.lineage):
        return
    made_under = record.defaults or releases.LATEST
    if releases.FIRST in (made_under, defaults) and "--defaults" not in record.command:
        record.command = [*record.command, "--defaults", made_under]

    def wanted(part: Ancestor) -> Wanted:
        old, new = (releases.changed_defaults(part.system, record.models, each) for each in (releases.FIRST, defaults))
        values = old | part.options
        return {name: _LEFT_OUT if values[name] == new[name] else values[name] for name in new}

    if made_under != defaults:
        _respell(record, wanted)


def relabel_plugins(records: Sequence[RunRecord]) -> None:
    """A change of a plug-in's default shows only where two runs disagree on it."""
    seen: dict[tuple[str, str | None, str], set[str]] = defaultdict(set)
    for record in records:
        for part in record.lineage:
            for name in _left_out(part, record) if not _is_built_in(part, record) else []:
                seen[part.system, record.models, name].add(repr(part.options[name]))
    unsettled = {(system, name) for (system, _, name), values in seen.items() if len(values) > 1}

    def spell(record: RunRecord) -> None:
        _respell(record, lambda p: {n: v for n, v in p.asked(record.repeat).items() if (p.system, n) in unsettled})

    for record in records if unsettled else []:
        spell(record)


def whole_expression(record: RunRecord) -> str:
    """With every stored option spelled out, so that no default of harness.toml can change its meaning."""
    spelled: dict[str, Expression] = {}
    for part in record.lineage:
        spelled[part.label] = render_call(part.system, [], _with_labels(part.asked(record.repeat), spelled))
    return spelled[record.lineage[-1].label]


def _respell(record: RunRecord, wanted: Callable[[Ancestor], Wanted]) -> None:
    if not record.lineage or record.lineage[-1].label != record.label:
        return
    renamed: dict[str, Expression] = {}
    labels = {part.label: Expression(part.label) for part in record.lineage}
    with suppress(InputError):
        for part in record.lineage:
            changes = {**_with_labels(wanted(part), labels), **_changed_references(part, record, renamed, labels)}
            if changes and (label := _label_with(part, changes)) != part.label:
                renamed[part.label] = labels[part.label] = label
    _rename(record, renamed)


def _changed_references(
    part: Ancestor, record: RunRecord, renamed: Mapping[str, Expression], labels: Mapping[str, Expression]
) -> Wanted:
    changed = [name for name, value in _with_labels(part.options, renamed).items() if value != part.options[name]]
    values = _with_labels({name: part.options[name] for name in changed}, labels)
    usual = releases.CAPTIONER_OPTIONS if _is_built_in(part, record) else ()
    return {n: _LEFT_OUT if n in usual and v == releases.DEFAULT_CAPTIONER else v for n, v in values.items()}


def _label_with(part: Ancestor, changes: Wanted) -> Expression:
    call, keywords = _parsed(part.label), dict(changes)
    members = keywords.pop(next(iter(part.options)), call.positional) if call.positional else []
    keywords = call.keywords | keywords
    known = releases.OPTION_ORDER if releases.changed_defaults(part.system, None, releases.FIRST) else []
    order = dict.fromkeys([*known, *part.options, *keywords])
    spelled = {name: keywords[name] for name in order if keywords.get(name, _LEFT_OUT) is not _LEFT_OUT}
    return render_call(call.name, members if isinstance(members, list) else [members], spelled)


def _rename(record: RunRecord, renamed: Mapping[str, Expression]) -> None:
    if not renamed:
        return
    for part in record.lineage:
        part.label, part.options = str(renamed.get(part.label, part.label)), _with_labels(part.options, renamed)
    label = str(renamed.get(record.label, record.label))
    if "--defaults" not in record.command:
        record.command = [label if word == record.label else word for word in record.command]
    record.label, record.options = label, _with_labels(record.options, renamed)


def _is_built_in(part: Ancestor, record: RunRecord) -> bool:
    return part.system in (first_release.names() if record.versions is None else record.versions)


def _left_out(part: Ancestor, record: RunRecord) -> set[str]:
    try:
        call = _parsed(part.label)
    except InputError:
        return set()
    return (
        set() if record.repeat else part.options.keys() - {*call.keywords, *list(part.options)[: bool(call.positional)]}
    )


def _with_labels(options: Mapping[str, object], labels: Mapping[str, Expression]) -> dict[str, object]:
    def replaced(value: object) -> object:
        return labels.get(value, value) if isinstance(value, str) else value

    return {name: map_values(value, replaced) for name, value in options.items()} if labels else dict(options)
