"""The commands that write and check a submission."""

from pathlib import Path
from typing import Annotated

import typer

from .. import flags
from .scoring import ByLine, KeepThinking, Threshold

commands = typer.Typer()


@commands.command()
def submit(
    context: typer.Context,
    source: Annotated[str, typer.Argument(metavar="RUN_OR_FILE", help="A stored run's id or name, or a run file.")],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Default: submission.zip from 2025, submission.csv before.")
    ] = None,
    data: flags.Data = None,
    split: flags.Split = None,
    images: flags.Images = None,
    protocol: flags.Protocol = None,
    task: flags.Task = None,
    column: flags.Column = None,
    id_column: flags.IdColumn = None,
    allow_missing: Annotated[bool, typer.Option("--allow-missing", help="Write missing images as empty.")] = False,
    by_line: ByLine = False,
    keep_thinking: KeepThinking = False,
    threshold: Threshold = None,
) -> None:
    """Write a run as the file that the organizers ask for."""
    from ...api.submitting import submit

    print(submit(source, **flags.given_flags(context, "source")))


@commands.command()
def check(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="A submission: the zip, or the CSV file.")],
    data: flags.Data = None,
    split: flags.Split = None,
    images: flags.Images = None,
    protocol: flags.Protocol = None,
    task: flags.Task = None,
) -> None:
    """List everything in a submission that breaks the organizers' rules."""
    from ...api.submitting import check

    print(check(file, **flags.given_flags(context, "file")))
