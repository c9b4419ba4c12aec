"""The commands that write and check a submission."""

from pathlib import Path
from typing import Annotated

import typer

from ...console import printable, say, warn
from ...errors import InputError
from .. import flags
from ..standing import marks_by_run, open_workspace
from .scoring import ByLine

commands = typer.Typer()


@commands.command()
def submit(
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
) -> None:
    """Write a run as the file that the organizers ask for."""
    from ...data.run_file import Reading
    from ...execution.submitting import submit

    reading = Reading(task, allow_missing, column, id_column, by_line)
    written, run = submit(source, out, data, split, images, protocol, reading)
    marks = marks_by_run(open_workspace(), [run])[run.id] if run else {}
    if "superseded" in marks:
        warn(f"{source} is superseded: {marks['superseded']}. `harness runs` shows the current one.")
    elif "stale" in marks:
        warn(f"{source} is stale: {marks['stale']}. Make it again, and submit that: harness runs refresh")
    print(printable(written))


@commands.command()
def check(
    file: Annotated[Path, typer.Argument(help="A submission: the zip, or the CSV file.")],
    data: flags.Data = None,
    split: flags.Split = None,
    images: flags.Images = None,
    protocol: flags.Protocol = None,
    task: flags.Task = None,
) -> None:
    """List everything in a submission that breaks the organizers' rules."""
    from ...data.dataset import open_dataset
    from ...data.files.labels import check_task
    from ...data.files.problems import counted
    from ...data.files.submissions.checking import check_submission
    from ...data.files.submissions.editions import MEMBER, choose_edition
    from ...execution.settings import load_settings
    from ...store.workspace import Workspace

    check_task(task)
    settings = load_settings(data=data, split=split, images=images)
    dataset = open_dataset(settings.data, Workspace(settings.home), settings.images)
    edition = choose_edition(protocol, settings.protocol, dataset.stated_protocol(settings.split))
    verdict = check_submission(file, edition, task, lambda found: dataset.order(settings.split, found))
    target = dataset.title(settings.split)
    if verdict.problems:
        for line, problem in verdict.summary():
            say(f"{file}{f', line {line}' * bool(line)}: {problem}")
        raise InputError(
            f"{counted(len(verdict.problems), 'problem')} as a {edition.name} submission for {target}. "
            "`harness submit` rewrites any readable run file in the right form."
        )
    if not edition.strict:
        say(f"note: {edition.name} needs neither a header nor an order. --protocol clef2026 checks those too.")
    elif not edition.ordered:
        say(f"note: {edition.name} needs no order. --protocol clef2026 checks {verdict.order} too.")
    if edition.strict and not verdict.zipped:
        say(f"note: {edition.name} takes it as {MEMBER}, alone in a zip.")
    rows = f"{verdict.task} for {verdict.rows:,} images of {target}{f', in {verdict.order}' * edition.ordered}"
    print(printable(f"{file} is a valid {edition.name} submission: {rows}."))
