"""Ranking, comparing and inspecting stored runs."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from ...console import say
from ...errors import InputError
from .. import flags
from ..output import print_json
from ..standing import open_workspace

commands = typer.Typer()

_BY = "Also within subgroups: a column of the data, modality, or normal (against abnormal)."
_COLUMNS = "These columns, in order: metrics, interval, p, dev, seeds, distinct, copied, time or run."
_ORDERS = "Pick the images evenly (even, the default), or by worst, gap or disagreement."
_CHOOSE_ON = "Of each system's settings, keep the one that is best on this split: dev or valid."
_CHOOSE_BY = "The metric that --choose-on or --best-alpha goes by. Default: the protocol's first."
_WITH_GOLD = "Put examples with their gold labels and scores into the HTML page. No other format holds them."
_EXAMPLES = "Images to show at each end, with their gold labels. Default: 3, and none in a file."
_EXAMPLES_ON_SCREEN = 3

# Filters, so unlike the flags of `eval` they have no default.
Data = Annotated[str | None, Option("--data", metavar="DIR", help="Only this dataset, by folder or name.")]
Split = Annotated[str | None, Option("--split", metavar="NAME", help="Only this split.")]
Protocol = Annotated[str | None, Option("--protocol", metavar="NAME", help="Only this protocol.")]
System = Annotated[
    list[str] | None,
    Option("--system", metavar="A,B", help="Only these systems or names. Ranks and tests cover only them."),
]
Out = Annotated[Path | None, Option("--out", metavar="FILE", help="Write to this file.")]
RunName = Annotated[str, Argument(metavar="RUN", help="A run's id, the start of it, or its name on the board.")]
Sort = Annotated[str | None, Option("--sort", metavar="METRIC", help="Rank and test by this metric.")]
By = Annotated[str | None, Option("--by", metavar="COLUMN", help=_BY)]
BestAlpha = Annotated[bool, Option("--best-alpha", help="Of the runs that differ only in α, keep the best on dev.")]
ChooseOn = Annotated[str | None, Option("--choose-on", metavar="SPLIT", help=_CHOOSE_ON)]
ChooseBy = Annotated[str | None, Option("--choose-by", metavar="METRIC", help=_CHOOSE_BY)]


def arguments_for(function: Callable[..., object], context: typer.Context) -> dict[str, Any]:
    """The flags that were given, of those that an API function takes under the same name."""
    taken = inspect.signature(function).parameters
    return {name: value for name, value in context.params.items() if name in taken and value}


@commands.command()
def leaderboard(
    context: typer.Context,
    form: Annotated[str | None, flags.format_option("table, json, csv, markdown, latex or html")] = None,
    out: Out = None,
    data: Data = None,
    split: Split = None,
    task: flags.Task = None,
    protocol: Protocol = None,
    system: System = None,
    sort: Sort = None,
    by: By = None,
    best_alpha: BestAlpha = False,
    choose_on: ChooseOn = None,
    choose_by: ChooseBy = None,
    everything: Annotated[bool, Option("--all", help="Every column and note, also those that do not fit.")] = False,
    columns: Annotated[str | None, Option("--columns", metavar="A,B", help=_COLUMNS)] = None,
    digits: Annotated[int | None, Option("--digits", metavar="N", help="Decimals of a score.")] = None,
    gallery: Annotated[
        int | None, flags.count_option("--gallery", "Put N images a board into the HTML page.", 0, 500)
    ] = None,
    gallery_order: Annotated[str, Option("--gallery-order", metavar="NAME", help=_ORDERS, show_default=False)] = "even",
    with_gold: Annotated[bool, Option("--with-gold/--no-gold", help=_WITH_GOLD, show_default=False)] = False,
    allow_burned_in: flags.AllowBurnedIn = False,
    published: Annotated[bool, Option("--published", help="Show the papers' scores instead.")] = False,
) -> None:
    """Rank the stored runs, and say which gaps are real."""
    from ...api import boards as api
    from ...boards.published import published_tables
    from ...reports.board_sheet import Layout
    from ...reports.output import choose_format, write_boards, write_published
    from ...reports.pages.selection import Selection

    form, layout, asked = choose_format(form, out), Layout.of(columns, digits), arguments_for(api.leaderboard, context)
    selection = Selection(gallery, gallery_order, with_gold, allow_burned_in)
    if layout != Layout() and form not in ("table", "markdown", "latex"):
        raise InputError(f"--columns and --digits shape table, markdown and latex. Leave them out for {form}.")
    if by and form == "html":
        raise InputError(
            "The HTML page has no table of subgroups. Give --by another format, or filter in harness view."
        )
    if published:
        if asked.keys() - {"task", "protocol"} or layout != Layout():
            raise InputError("--published shows the papers' tables whole. Filter them only by --task or --protocol.")
        write_published(published_tables(task, protocol), form, out)
        return
    boards, workspace = api.leaderboard(**asked).boards, open_workspace()
    if not boards:
        message = f"There are no scored runs to show in {workspace.root}. Make one: harness eval --system knn"
        if out:
            raise InputError(message)
        say(message)
    if boards or form == "json":
        write_boards(boards, form, out, workspace, layout, selection, everything)


@commands.command()
def plot(
    context: typer.Context,
    file: Annotated[
        Path | None,
        Option("--out", metavar="FILE", help="A .pdf, .svg or .png file. Default: OPTION.pdf, as alpha.pdf."),
    ] = None,
    against: Annotated[
        str | None, Option("--against", metavar="OPTION", help="step, or a swept option such as k. Default: alpha.")
    ] = None,
    data: Data = None,
    split: Split = None,
    task: flags.Task = None,
    protocol: Protocol = None,
    system: System = None,
) -> None:
    """Draw each metric against α, another swept option or the training step."""
    from ...api import boards as api
    from ...reports.output import write

    figure = api.plot(**arguments_for(api.plot, context), out=file)
    if file is None:
        write(figure.to_bytes("pdf"), Path(f"{figure.get_label()}.pdf"))


@commands.command()
def compare(
    first: RunName,
    second: RunName,
    split: Split = None,
    metric: Annotated[
        str | None, Option("--metric", metavar="NAME", help="The metric to put first and judge by.")
    ] = None,
    by: By = None,
    examples: Annotated[int | None, flags.count_option("--examples", _EXAMPLES, least=0)] = None,
    single: Annotated[bool, Option("--single", help="Only these two runs, without their other seeds.")] = False,
    form: Annotated[str | None, flags.format_option("table, json, csv, markdown or latex")] = None,
    out: Out = None,
    as_json: flags.Json = False,
) -> None:
    """Test the difference between two systems, the first minus the second."""
    from ...api.boards import comparison_of
    from ...reports.analysis.comparison import comparison_csv, comparison_sheets, print_comparison
    from ...reports.output import choose_format, console_for, say_what_it_holds, to_json, write, write_sheets

    form = choose_format("json" if as_json else form, out, ("table", "json", "csv", "markdown", "latex"))
    comparison = comparison_of(first, second, split=split, single=single, metric=metric, by=by)
    if form in ("json", "csv"):
        comparison.warn()
        write(to_json(comparison.summary()) if form == "json" else comparison_csv(comparison), out)
    elif form == "table":
        if examples is None:
            examples = 0 if out else _EXAMPLES_ON_SCREEN
        with console_for(out) as console:
            print_comparison(console, open_workspace(), comparison, examples)
        if out and examples:
            say_what_it_holds(out, [comparison.first.run, comparison.second.run], with_gold=True)
    else:
        write_sheets(comparison_sheets(comparison, for_readers=True), form, out)


@commands.command()
def show(
    name: RunName,
    split: Split = None,
    examples: Annotated[int, flags.count_option("--examples", "Images to show at each end.", 0)] = _EXAMPLES_ON_SCREEN,
    as_json: flags.Json = False,
) -> None:
    """Show a run's options, scores, lineage, examples and command."""
    from ...boards.analysis.standing import Standing
    from ...boards.finding import find_shown_run
    from ...boards.ranking import marked_boards
    from ...reports.analysis.details import print_run
    from ...reports.formats.terminal import open_console

    workspace = open_workspace()
    standing = Standing(workspace, marked_boards(workspace), find_shown_run(workspace, name, split))
    if as_json:
        print_json(standing.summary(examples))
    else:
        print_run(open_console(), standing, examples)
