"""From what the user asked for to the runs to make: every combination of a sweep, its repeats, and their names."""

from collections.abc import Mapping, Sequence

from ...console import say
from ...errors import InputError
from ...plugins.expression import render, spec
from ...plugins.options import validate_options
from ...plugins.system import Part
from ...store.given_names import checked_name
from ..settings import Settings
from .node import Node
from .planner import Planner
from .sweeps import MAX_RUNS, combinations


def asked_runs(
    planner: Planner, expression: str, options: Mapping[str, object], name: object = None, seeds: object = None
) -> dict[Node, str | None]:
    """Each run that the expression, its options and the seeds stand for, with its name."""
    cls = planner.registry.get("system", planner.parse(expression).name)
    settings = planner.settings
    refuse_ambiguous(cls, name=name, seeds=seeds, images=settings.images, step=settings.step)
    called = None if name is None else checked_name(name)
    count = settings.seeds
    if seeds is not None:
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


def refuse_ambiguous(cls: type[Part], **general: object) -> None:
    """A general setting that was given may have been meant for the system's option of the same name."""
    for word, value in general.items():
        if value is not None and word in cls.Options.model_fields:
            raise InputError(
                f"`{word}` is both a setting of the harness and an option of {cls.name}. "
                f'Write the option as "{spec(cls.name, **{word: value})}", or rename it.'
            )


def _with_values(name: str, values: Mapping[str, object]) -> str:
    listed = ", ".join(f"{option}={render(value)}" for option, value in values.items())
    return f"{name} ({listed})" if listed else name


def _explain_single_runs(nodes: Sequence[Node]) -> None:
    for system in dict.fromkeys(node.cls.name for node in nodes):
        say(f"note: No part of {system} uses a `seed` option, so it runs once: every repeat would be the same.")
