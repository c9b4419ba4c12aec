"""The commands that move runs between workspaces."""

from pathlib import Path
from typing import Annotated

import typer

from ...errors import InputError
from ..output import print_wrapped

commands = typer.Typer()

_GOLD = "Also the gold labels, the metrics' details, which can quote them, and the runs that may repeat them."


@commands.command()
def export(
    out: Annotated[Path, typer.Option("--out", metavar="FILE", help="The zip file to write.")],
    names: Annotated[list[str] | None, typer.Argument(metavar="RUN...", help="Run ids, names or labels.")] = None,
    every: Annotated[bool, typer.Option("--all", help="Every run that is not superseded.")] = False,
    split: Annotated[str | None, typer.Option("--split", metavar="NAME", help="Only the runs on this split.")] = None,
    models: Annotated[bool, typer.Option("--models", help="Also the fitted models that they were made with.")] = False,
    with_gold: Annotated[bool, typer.Option("--with-gold/--no-gold", help=_GOLD)] = False,
) -> None:
    """Pack runs, with their repeats and scores, for another workspace."""
    from ...api.sharing import export_runs
    from ...data.files.problems import counted

    if bool(names) == every:
        raise InputError("Name the runs to export, or give --all. `harness runs` lists them.")
    exported = export_runs(names, out, split=split, models=models, with_gold=with_gold)
    held = counted(exported.runs, "run")
    if models:
        held += f" and {counted(exported.models, 'fitted model')}"
    print_wrapped(f"Wrote {exported.path}: {held}, {exported.path.stat().st_size / 1e6:,.1f} MB.")


@commands.command("import")
def import_(
    file: Annotated[Path, typer.Argument(help="A file of `harness export`.")],
    data: Annotated[
        str | None, typer.Option("--data", metavar="DIR", help="The runs' dataset here, for reports that show images.")
    ] = None,
) -> None:
    """Add exported runs to this workspace. Nothing is run or replaced."""
    from ...api.sharing import import_runs
    from ...store.lookup import listed_name

    received = import_runs(file, data=data)
    for run, outcome in received.runs:
        print_wrapped(f"{run.id}  {run.record.split}  {listed_name(run.record)}: {outcome}", 0, 14)
    for name, outcome in received.models.items():
        print_wrapped(f"model  {name}: {outcome}")
