"""Spelling a stored run's label anew, from its record alone.

A label leaves out the options that had their defaults. Once a default has changed, the label must spell that option
out, to tell the run from others and to reach it again.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache, partial

from ..errors import InputError
from ..plugins.expression import Expression, parse, render_call
from ..plugins.options import map_values
from .records import Ancestor, RunRecord

Keywords = dict[str, object]
"""The options that a label spells out, in order."""

_parsed = lru_cache(4096)(parse)


def tell_plugins_apart(records: Sequence[RunRecord]) -> None:
    """Spell out each option of a user's plug-in whose default changed, which shows where two runs disagree on it.

    Only the records in memory change.
    """
    defaults_seen: dict[tuple[str, str | None, str], set[str]] = defaultdict(set)
    for record in (record for record in records if not record.repeat):
        for part in (part for part in record.lineage if part.system not in record.versions):
            for name in _left_out(part):
                defaults_seen[part.system, record.models, name].add(repr(part.options[name]))
    changed = {(system, name) for (system, _, name), values in defaults_seen.items() if len(values) > 1}

    def with_changed(record: RunRecord, part: Ancestor, keywords: Keywords) -> Keywords:
        options = _with_labels(part.requested_options(record.repeat), _labels_in(record))
        added = {name: options[name] for name in _left_out(part) if (part.system, name) in changed}
        return _in_order(added | keywords, part)

    for record in records if changed else []:
        respell(record, partial(with_changed, record))


def whole_expression(record: RunRecord) -> str:
    """With every stored option spelled out, so that no default of harness.toml can change its meaning."""
    spelled: dict[str, Expression] = {}
    for part in record.lineage:
        options = _with_labels(part.requested_options(record.repeat), spelled)
        spelled[part.label] = render_call(part.system, [], options)
    return spelled[record.lineage[-1].label]


def respell(record: RunRecord, rewrite: Callable[[Ancestor, Keywords], Keywords]) -> None:
    """Give each part the label with the keywords that `rewrite` returns, here and wherever the record names it."""
    if not record.lineage or record.lineage[-1].label != record.label:
        return
    labels, renamed = _labels_in(record), {}
    with suppress(InputError):
        for part in record.lineage:
            call, options = _parsed(part.label), _with_labels(part.options, labels)
            # An option that names a renamed part no longer has its default.
            keywords = call.keywords | {name: value for name, value in options.items() if value != part.options[name]}
            members = keywords.pop(next(iter(options)), call.positional) if call.positional else []
            members = members if isinstance(members, list) else [members]
            keywords = rewrite(part, _in_order(keywords, part))
            if (members, keywords) != (call.positional, call.keywords):
                renamed[part.label] = labels[part.label] = render_call(call.name, members, keywords)
    for part in record.lineage:
        part.label, part.options = str(renamed.get(part.label, part.label)), _with_labels(part.options, renamed)
    if record.command[:3] == ["eval", "--system", record.label]:
        record.command[2] = record.lineage[-1].label
    record.label, record.options = record.lineage[-1].label, _with_labels(record.options, renamed)


def _left_out(part: Ancestor) -> set[str]:
    """The options that its label does not spell out."""
    try:
        call = _parsed(part.label)
    except InputError:
        return set()
    unnamed = list(part.options)[:1] if call.positional else []
    return part.options.keys() - {*call.keywords, *unnamed}


def _in_order(keywords: Keywords, part: Ancestor) -> Keywords:
    return {name: keywords[name] for name in [*part.options, *keywords] if name in keywords}


def _labels_in(record: RunRecord) -> dict[str, Expression]:
    return {part.label: Expression(part.label) for part in record.lineage}


def _with_labels(options: Mapping[str, object], labels: Mapping[str, Expression]) -> dict[str, object]:
    """The options, with each value that is a key of `labels` replaced."""

    def replaced(value: object) -> object:
        return labels.get(value, value) if isinstance(value, str) else value

    return {name: map_values(value, replaced) for name, value in options.items()}
