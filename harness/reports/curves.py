"""Each metric against a swept option or the training step, and for guided runs what guidance did."""

import io
import math
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import fmean
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.ticker import PercentFormatter

from ..boards.analysis.sweeps import Sweep, sweeps_of
from ..boards.model import Board, Row
from ..boards.uncertainty import Uncertainty
from ..errors import InputError
from .figure import Drawing
from .notes import heading_of, notes_on_headings
from .text import one_line, without_folders, wrap, wrap_name

# Told apart by colour-blind readers, and visible on white and on near-black.
_COLOURS = ("#2f81d6", "#e07b00", "#009e73", "#cc5fa0", "#b39500", "#8b6fe0", "#dd4b39", "#7f8c99")
_MARKERS = {"o": "●", "s": "■", "^": "▲", "D": "◆", "v": "▼"}
_INK = "#010203"
_TEXT: dict[Any, Any] = {"font.size": 9, "text.parse_math": False}
_PANELS_A_ROW = 3
_LOGARITHMIC_FROM = 50
_USUAL_OPTIONS = ("alpha", "reward", "step")
_EFFECTS = {"changed": "captions changed", "tags_said": "tags said"}
_FIRST_SWEEP = "Try: harness eval --system dmmcs --alpha 0,0.1,0.2"


@dataclass
class Curve:
    """One line of a chart."""

    name: str
    rows: dict[Row, Any]
    """Each with its value of the option."""
    colour: str
    marker: str
    chosen: Row | None
    """Of training steps, the one that a validation split chose."""

    @property
    def symbol(self) -> str:
        return _MARKERS[self.marker]

    @property
    def dashed(self) -> bool:
        return any(row.apart for row in self.rows)


@dataclass
class Chart:
    """The sweeps of one option on one board."""

    board: Board
    option: str
    curves: list[Curve]
    is_numeric: bool

    @property
    def axis(self) -> str:
        return "α" if self.option == "alpha" else one_line(self.option)

    @property
    def rows(self) -> list[Row]:
        return [row for curve in self.curves for row in curve.rows]

    @property
    def metrics(self) -> list[str]:
        return replace(self.board, rows=self.rows).measured

    @property
    def effects(self) -> list[str]:
        """The stats that say what guidance did, where its runs have them."""
        return [name for name in _EFFECTS if any(_stat(row, name) is not None for row in self.rows)]


def _stat(row: Row, name: str) -> float | None:
    records = [seed.run.record for seed in row.seeds]
    # Other systems have a `changed` of their own.
    values = [each.stats[name] for each in records if name in each.stats and "penalty" in each.stats]
    return fmean(values) if values else None


def charts_of(board: Board, sweeps: Sequence[Sweep]) -> list[Chart]:
    """A chart for each option's name, and for its numbers apart from its other values."""
    groups = defaultdict(list)
    for sweep in sweeps:
        groups[sweep.short_option, sweep.is_numeric].append(sweep)
    charts = []
    for (option, is_numeric), group in groups.items():
        curves, in_several_places = [], len({sweep.place for sweep in group}) > 1
        for index, sweep in enumerate(group):
            marks = "".join(dict.fromkeys(f" [{mark}]" for row in sweep.rows for mark in row.marks))
            where = f", by {sweep.option}" if in_several_places and len(sweep.place) > 1 else ""
            name = one_line(without_folders(sweep.name + where)) + marks
            colour, marker = _COLOURS[index % len(_COLOURS)], list(_MARKERS)[index % len(_MARKERS)]
            curves.append(Curve(name, sweep.rows, colour, marker, sweep.chosen))
        charts.append(Chart(board, option, curves, is_numeric))
    return [chart for chart in charts if chart.metrics]


def charts_against(boards: Sequence[Board], option: str | None) -> list[Chart]:
    """Without an option: the only one that was swept, or else α, the reward or the step."""
    sweeps = {board: sweeps_of(board) for board in boards}
    swept = sorted({sweep.short_option for each in sweeps.values() for sweep in each})
    wanted = option or (
        swept[0] if len(swept) == 1 else next((name for name in _USUAL_OPTIONS if name in swept), "alpha")
    )
    charts = [
        chart
        for board, each in sweeps.items()
        for chart in charts_of(board, [sweep for sweep in each if sweep.is_called(wanted)])
    ]
    if not charts:
        remedy = f"Give --against one of: {', '.join(swept)}." if swept else _FIRST_SWEEP
        raise InputError(f"No method has scores for two values of {wanted}. {remedy}")
    return charts


def inline_svg(chart: Chart, metric: str, uncertainty: Uncertainty) -> str:
    """One metric's curves, without a title, in the page's own ink. The only text of the user's is the option's name."""
    ink = dict.fromkeys(["text.color", "axes.edgecolor", "axes.labelcolor", "xtick.color", "ytick.color"], _INK)
    with rc_context(ink | _TEXT | {"grid.color": _INK, "svg.fonttype": "none", "svg.hashsalt": "harness"}):  # type: ignore[arg-type]
        figure = Figure(figsize=(3.6, 2.5))
        _draw(figure.add_axes((0.17, 0.17, 0.8, 0.8)), chart, metric, uncertainty)
        buffer = io.StringIO()
        figure.savefig(buffer, format="svg", transparent=True)
    svg = buffer.getvalue()
    svg = svg[svg.index("<svg") :].replace(_INK, "currentColor")
    # The style sheet would reach the whole page, and the rest are addresses that HTML does not need.
    return re.sub(r'<metadata>.*?</metadata>|<style.*?</style>|\sxmlns[^=]*="[^"]*"', "", svg, flags=re.DOTALL)


def draw_charts(charts: Sequence[Chart], uncertainty: Uncertainty) -> Drawing:
    """One chart under another. The figure's label is the option."""
    counts = [len(chart.metrics) + len(chart.effects) for chart in charts]
    columns = 2 if all(count in (1, 2, 4) for count in counts) else _PANELS_A_ROW
    heights = [
        2.6 * math.ceil(count / columns) + 0.9 + 0.2 * sum(len(wrap_name(c.name, 40 * columns)) for c in chart.curves)
        for chart, count in zip(charts, counts, strict=True)
    ]
    with rc_context(_TEXT):
        figure = Drawing(figsize=(3.6 * columns, sum(heights)), layout="constrained")
        figure.set_label(charts[0].option)
        parts = figure.subfigures(len(charts), 1, height_ratios=heights, squeeze=False)[:, 0]
        for part, chart, count in zip(parts, charts, counts, strict=True):
            _draw_chart(part, chart, min(columns, count), uncertainty)
    return figure


def _draw_chart(part: SubFigure, chart: Chart, columns: int, uncertainty: Uncertainty) -> None:
    board, metrics, width = chart.board, chart.metrics, 40 * max(2, columns)
    remarks = [
        f"{'Bands' if chart.is_numeric else 'Bars'}: 95% intervals.",
        *notes_on_headings([board.scores[name] for name in metrics]),
    ]
    if any(curve.chosen for curve in chart.curves):
        remarks.append("A ring marks the step that the validation split chose.")
    remarks += [one_line(f"{name}: {caveat}") for name in metrics if (caveat := board.scores[name].caveat)]
    part.suptitle("\n".join(wrap_name(one_line(without_folders(board.title)), width)), fontweight="bold")
    rows = math.ceil((len(metrics) + len(chart.effects)) / columns)
    for index, metric in enumerate(metrics, 1):
        axes = part.add_subplot(rows, columns, index)
        lines = _draw(axes, chart, metric, uncertainty)
        axes.set_title(one_line(without_folders(heading_of(metric, board.scores[metric]))))
    for index, name in enumerate(chart.effects, len(metrics) + 1):
        axes = part.add_subplot(rows, columns, index, title=_EFFECTS[name], ylim=(-0.03, 1.03))
        _draw_lines(axes, chart, partial(_stat, name=name), {})
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    names = ["\n".join(wrap_name(curve.name, width)) for curve in chart.curves]
    part.legend(lines, names, loc="outside lower center", frameon=False, title="\n".join(remarks), alignment="left")


def _draw(axes: Axes, chart: Chart, metric: str, uncertainty: Uncertainty) -> list:
    return _draw_lines(axes, chart, lambda row: row.value(metric), uncertainty.intervals(chart.rows, metric))


def _draw_lines(
    axes: Axes, chart: Chart, value_of: Callable[[Row], float | None], intervals: Mapping[Row, tuple[float, float]]
) -> list:
    lines = []
    values = sorted({value for curve in chart.curves for value in curve.rows.values()})
    for index, curve in enumerate(chart.curves):
        # Where the values have no order, no line joins them, and the methods stand side by side.
        aside = 0.6 * ((index + 0.5) / len(chart.curves) - 0.5)
        at = {row: value if chart.is_numeric else values.index(value) + aside for row, value in curve.rows.items()}
        points = {at[row]: score for row in at if (score := value_of(row)) is not None}
        style = "" if not chart.is_numeric else "--" if curve.dashed else "-"
        lines += axes.plot(list(points), list(points.values()), ls=style, color=curve.colour, marker=curve.marker, ms=4)
        if curve.chosen and (score := value_of(curve.chosen)) is not None:
            axes.scatter(at[curve.chosen], score, s=130, facecolors="none", edgecolors=curve.colour)
        if bands := {at[row]: intervals[row] for row in at if row in intervals}:
            low, high = zip(*bands.values(), strict=True)
            if chart.is_numeric:
                axes.fill_between(list(bands), low, high, color=curve.colour, alpha=0.11, linewidth=0)
            else:
                axes.vlines(list(bands), low, high, color=curve.colour, alpha=0.5)
    axes.set_xlabel(chart.axis)
    axes.ticklabel_format(useOffset=False)
    axes.locator_params(nbins=6)
    _mark_values(axes, values, chart.is_numeric, may_be_logarithmic=chart.option != "step")
    axes.grid(alpha=0.15)
    axes.spines[["top", "right"]].set_visible(False)
    return lines


def _mark_values(axes: Axes, values: list[Any], is_numeric: bool, may_be_logarithmic: bool) -> None:
    if not is_numeric:
        names = ["\n".join(wrap(one_line(without_folders(value)), 40 // len(values))) for value in values]
        axes.set_xticks(range(len(values)), names)
        axes.set_xlim(-0.5, len(values) - 0.5)
    elif may_be_logarithmic and values[0] > 0 and values[-1] / values[0] >= _LOGARITHMIC_FROM:
        axes.set_xscale("log")
        ticks = values[:: math.ceil(len(values) / 6)]
        axes.set_xticks(ticks, [f"{value:g}" for value in ticks])
        axes.minorticks_off()
    elif all(isinstance(value, int) for value in values):
        axes.locator_params("x", integer=True)
