"""Ranking, comparing and inspecting stored runs."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from ...console import say
from ...errors import InputError
from .. import flags
from ..output import print_json
from ..standing import open_workspace

if TYPE_CHECKING:
    from ...store.workspace import Workspace

commands = typer.Typer()

# Filters, so unlike the flags of `eval` they have no default.
Data = Annotated[str | None, Option("--data", metavar="DIR", help="Only this dataset, by folder or name.")]
Split = Annotated[str | None, Option("--split", metavar="NAME", help="Only this split.")]
Protocol = Annotated[str | None, Option("--protocol", metavar="NAME", help="Only this protocol.")]
System = Annotated[
    list[str] | None,
    Option("--system", metavar="A,B", help="Only these systems or names. Ranks and tests cover only them."),
]
Examples = Annotated[int, Option("--examples", metavar="N", min=0, help="Images to show at each end.")]
Out = Annotated[Path | None, Option("--out", metavar="FILE", help="Write to this file.")]
RunName = Annotated[str, Argument(metavar="RUN", help="A run's id, the start of it, or its name on the board.")]

_COLUMNS = "These columns, in order: metrics, interval, p, dev, seeds, distinct, copied, time or run."
_ORDERS = "Pick the images evenly (even, the default), by worst score (worst) or by disagreement."
_CHOOSE_ON = "Of each system's settings, keep the one that is best on this split: dev or valid."
_CHOOSE_BY = "The metric that --choose-on or --best-alpha goes by. Default: the protocol's first."
_NO_GOLD = "Leave gold labels and the images' scores out of the HTML page. No other format holds them."
_COMPARISON_FORMATS = "table, json, csv, markdown or latex. Default: by --out's suffix, else table."
_FORMATS = "table, json, csv, markdown, latex or html. Default: by --out's suffix, else table."

Sort = Annotated[str | None, Option("--sort", metavar="METRIC", help="Rank and test by this metric.")]
BestAlpha = Annotated[bool, Option("--best-alpha", help="Of the runs that differ only in α, keep the best on dev.")]
ChooseOn = Annotated[str | None, Option("--choose-on", metavar="SPLIT", help=_CHOOSE_ON)]
ChooseBy = Annotated[str | None, Option("--choose-by", metavar="METRIC", help=_CHOOSE_BY)]


def _no_runs(workspace: "Workspace") -> str:
    return f"There are no scored runs to show in {workspace.root}. Make one: harness eval --system knn"


@commands.command()
def leaderboard(
    form: Annotated[str | None, Option("--format", metavar="NAME", help=_FORMATS)] = None,
    out: Out = None,
    data: Data = None,
    split: Split = None,
    task: flags.Task = None,
    protocol: Protocol = None,
    system: System = None,
    sort: Sort = None,
    best_alpha: BestAlpha = False,
    choose_on: ChooseOn = None,
    choose_by: ChooseBy = None,
    columns: Annotated[str | None, Option("--columns", metavar="A,B", help=_COLUMNS)] = None,
    digits: Annotated[int | None, Option("--digits", metavar="N", min=0, max=10, help="Decimals of a score.")] = None,
    gallery: Annotated[
        int, Option("--gallery", metavar="N", min=0, max=500, help="Images a board in the HTML page; 0 for none.")
    ] = 48,
    gallery_order: Annotated[str, Option("--gallery-order", metavar="NAME", help=_ORDERS, show_default=False)] = "even",
    no_gold: Annotated[bool, Option("--no-gold", help=_NO_GOLD)] = False,
    published: Annotated[bool, Option("--published", help="Show the papers' scores instead.")] = False,
) -> None:
    """Rank the stored runs, and say which gaps are real."""
    from ...boards.published import published_tables
    from ...boards.ranking import build_boards
    from ...reports.board_sheet import Layout
    from ...reports.formats.gallery import Selection
    from ...reports.output import choose_format, write_boards, write_published

    form = choose_format(form, out)
    layout = Layout(None if columns is None else [name.strip() for name in columns.split(",")], digits)
    selection = Selection(gallery, gallery_order, with_gold=not no_gold)
    if layout != Layout() and form not in ("table", "markdown", "latex"):
        raise InputError(f"--columns and --digits shape table, markdown and latex. Leave them out for {form}.")
    if published:
        if data or split or system or sort or best_alpha or choose_on or choose_by or layout != Layout():
            raise InputError("--published shows the papers' tables whole. Filter them only by --task or --protocol.")
        write_published(published_tables(task, protocol), form, out)
        return
    workspace = open_workspace()
    boards = build_boards(
        workspace,
        data=data,
        split=split,
        task=task,
        protocol=protocol,
        system=system,
        sort=sort,
        best_alpha=best_alpha,
        choose_on=choose_on,
        choose_by=choose_by,
    )
    if not boards:
        if out:
            raise InputError(_no_runs(workspace))
        say(_no_runs(workspace))
    if boards or form == "json":
        write_boards(boards, form, out, workspace, layout, selection)


@commands.command()
def plot(
    out: Annotated[
        Path | None, Option("--out", metavar="FILE", help="A .pdf or .png file. Default: OPTION.pdf, as alpha.pdf.")
    ] = None,
    against: Annotated[
        str | None, Option("--against", metavar="OPTION", help="A swept option, such as k or knn.k. Default: alpha.")
    ] = None,
    data: Data = None,
    split: Split = None,
    task: flags.Task = None,
    protocol: Protocol = None,
    system: System = None,
) -> None:
    """Draw each metric against α or another swept option, with a line a method."""
    form = out.suffix.lower().lstrip(".") if out else "pdf"
    if form not in ("pdf", "png"):
        raise InputError(f"--out {out} must end in .pdf or .png.")
    from ...boards.ranking import build_boards
    from ...boards.uncertainty import Uncertainty
    from ...reports.curves import charts_against, plot_file
    from ...reports.output import write

    workspace = open_workspace()
    boards = build_boards(workspace, data=data, split=split, task=task, protocol=protocol, system=system)
    charts = charts_against(boards, against)
    write(plot_file(charts, Uncertainty(workspace), form), out or Path(f"{charts[0].option}.pdf"))


@commands.command()
def compare(
    first: RunName,
    second: RunName,
    split: Split = None,
    examples: Examples = 3,
    single: Annotated[bool, Option("--single", help="Only these two runs, without their other seeds.")] = False,
    form: Annotated[str | None, Option("--format", metavar="NAME", help=_COMPARISON_FORMATS)] = None,
    out: Out = None,
    as_json: flags.Json = False,
) -> None:
    """Test the difference between two systems, the first minus the second."""
    from ...boards.analysis.comparison import compare_runs
    from ...boards.ranking import marked_boards
    from ...reports.analysis.comparison import comparison_csv, comparison_sheet, print_comparison
    from ...reports.output import choose_format, console_for, to_json, write, write_sheets
    from ...store.lookup import find_run

    form = choose_format("json" if as_json else form, out, ("table", "json", "csv", "markdown", "latex"))
    workspace = open_workspace()
    one, other = (find_run(workspace, name, split) for name in (first, second))
    comparison = compare_runs(workspace, marked_boards(workspace), one, other, single)
    if form in ("json", "csv"):
        comparison.warn()
        write(to_json(comparison.summary()) if form == "json" else comparison_csv(comparison), out)
    elif form == "table":
        with console_for(out) as console:
            print_comparison(console, workspace, comparison, examples)
    else:
        write_sheets([comparison_sheet(comparison)], form, out)


@commands.command()
def show(name: RunName, split: Split = None, examples: Examples = 3, as_json: flags.Json = False) -> None:
    """Show a run's options, scores, lineage, examples and command."""
    from ...boards.analysis.standing import Standing
    from ...boards.ranking import marked_boards
    from ...reports.analysis.details import print_run
    from ...reports.formats.terminal import open_console
    from ...store.lookup import find_run

    workspace = open_workspace()
    standing = Standing(workspace, marked_boards(workspace), find_run(workspace, name, split))
    if as_json:
        print_json(standing.summary(examples))
    else:
        print_run(open_console(), standing, examples)
