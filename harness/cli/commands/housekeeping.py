"""The commands that list and remove what a workspace holds."""

from typing import Annotated

import typer

from .. import flags
from ..output import called_in_lists, print_json, print_summaries, print_wrapped, raise_for_failures
from ..standing import open_workspace

commands = typer.Typer()
runs = typer.Typer(invoke_without_command=True)
cache = typer.Typer(invoke_without_command=True)
commands.add_typer(runs, name="runs")
commands.add_typer(cache, name="cache")


@runs.callback()
def list_runs(context: typer.Context, as_json: flags.Json = False) -> None:
    """List the stored runs, superseded ones too, or rename, refresh or remove some."""
    if context.invoked_subcommand:
        return
    from ...store.housekeeping import describe_runs

    rows = describe_runs(open_workspace())
    if as_json:
        print_json(rows)
        return
    for row in rows:
        dataset = f"{row['dataset']} (synthetic)" if row["synthetic"] else row["dataset"] or "?"
        where = f"{dataset}/{row['split']}"
        called = called_in_lists(row, row["label"])
        print_wrapped(f"{row['run']}  {row['created'][:10]}  {row['state']:<10}  {where}  {called}", 0, 14)
    if not rows:
        print("No runs yet. Start with: harness eval --system knn")


@runs.command()
def remove(names: Annotated[list[str], typer.Argument(metavar="RUN...", help="Run ids, names or labels.")]) -> None:
    """Delete runs. Their fitted models stay."""
    from ...store.housekeeping import remove_runs

    for run_id in remove_runs(open_workspace(), names):
        print(f"Removed {run_id}")


@runs.command()
def rename(
    run: Annotated[str, typer.Argument(metavar="RUN", help="A run's id, name or label.")],
    name: Annotated[str, typer.Argument(metavar="NAME", help='The new name. "" takes the name away.')],
    split: flags.Split = None,
) -> None:
    """Name a run and its repeats. Ids and scores stay the same."""
    from ...store import given_names as names

    record = names.rename(open_workspace(), run, name, split).record
    print_wrapped(f"{record.run} is now called {record.name or record.label}")


@runs.command()
def refresh(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list the stale runs, with the reasons.")] = False,
    device: flags.Device = None,
    batch_size: flags.BatchSize = None,
    workers: flags.Workers = None,
    ray_address: flags.RayAddress = None,
    as_json: flags.Json = False,
) -> None:
    """Make every stale run again. The old ones are kept as superseded."""
    from ...api import housekeeping
    from ...execution.job import summaries
    from ...store.lookup import listed_name

    if not dry_run:
        outcomes = housekeeping.refresh(device=device, batch_size=batch_size, workers=workers, ray_address=ray_address)
        print_summaries(summaries(outcomes), as_json)
        raise_for_failures(outcomes, "stale")
        return
    stale = housekeeping.stale_runs()
    if as_json:
        print_json([run.summary(run.evaluations[-1]) | {"stale": reason} for run, reason in stale])
        return
    for run, reason in stale:
        print_wrapped(f"{run.id}  {run.record.split}  {listed_name(run.record)}: {reason}")
    if not stale:
        print_wrapped("No run is stale, of those that can be made again here.")


@cache.callback()
def show_cache(context: typer.Context, as_json: flags.Json = False) -> None:
    """Show what the workspace holds, or prune its caches."""
    if context.invoked_subcommand:
        return
    from ...store.housekeeping import usage

    sizes = usage(open_workspace())
    if as_json:
        print_json(sizes)
        return
    for name, size in sizes.items():
        print(f"{size / 1e6:>12,.1f} MB  {name}")


@cache.command()
def prune(
    keep_gb: Annotated[
        float, typer.Option(min=0, max=1e9, help="Keep this much of the most recently used values.")
    ] = 0,
    models: Annotated[
        bool, typer.Option("--models", help="Also delete the fitted models that no stored run was made with.")
    ] = False,
) -> None:
    """Delete what can be computed again. Runs and unfinished work stay."""
    from ...store import housekeeping

    workspace = open_workspace()
    before = sum(housekeeping.usage(workspace).values())
    housekeeping.prune(workspace, int(keep_gb * 1e9), models)
    print(f"Freed {(before - sum(housekeeping.usage(workspace).values())) / 1e6:,.1f} MB")
