"""`harness score`."""

import gc
from pathlib import Path
from typing import Annotated, Any

import typer

from .. import flags
from ..output import print_summaries

commands = typer.Typer()

ByLine = Annotated[bool, typer.Option("--by-line", help="Pair rows that have no ids with the gold's by position.")]
KeepThinking = Annotated[
    bool, typer.Option("--keep-thinking", help="Keep a reasoning model's thinking in its captions.")
]
Threshold = Annotated[
    float | None, typer.Option("--threshold", metavar="P", help="The probability from which a concept counts (0.5).")
]


def _scores_option(flag: str, metavar: str, help: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=help, rich_help_panel="Scores computed elsewhere")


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
    step: Annotated[
        int | None, typer.Option("--step", metavar="N", help="The training step. A name's steps are one row.")
    ] = None,
    data: flags.Data = None,
    split: flags.Split = None,
    gold: Annotated[
        Path | None,
        _gold_option("--gold", "A file of gold labels, in place of --data. --split picks its rows.", "FILE"),
    ] = None,
    gold_column: Annotated[
        str | None,
        _gold_option("--gold-column", "Its column of gold. A+B joins sections; A,B are several references.", "NAME"),
    ] = None,
    gold_id_column: Annotated[str | None, _gold_option("--gold-id-column", "Its column of image ids.", "NAME")] = None,
    group_column: Annotated[
        str | None, _gold_option("--group-column", "Its column of patients, which intervals resample; or none.", "NAME")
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
    keep_thinking: KeepThinking = False,
    threshold: Threshold = None,
    scores: Annotated[
        list[Path] | None, _scores_option("--scores", "FILE", "Per-image scores to attach; once for each run.")
    ] = None,
    higher_is_better: Annotated[
        list[str] | None, _scores_option("--higher-is-better", "A,B", "Further columns of it to import.")
    ] = None,
    lower_is_better: Annotated[
        list[str] | None, _scores_option("--lower-is-better", "A,B", "Likewise, for errors and distances.")
    ] = None,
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
    from ...api.scoring import score

    print_summaries(score(files, keep_models=False, **flags.given_flags(context, "files", "as_json")), as_json)
