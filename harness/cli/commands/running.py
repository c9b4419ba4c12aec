"""The commands that make runs."""

from importlib.resources import files
from typing import TYPE_CHECKING, Annotated

import typer

from ...errors import InputError, suggest
from .. import flags
from ..help import WithSystemOptions
from ..jobs import open_for, report
from ..output import check_destination, print_summaries, print_wrapped, raise_for_failures

if TYPE_CHECKING:
    from ...execution.choosing import Sweeps
    from ...execution.job import Job
    from ...execution.planning.node import Node

commands = typer.Typer()

System = Annotated[
    str | None, typer.Option("--system", metavar="EXPRESSION", help='A name, or such as "union(knn, cnn_ffnn)".')
]
_TAKES_SYSTEM_OPTIONS = {"allow_extra_args": True, "ignore_unknown_options": True}


def _suite_names() -> list[str]:
    return sorted(
        each.name.removesuffix(".toml")
        for each in files("harness.leaderboards").iterdir()
        if each.name.endswith(".toml")
    )


def _forecast(job: "Job", sweeps: "Sweeps", as_json: bool) -> None:
    from ...execution.forecast import forecast
    from ..forecast import print_steps

    print_steps(forecast(job, sweeps), as_json)


def _systems(context: typer.Context, job: "Job") -> dict["Node", str | None]:
    """Each run with its name."""
    from ...execution.planning.asking import asked_runs
    from ...execution.planning.hints import owner_hint
    from ...execution.planning.sweeps import read_flags

    expression = job.settings.system
    if not expression:
        raise InputError("Name a system, as in --system tuples_dmm. `harness systems` lists them.")
    cls = job.registry.get("system", job.planner.parse(expression).name)
    general = {word: value for word in ("name", "seeds") if (value := context.params.get(word)) is not None}
    options = read_flags(job.planner, expression, context.args)
    own = [f"--{name.replace('_', '-')}" for name in cls.Options.model_fields]
    for name in options.keys() - cls.Options.model_fields.keys():
        flag, ours = f"--{name.replace('_', '-')}", [p.opts[0] for p in context.command.params]
        hint = owner_hint(job.registry, cls, name, options[name], as_flag=True)
        raise InputError(f"{cls.name} has no option {flag}. {hint or suggest(flag, own + ours)}")
    return asked_runs(job.planner, expression, options, **general)


@commands.command("eval", cls=WithSystemOptions, context_settings=_TAKES_SYSTEM_OPTIONS)
def evaluate(
    context: typer.Context,
    system: System = None,
    name: Annotated[str | None, typer.Option("--name", metavar="NAME", help="What boards call the run.")] = None,
    seeds: flags.Seeds = None,
    data: flags.Data = None,
    split: flags.Split = None,
    images: flags.Images = None,
    limit: flags.Limit = None,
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
    from ...execution.choosing import evaluate_chosen

    with open_for(context) as job:
        check_destination(per_image, job.dataset.layout.files)
        if context.params.get("dry_run"):
            _forecast(job, lambda each: [_systems(context, each)], as_json)
            return
        outcomes = evaluate_chosen(job, lambda each: [_systems(context, each)])
    report(job, list(outcomes.values()), as_json, per_image)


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
    with open_for(context) as job:
        nodes = list(_systems(context, job))
        for node in nodes:
            job.keep_models(node)
            job.runner.check(node)
        for node in nodes:
            job.runner.fit(node)
        fitted = [job.runner.model_of(part) for node in nodes for part in node.lineage]
        for folder in dict.fromkeys(model.folder for model in fitted if model):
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
    from ...execution.choosing import evaluate_chosen
    from ...execution.suites import load_suite, sweeps_of

    chosen = load_suite(name)
    with open_for(context, *chosen.layers(models)) as job:
        if dry_run:
            _forecast(job, lambda each: sweeps_of(each, chosen), as_json)
        outcomes = {} if dry_run else evaluate_chosen(job, lambda each: sweeps_of(each, chosen), keep_going=True)
    if not dry_run:
        rows = [
            outcome.run.summary(outcome.evaluation) | {"id": chosen.ids[node]}
            for node, outcome in outcomes.items()
            if outcome.run and not outcome.error
        ]
        print_summaries(rows, as_json)
    raise_for_failures([*chosen.failures, *outcomes.values()], "suite's")
