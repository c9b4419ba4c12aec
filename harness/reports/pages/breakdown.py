"""What follows a board's table: curves of swept options, every pair's test, and scores by modality and frequency."""

from collections import Counter
from itertools import combinations
from typing import NamedTuple

from ...boards.analysis.breakdowns import Group, by_frequency, scores_by_modality
from ...boards.analysis.sweeps import Sweep, sweeps_of
from ...boards.model import Row
from ...boards.statistics.entries import Pair
from .examples import Examples

_TOP = 10


class Gap(NamedTuple):
    """One row minus another, with the p corrected for every pair."""

    difference: float
    p: float
    seed_untested: bool


class Breakdown:
    """The tests and groups cover the board's first ten rows."""

    def __init__(self, examples: Examples) -> None:
        self.board = board = examples.board
        self._uncertainty, context = examples.uncertainty, examples.context
        self.top = [row for row in board.ranked if row.resamplable(board.metric)][:_TOP]
        self.charts = self._charts()
        self.gaps = self._gaps(board.metric) if board.metric else {}
        self.modalities: list[Group] = []
        self.frequencies: list[Group] = []
        if self.top and board.metric and context.concepts:
            entries = [self._uncertainty.entry(row, board.metric) for row in self.top]
            self.modalities = scores_by_modality(entries, context.concepts)
            if board.task == "concepts":
                counts = context.training_counts or Counter(cui for each in context.concepts for cui in each)
                self.frequencies = by_frequency(self.top, context.concepts, counts)
                self.counted_in = "train" if context.training_counts else board.split

    def _charts(self) -> list[tuple[object, dict[str, str]]]:
        """Each with an SVG a metric."""
        if not (sweeps := list(filter(_is_worth_a_chart, sweeps_of(self.board)))):
            return []
        # matplotlib takes longer to import than the rest of the page to make.
        from ..curves import charts_of, inline_svg

        return [
            (chart, {name: inline_svg(chart, name, self._uncertainty) for name in chart.metrics})
            for chart in charts_of(self.board, sweeps)
        ]

    def _gaps(self, metric: str) -> dict[tuple[Row, Row], Gap]:
        pairs, gaps = list(combinations(self.top, 2)), {}
        for (one, other), p in zip(pairs, self._uncertainty.tests(pairs, metric), strict=True):
            difference = (one.value(metric) or 0) - (other.value(metric) or 0)
            untested = Pair.of(*(self._uncertainty.entry(row, metric) for row in (one, other))).seed_untested
            gaps[one, other], gaps[other, one] = Gap(difference, p, untested), Gap(-difference, p, untested)
        return gaps


def _is_worth_a_chart(sweep: Sweep) -> bool:
    """Any two runs may differ in one option without being a sweep, and seeds have no order."""
    return sweep.is_numeric and (sweep.option == "alpha" or (len(sweep.rows) > 2 and sweep.short_option != "seed"))
