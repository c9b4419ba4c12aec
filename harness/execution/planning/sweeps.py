"""Options with several values, expanded into one system for each combination."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, get_args, get_origin

from pydantic.fields import FieldInfo

from ...errors import InputError
from ...plugins.expression import Call, render_call
from ...plugins.options import role_of, takes_list
from ...plugins.system import Part
from .node import Node
from .planner import Planner, named_options

MAX_RUNS = 10_000

Choice = dict[str, object]
Variant = tuple[object, Choice]
"""An option's value, with the swept options that led to it."""


def combinations(planner: Planner, expression: str, options: Mapping[str, object]) -> dict[Node, Choice]:
    """Each system of a sweep, with its values of the swept options.

    A list is a sweep, at any depth. For an option that is itself a list, a list of lists is.
    """
    call = planner.parse(expression)
    cls = planner.registry.get("system", call.name)
    found: dict[str, tuple[Node, Choice]] = {}
    for chosen, swept in _choices(planner, cls, _written(cls, call) | dict(options)):
        node = planner.resolve(call.name, chosen)
        found.setdefault(node.identity, (node, swept))
    return dict(found.values())


def _written(cls: type[Part], call: Call) -> Choice:
    """In an expression, a list is one value wherever the option's type has room for one, as in `list[int] | None`."""
    fields = cls.Options.model_fields
    return {
        name: [value] if isinstance(value, list) and name in fields and _may_be_one(fields[name], value) else value
        for name, value in named_options(cls, call).items()
    }


def _may_be_one(field: FieldInfo, value: list[object]) -> bool:
    """Whether the type allows a list that is as deep as this one."""

    def depth_of_type(kind: Any) -> float:
        inner = max(map(depth_of_type, get_args(kind)), default=0)
        origin = get_origin(kind) or kind
        if origin in (Any, object, list, tuple, set, frozenset, Sequence) and not get_args(kind):
            return math.inf
        return inner + (origin in (list, tuple, set, frozenset, Sequence))

    def depth_of(each: object) -> int:
        return 1 + max(map(depth_of, each), default=0) if isinstance(each, list) else 0

    return depth_of(value) <= depth_of_type(field.annotation)


def _choices(planner: Planner, cls: type[Part], given: Choice) -> list[tuple[Choice, Choice]]:
    """Each combination: all its options, and the swept ones under the names to show."""
    axes = [_values(planner, cls, name, value) for name, value in given.items()]
    return [(dict(zip(given, values, strict=True)), swept) for values, swept in _product(axes)]


def _values(planner: Planner, cls: type[Part], name: str, value: object) -> list[Variant]:
    value = value.tolist() if hasattr(value, "tolist") else value
    values: list[Any] = list(value) if isinstance(value, list | tuple | range) else [value]
    field = cls.Options.model_fields.get(name)
    if takes_list(cls.Options, name) and not (values and all(isinstance(each, list | tuple) for each in values)):
        values = [[each for each in values if each is not None]]
    if not values:
        raise InputError(f"The option {name} has no value. Give it at least one.")
    is_reference = field is not None and role_of(field) in ("concepts", "captions")
    return [
        (variant, ({name: variant} if len(values) > 1 else swept))
        for each in values
        for variant, swept in (_nested(planner, each) if is_reference else [(each, {})])
    ]


def _nested(planner: Planner, value: object) -> list[Variant]:
    """The variants of a system's expression, or of a list of them."""
    if isinstance(value, list | tuple):
        return list(_product([_nested(planner, member) for member in value]))
    if not isinstance(value, str) or "[" not in value:
        return [(value, {})]
    call = planner.parse(value)
    cls = planner.registry.get("system", call.name)
    return [
        (render_call(call.name, [], chosen), {f"{call.name}.{name}": each for name, each in swept.items()})
        for chosen, swept in _choices(planner, cls, _written(cls, call))
    ]


def _product(axes: list[list[Variant]]) -> Iterator[tuple[list[object], Choice]]:
    if (runs := math.prod(map(len, axes))) > MAX_RUNS:
        raise InputError(f"This sweep has {runs:,} runs, and the limit is {MAX_RUNS:,}. Give fewer values.")
    for variants in itertools.product(*axes):
        swept: Choice = {}
        for name, value in (entry for _, each in variants for entry in each.items()):
            # Two members of an ensemble may sweep the same option.
            while name in swept:
                name += "'"
            swept[name] = value
        yield [value for value, _ in variants], swept
