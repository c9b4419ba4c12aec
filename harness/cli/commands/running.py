"""The commands that make runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from typing import Annotated, Any

import typer

from .. import flags
from ..forecast import print_steps
from ..help import WithSystemOptions
from ..output import print_summaries, print_wrapped

commands = typer.Typer()

System = Annotated[
    str | None,
    typer.Option("--system", metavar="EXPRESSION", help='A name, my_model.py:predict, or "union(knn, wknn)".'),
]
_TAKES_SYSTEM_OPTIONS = {"allow_extra_args": True, "ignore_unknown_options": True}


def _suite_names() -> list[str]:
    return sorted(
        each.name.removesuffix(".toml")
        for each in files("harness.leaderboards").iterdir()
        if each.name.endswith(".toml")
    )


def _keywords(context: typer.Context) -> dict[str, Any]:
    # A command ends with its scores, so it keeps no metric's model loaded.
    return flags.given_flags(context, "as_json", "dry_run") | {"keep_models": False}


@contextmanager
def _with_system_flags(context: typer.Context) -> Iterator[dict[str, Any]]:
    """The keywords, with the words that the command does not know. A mistyped one may be nearest to one of ours."""
    from ...execution.planning.flag_words import UnknownFlag

    try:
        yield _keywords(context) | {"flags": context.args}
    except UnknownFlag as error:
        known = [*error.known, *(parameter.opts[0] for parameter in context.command.params)]
        raise UnknownFlag(error.system, error.flag, known) from None


@commands.command("eval", cls=WithSystemOptions, context_settings=_TAKES_SYSTEM_OPTIONS)
def evaluate(
    context: typer.Context,
    system: System = None,
    name: Annotated[str | None, typer.Option("--name", metavar="NAME", help="What boards call the run.")] = None,
    step: flags.Step = None,
    seeds: flags.Seeds = None,
    data: flags.Data = None,
    split: flags.Split = None,
    images: flags.Images = None,
    limit: flags.Limit = None,
    again: flags.Again = False,
    models: flags.Models = None,
    choose_on: flags.ChooseOn = None,
    choose_by: flags.ChooseBy = None,
    protocol: flags.Protocol = None,
    metrics: flags.Metrics = None,
    numbers: flags.Numbers = None,
    set: flags.Set = None,
    plugin: flags.Plugin = None,
    device: flags.Device = None,
    batch_size: flags.BatchSize = None,
    workers: flags.Workers = None,
    ray_address: flags.RayAddress = None,
    per_image: flags.PerImage = None,
    dry_run: flags.DryRun = False,
    as_json: flags.Json = False,
) -> None:
    """Fit what is missing, predict, score and store.

    The system's options are flags too, and a list is a sweep: --alpha 0.1,0.2. --system NAME --help lists them.
    """
    from ...api import evaluating

    with _with_system_flags(context) as keywords:
        if dry_run:
            print_steps(evaluating.forecast(**keywords), as_json)
        else:
            print_summaries(evaluating.evaluate(**keywords), as_json)


@commands.command(cls=WithSystemOptions, context_settings=_TAKES_SYSTEM_OPTIONS)
def fit(
    context: typer.Context,
    system: System = None,
    seeds: flags.Seeds = None,
    data: flags.Data = None,
    models: flags.Models = None,
    plugin: flags.Plugin = None,
    device: flags.Device = None,
    batch_size: flags.BatchSize = None,
) -> None:
    """Only fit a system's models; also on several GPUs.

    For several GPUs: accelerate launch -m harness fit --system instructblip
    """
    from ...api import evaluating

    with _with_system_flags(context) as keywords:
        for folder in evaluating.fit(**keywords):
            print_wrapped(str(folder))


@commands.command()
def suite(
    context: typer.Context,
    name: Annotated[str, typer.Argument(help=f"{', '.join(_suite_names())}, or a TOML file.")],
    dry_run: flags.DryRun = False,
    seeds: flags.Seeds = None,
    data: flags.Data = None,
    split: flags.Split = None,
    images: flags.Images = None,
    limit: flags.Limit = None,
    again: flags.Again = False,
    models: flags.Models = None,
    choose_on: flags.ChooseOn = None,
    choose_by: flags.ChooseBy = None,
    protocol: flags.Protocol = None,
    metrics: flags.Metrics = None,
    numbers: flags.Numbers = None,
    set: flags.Set = None,
    plugin: flags.Plugin = None,
    device: flags.Device = None,
    batch_size: flags.BatchSize = None,
    workers: flags.Workers = None,
    ray_address: flags.RayAddress = None,
    as_json: flags.Json = False,
) -> None:
    """Evaluate every run of a suite."""
    from ...api import evaluating

    keywords = _keywords(context)
    if dry_run:
        print_steps(evaluating.forecast(suite=keywords.pop("name"), **keywords), as_json)
        return
    try:
        print_summaries(evaluating.suite(**keywords), as_json)
    except evaluating.SuiteFailed as failure:
        print_summaries(failure.runs, as_json)
        raise
