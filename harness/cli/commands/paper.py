"""The figures and the methods of a paper."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from ...console import warn
from ...errors import InputError
from ...limits import MAX_FIGURE_IMAGES
from .. import flags
from ..standing import open_workspace
from .boards import ChooseBy, ChooseOn, Data, Out, Protocol, Sort, Split, System, arguments_for

if TYPE_CHECKING:
    from ...boards.model import Board

commands = typer.Typer()
_paper = typer.Typer(help="Make a paper's figures and its methods.", no_args_is_help=True, rich_markup_mode=None)
commands.add_typer(_paper, name="paper")

Picture = Annotated[Path, Option("--out", metavar="FILE", help="A .pdf, .svg or .png file.")]


def _one_board(context: typer.Context) -> "Board":
    from ...api.boards import leaderboard

    boards = leaderboard(**arguments_for(leaderboard, context)).boards
    if not boards:
        raise InputError("There are no scored runs. Make one: harness eval --system knn")
    if len(boards) > 1:
        titles = "".join(f"\n  {board.title}" for board in boards)
        raise InputError(
            f"Several boards match. Pick one with --data, --split, --task, --protocol or --system:{titles}"
        )
    if any("stale" in row.marks for row in boards[0].rows):
        warn("The board has stale runs. Refresh them before you publish it: harness runs refresh")
    return boards[0]


@_paper.command()
def systems(
    context: typer.Context,
    out: Picture = Path("systems.pdf"),
    data: Data = None,
    split: Split = None,
    task: flags.Task = None,
    protocol: Protocol = None,
    system: System = None,
    sort: Sort = None,
    choose_on: ChooseOn = None,
    choose_by: ChooseBy = None,
) -> None:
    """Draw a board's systems with their intervals and tie groups."""
    from ...boards.uncertainty import Uncertainty
    from ...reports.paper.figures import figure_in
    from ...reports.paper.systems import draw_systems

    with figure_in(out) as figure:
        draw_systems(figure, _one_board(context), Uncertainty(open_workspace()))


@_paper.command()
def examples(
    names: Annotated[list[str], Argument(metavar="RUN...", help="Runs of one board.")],
    out: Picture = Path("examples.pdf"),
    ids: Annotated[str, Option("--ids", metavar="A,B", help="These images, in place of random ones.")] = "",
    images: Annotated[
        int, Option("--images", metavar="N", min=1, max=MAX_FIGURE_IMAGES, help="How many random images.")
    ] = 3,
    seed: Annotated[int, Option("--seed", metavar="N", help="Another seed draws other images.")] = 0,
    split: Split = None,
    allow_burned_in: flags.AllowBurnedIn = False,
) -> None:
    """Draw images beside their reference and each run's prediction."""
    from ...boards.finding import find_shown_run
    from ...reports.paper.examples import draw_examples
    from ...reports.paper.figures import figure_in

    workspace, chosen = open_workspace(), [each.strip() for each in ids.split(",") if each.strip()]
    with figure_in(out) as figure:
        runs = [find_shown_run(workspace, name, split) for name in names]
        draw_examples(figure, workspace, runs, chosen, images, seed, allow_burned_in)


@_paper.command()
def methods(
    context: typer.Context,
    form: Annotated[
        str | None, Option("--format", metavar="NAME", help="text or latex. Default: latex for a .tex file.")
    ] = None,
    out: Out = None,
    data: Data = None,
    split: Split = None,
    task: flags.Task = None,
    protocol: Protocol = None,
    system: System = None,
    sort: Sort = None,
    choose_on: ChooseOn = None,
    choose_by: ChooseBy = None,
) -> None:
    """Write a paragraph on a board's data, metrics, seeds, settings and test."""
    from ...reports.formats.latex import as_paragraph
    from ...reports.output import write
    from ...reports.paper.methods import methods_of

    form = form or ("latex" if out and out.suffix.lower() == ".tex" else "text")
    if form not in ("text", "latex"):
        raise InputError(f"There is no --format {form}. Give text or latex.")
    paragraph = methods_of(_one_board(context), open_workspace())
    write((as_paragraph(paragraph) if form == "latex" else paragraph) + "\n", out)
