"""`harness score`."""

import gc
from pathlib import Path
from typing import Annotated, Any

import typer

from .. import flags
from ..jobs import open_for, report
from ..output import check_destination

commands = typer.Typer()

ByLine = Annotated[bool, typer.Option("--by-line", help="Pair rows that have no ids with the gold's by position.")]


def _gold_option(flag: str, help: str, metavar: str | None = None) -> Any:
    return typer.Option(flag, metavar=metavar, help=help, rich_help_panel="The gold file")


@commands.command()
def score(
    context: typer.Context,
    files: Annotated[
        list[Path],
        typer.Argument(metavar="RUN_OR_FILE...", help="CSV, JSON, JSON Lines or zip; or a stored run's name."),
    ],
    name: Annotated[
        list[str] | None, typer.Option("--name", metavar="NAME", help="What boards call the run; once for each file.")
    ] = None,
    data: flags.Data = None,
    split: flags.Split = None,
    gold: Annotated[
        Path | None,
        _gold_option("--gold", "A file of gold labels, in place of --data. --split picks its rows.", "FILE"),
    ] = None,
    gold_column: Annotated[
        str | None, _gold_option("--gold-column", "Its column of gold; A,B for several references an image.", "NAME")
    ] = None,
    gold_id_column: Annotated[str | None, _gold_option("--gold-id-column", "Its column of image ids.", "NAME")] = None,
    group_column: Annotated[
        str | None, _gold_option("--group-column", "Its column of patients, which intervals then resample.", "NAME")
    ] = None,
    several_references: Annotated[
        bool, _gold_option("--several-references", "Its rows with one id are that image's references.")
    ] = False,
    free_labels: Annotated[
        bool, _gold_option("--free-labels", "It holds labels such as Cardiomegaly;Edema, which are not CUIs.")
    ] = False,
    # In a stored command, --split is taken: --data FILE --split gold stands for --gold FILE.
    gold_split: Annotated[str | None, typer.Option("--gold-split", hidden=True)] = None,
    limit: flags.Limit = None,
    task: flags.Task = None,
    column: flags.Column = None,
    id_column: flags.IdColumn = None,
    by_line: ByLine = False,
    allow_missing: Annotated[
        bool, typer.Option("--allow-missing", help="Score missing images as empty, and mark the run partial.")
    ] = False,
    protocol: flags.Protocol = None,
    metrics: flags.Metrics = None,
    numbers: flags.Numbers = None,
    set: flags.Set = None,
    plugin: flags.Plugin = None,
    device: flags.Device = None,
    workers: flags.Workers = None,
    ray_address: flags.RayAddress = None,
    per_image: flags.PerImage = None,
    as_json: flags.Json = False,
) -> None:
    """Score and store predictions made elsewhere, or score a stored run against labels that came later."""
    # Rows hold no cycles, and searching them for some would take a seventh of this command's time.
    gc.set_threshold(100_000)
    from ...data.gold_file import gold_settings
    from ...data.run_file import Reading
    from ...execution.importing import score_files
    from ...execution.rescoring import runs_among, score_runs, where_predicted
    from ...store.given_names import name_scored, names_for_files

    names = names_for_files(name, len(files))
    runs = runs_among(files, context.params)
    context.params |= gold_settings(gold, context.params)
    context.params |= where_predicted(runs, context.params)
    with open_for(context) as job:
        check_destination(per_image, [*files, *job.dataset.layout.files])
        reading = Reading(task, allow_missing, column, id_column)
        outcomes = score_runs(job, runs) if runs else score_files(job, files, reading)
        name_scored(job.workspace, [outcome.run for outcome in outcomes if outcome.run], names)
    report(job, outcomes, as_json, per_image)
