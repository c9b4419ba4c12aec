"""Each metric against α, with a line a method."""

import io
import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure

from ..boards.dev import alpha_of, method_name, methods
from ..boards.model import Board, Row
from ..boards.uncertainty import Uncertainty
from .sheet import UNCONFIRMED, UNCONFIRMED_NOTE
from .text import one_line, without_folders, wrap_name

# Told apart by colour-blind readers, and visible on white and on near-black.
_COLOURS = ("#2f81d6", "#e07b00", "#009e73", "#cc5fa0", "#b39500", "#8b6fe0", "#dd4b39", "#7f8c99")
_MARKERS = {"o": "●", "s": "■", "^": "▲", "D": "◆", "v": "▼"}
_INK = "#010203"
_PANELS_A_ROW = 3


@dataclass
class Curve:
    name: str
    rows: list[Row]
    colour: str
    marker: str

    @property
    def symbol(self) -> str:
        return _MARKERS[self.marker]

    @property
    def dashed(self) -> bool:
        return any(row.apart for row in self.rows)


def curves_of(board: Board) -> list[Curve]:
    """The methods that were run with more than one α."""
    curves: list[Curve] = []
    for rows in methods(board.rows):
        if len(rows) > 1 and any(row.value(metric) is not None for row in rows for metric in board.measured):
            marks = "".join(dict.fromkeys(f" [{mark}]" for row in rows for mark in row.marks))
            name, index = one_line(without_folders(method_name(rows[0]))) + marks, len(curves)
            curves.append(Curve(name, rows, _COLOURS[index % len(_COLOURS)], list(_MARKERS)[index % len(_MARKERS)]))
    return curves


def curve_metrics(board: Board, curves: Sequence[Curve]) -> list[str]:
    return [name for name in board.measured if any(row.value(name) is not None for c in curves for row in c.rows)]


def inline_svg(board: Board, curves: Sequence[Curve], metric: str, uncertainty: Uncertainty) -> str:
    """One metric's chart, without a title or any other text of the user's, in the page's own ink."""
    ink = dict.fromkeys(["text.color", "axes.edgecolor", "axes.labelcolor", "xtick.color", "ytick.color"], _INK)
    with rc_context(ink | {"grid.color": _INK, "svg.fonttype": "none", "svg.hashsalt": "harness", "font.size": 9}):  # type: ignore[arg-type]
        figure = Figure(figsize=(3.6, 2.5))
        _draw(figure.add_axes((0.17, 0.17, 0.8, 0.8)), board, curves, metric, uncertainty)
        buffer = io.StringIO()
        figure.savefig(buffer, format="svg", transparent=True)
    svg = buffer.getvalue()
    svg = svg[svg.index("<svg") :].replace(_INK, "currentColor")
    # The style sheet would reach the whole page, and the rest are addresses that HTML does not need.
    return re.sub(r'<metadata>.*?</metadata>|<style.*?</style>|\sxmlns[^=]*="[^"]*"', "", svg, flags=re.DOTALL)


def plot_file(boards: Sequence[Board], uncertainty: Uncertainty, form: str) -> bytes:
    """Every board's curves, one board under another, as "pdf" or "png"."""
    drawn = [(board, curves, curve_metrics(board, curves)) for board in boards for curves in [curves_of(board)]]
    columns = max(2, min(_PANELS_A_ROW, max(len(metrics) for _, _, metrics in drawn)))
    if all(len(metrics) in (1, 2, 4) for _, _, metrics in drawn):
        columns = 2
    heights = [
        2.6 * -(-len(metrics) // columns) + 0.9 + 0.2 * sum(len(wrap_name(c.name, 40 * columns)) for c in curves)
        for _, curves, metrics in drawn
    ]
    with rc_context({"font.size": 9, "text.parse_math": False, "pdf.fonttype": 42}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        figure = Figure(figsize=(3.6 * columns, sum(heights)), layout="constrained")
        parts = figure.subfigures(len(drawn), 1, height_ratios=heights, squeeze=False)[:, 0]
        for part, (board, curves, metrics) in zip(parts, drawn, strict=True):
            _draw_board(part, board, curves, metrics, min(columns, len(metrics)), uncertainty)
        buffer = io.BytesIO()
        figure.savefig(buffer, format=form, dpi=160, metadata={"CreationDate": None} if form == "pdf" else None)
    return buffer.getvalue()


def _draw_board(
    part: SubFigure, board: Board, curves: list[Curve], metrics: list[str], columns: int, uncertainty: Uncertainty
) -> None:
    width = 40 * max(2, columns)
    starred = {name: UNCONFIRMED * board.scores[name].unconfirmed for name in metrics}
    remarks = ["Bands: 95% bootstrap intervals.", *[UNCONFIRMED_NOTE] * any(starred.values())]
    part.suptitle("\n".join(wrap_name(one_line(without_folders(board.title)), width)), fontweight="bold")
    for index, metric in enumerate(metrics, 1):
        axes = part.add_subplot(-(-len(metrics) // columns), columns, index)
        lines = _draw(axes, board, curves, metric, uncertainty)
        axes.set_title(one_line(without_folders(metric)) + starred[metric])
    names = ["\n".join(wrap_name(curve.name, width)) for curve in curves]
    part.legend(lines, names, loc="outside lower center", frameon=False, title="\n".join(remarks), alignment="left")


def _draw(axes: Axes, board: Board, curves: Sequence[Curve], metric: str, uncertainty: Uncertainty) -> list:
    intervals, lines = uncertainty.intervals(board.rows, metric), []
    for curve in curves:
        points = {alpha_of(row) or 0: value for row in curve.rows if (value := row.value(metric)) is not None}
        style = "--" if curve.dashed else "-"
        lines += axes.plot(list(points), list(points.values()), style, color=curve.colour, marker=curve.marker, ms=4)
        if bands := {alpha_of(row) or 0: intervals[row] for row in curve.rows if row in intervals}:
            low, high = zip(*bands.values(), strict=True)
            axes.fill_between(list(bands), low, high, color=curve.colour, alpha=0.11, linewidth=0)
    axes.set_xlabel("α")
    axes.ticklabel_format(useOffset=False)
    axes.locator_params(nbins=6)
    axes.grid(alpha=0.15)
    axes.spines[["top", "right"]].set_visible(False)
    return lines
