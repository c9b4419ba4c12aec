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


def _format(names: str) -> object:
    return Option("--format", metavar="NAME", help=f"{names}. Default: by --out's suffix, else table.")


@commands.command()
def predictions(
    name: RunName,
    split: Split = None,
    sort: Annotated[str | None, Option("--sort", metavar="METRIC", help="Worst scores first.")] = None,
    top: Annotated[
        int | None,
        Option("--top", metavar="N", min=1, help=f"Only the first N. Default: all, or {_ON_A_TERMINAL} on screen."),
    ] = None,
    form: Annotated[str | None, _format("table, csv or json")] = None,
    out: Out = None,
    as_json: flags.Json = False,
) -> None:
    """List each image's gold label, prediction and scores."""
    from ...boards.analysis.cases import cases_of, latest_evaluation, tagger_of, worst_first
    from ...boards.analysis.context import Context
    from ...reports.analysis.cases import cases_csv, print_cases
    from ...reports.formats.terminal import print_title
    from ...reports.output import choose_format, console_for, to_json, write
    from ...reports.text import place_of
    from ...store.lookup import display_name, find_run

    form = choose_format("json" if as_json else form, out, ("table", "csv", "json"))
    workspace = open_workspace()
    run = find_run(workspace, name, split)
    evaluation = latest_evaluation(run)
    context = Context(workspace, run, evaluation)
    cases = cases_of(workspace, run, evaluation, context)
    shown = (worst_first(cases, sort, evaluation) if sort else cases)[
        : top or (None if out or form != "table" else _ON_A_TERMINAL)
    ]
    if form == "table":
        with console_for(out) as console:
            print_title(console, f"{display_name(run.record)} · {place_of(run.record, evaluation)}")
            print_cases(console, shown, context)
    elif form == "csv":
        write(cases_csv(shown, bool(evaluation and evaluation.synthetic)), out)
    else:
        write(to_json([case.summary() for case in shown]), out)
    if len(shown) < len(cases) and not top:
        say(f"\nThese are {len(shown)} of {len(cases):,} images. For more, give --top N or --out FILE.csv.")
    if cases[0].tags is None and (tagger := tagger_of(run.record)):
        say(f"This run did not store its tags. They appear once {tagger.label} is evaluated on the same images.")
    for metric, score in evaluation.scores.items() if evaluation else ():
        if score.caveat:
            say(f"{metric}: {score.caveat}")


@commands.command()
def concepts(
    name: RunName,
    other: Annotated[str | None, Argument(metavar="[OTHER]", help="A second run, to set beside the first.")] = None,
    split: Split = None,
    top: Annotated[int, Option("--top", metavar="N", min=1, help="Rows a table. CSV and JSON have all.")] = 10,
    form: Annotated[str | None, _format("table, csv, json, markdown or latex")] = None,
    out: Out = None,
    as_json: flags.Json = False,
) -> None:
    """Report a tagger's precision, recall and mistakes by concept."""
    from ...boards.analysis.concepts import concept_report
    from ...reports.analysis.concepts import concept_sheets
    from ...reports.formats.spreadsheet import to_csv
    from ...reports.output import choose_format, to_json, write, write_sheets
    from ...store.lookup import find_run

    form = choose_format("json" if as_json else form, out, ("table", "csv", "json", "markdown", "latex"))
    workspace = open_workspace()
    report = concept_report(workspace, [find_run(workspace, each, split) for each in (name, other) if each is not None])
    if form == "json":
        write(to_json(report.summary()), out)
    elif form == "csv":
        remarks = [{"synthetic": "synthetic"} if report.evaluation.synthetic else {}] * len(report.concepts)
        write(to_csv(report.concepts, remarks), out)
    else:
        write_sheets(concept_sheets(report, top), form, out)
