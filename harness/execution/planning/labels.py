"""The label of a system: the shortest expression that gives it again."""

from collections.abc import Mapping
from contextlib import suppress
from typing import cast

from ...errors import InputError
from ...plugins.expression import Expression, render_call
from ...plugins.options import Options, takes_list, validate_options
from ...plugins.system import Part


def label_of(
    cls: type[Part], options: Options, part_labels: Mapping[str, object], defaults: Mapping[str, object]
) -> Expression:
    """The system's name, with the options that differ from their defaults.

    `part_labels` holds the labels for the options that name other systems. `defaults` replace the declared ones.
    """
    as_written = options.model_dump(mode="json") | dict(part_labels)
    keywords = {}
    for name, field in cls.Options.model_fields.items():
        value = part_labels.get(name, getattr(options, name))
        is_default = value == defaults.get(name, field.get_default(call_default_factory=True))
        if not is_default and not (value is None and _is_unset_by_another(name, cls, options, defaults)):
            keywords[name] = as_written[name]
    # An ensemble's members need no name.
    first = next(iter(cls.Options.model_fields), "")
    members = keywords.pop(first) if takes_list(cls.Options, first) and keywords.get(first) else []
    return render_call(cls.name, cast(list[object], members), keywords)


def _is_unset_by_another(option: str, cls: type[Part], options: Options, defaults: Mapping[str, object]) -> bool:
    """As an encoder takes the place of a tagger, so that `tagger=none` goes without saying."""
    others = {name: value for name, value in options if name != option}
    with suppress(InputError):
        return getattr(validate_options(cls.Options, {**defaults, **others}, cls.name), option) is None
    return False
