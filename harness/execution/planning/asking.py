"""From what the user asked for to the runs to make: every combination of a sweep, its repeats, and their names."""

from collections.abc import Mapping, Sequence

from ...console import say
from ...errors import InputError
from ...plugins.expression import render
from ...plugins.options import validate_options
from ...store.given_names import checked_name
from ..settings import Settings
from .node import Node
from .planner import Planner
from .sweeps import MAX_RUNS, combinations


def asked_runs(
    planner: Planner, expression: str, options: Mapping[str, object], name: object = None, seeds: object = None
) -> dict[Node, str | None]:
    """Each run with its name. A system that has an option called `name` or `seeds` keeps that word for itself."""
    own = planner.registry.get("system", planner.parse(expression).name).Options.model_fields
    general = {word: value for word, value in [("name", name), ("seeds", seeds)] if value is not None}
    options = {**options, **{word: general.pop(word) for word in list(general) if word in own}}
    called = checked_name(general["name"]) if "name" in general else None
    count = planner.settings.seeds
    if "seeds" in general:
        count = dict(validate_options(Settings, {"seeds": seeds}, "harness"))["seeds"]
    swept = combinations(planner, expression, options)
    if len(swept) * count > MAX_RUNS:
        raise InputError(f"These are {len(swept) * count:,} runs, and the limit is {MAX_RUNS:,}. Give fewer seeds.")
    if count > 1:
        _explain_single_runs([node for node in swept if not node.varies])
    return {
        node.repeated(repeat): called and _with_values(called, values)
        for repeat in range(count)
        for node, values in swept.items()
        if node.varies or not repeat
    }


def _with_values(name: str, values: Mapping[str, object]) -> str:
    listed = ", ".join(f"{option}={render(value)}" for option, value in values.items())
    return f"{name} ({listed})" if listed else name


def _explain_single_runs(nodes: Sequence[Node]) -> None:
    for system in dict.fromkeys(node.cls.name for node in nodes):
        say(f"note: No part of {system} uses a `seed` option, so it runs once: every repeat would be the same.")
