"""Where a run goes wrong: by image, and by concept."""

from typing import Annotated

import typer
from typer import Argument, Option

from ...console import say
from .. import flags
from ..standing import open_workspace
from .boards import Out, RunName, Split

commands = typer.Typer()

_ON_A_TERMINAL = 20
_WITH_GOLD = "Put the gold labels, and what gives them away, into the file of --out."


@commands.command()
def predictions(
    name: RunName,
    split: Split = None,
    sort: Annotated[str | None, Option("--sort", metavar="METRIC", help="Worst scores first.")] = None,
    top: Annotated[
        int | None,
        Option("--top", metavar="N", min=1, help=f"Only the first N. Default: all, or {_ON_A_TERMINAL} on screen."),
    ] = None,
    form: Annotated[str | None, flags.format_option("table, csv or json")] = None,
    out: Out = None,
    with_gold: Annotated[bool, Option("--with-gold", help=_WITH_GOLD)] = False,
    as_json: flags.Json = False,
) -> None:
    """List each image's gold label, prediction and scores."""
    from ...api.boards import cases_of_run
    from ...reports.analysis.cases import write_cases
    from ...reports.output import choose_format

    form = choose_format("json" if as_json else form, out, ("table", "csv", "json"))
    found = cases_of_run(name, split=split, sort=sort)
    is_cut_short = top is None and out is None and form == "table" and len(found.cases) > _ON_A_TERMINAL
    write_cases(found, _ON_A_TERMINAL if is_cut_short else top, form, out, with_gold or out is None)
    if is_cut_short:
        say(f"\nThese are {_ON_A_TERMINAL} of {len(found.cases):,} images. For more, give --top N or --out FILE.csv.")


@commands.command()
def concepts(
    name: RunName,
    other: Annotated[str | None, Argument(metavar="[OTHER]", help="A second run, to set beside the first.")] = None,
    split: Split = None,
    top: Annotated[int, Option("--top", metavar="N", min=1, help="Rows a table. CSV and JSON have all.")] = 10,
    metric: Annotated[
        str | None, Option("--metric", metavar="NAME", help="For captions: whose labels, such as chexbert.")
    ] = None,
    form: Annotated[str | None, flags.format_option("table, csv, json, markdown or latex")] = None,
    out: Out = None,
    as_json: flags.Json = False,
) -> None:
    """Report precision, recall and mistakes by concept, or by the findings of reports."""
    from ...boards.analysis.concepts import concept_report
    from ...boards.finding import find_shown_run
    from ...reports.analysis.concepts import concept_sheets
    from ...reports.formats.spreadsheet import to_csv
    from ...reports.output import choose_format, to_json, write, write_sheets

    form = choose_format("json" if as_json else form, out, ("table", "csv", "json", "markdown", "latex"))
    workspace = open_workspace()
    report = concept_report(
        workspace, [find_shown_run(workspace, each, split) for each in (name, other) if each is not None], metric
    )
    if form == "json":
        write(to_json(report.summary()), out)
    elif form == "csv":
        remarks = [{"synthetic": "synthetic"} if report.evaluation.synthetic else {} for _ in report.concepts]
        write(to_csv(report.concepts, remarks), out)
    else:
        write_sheets(concept_sheets(report, top), form, out)
