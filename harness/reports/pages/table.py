"""A board's table, with the numbers behind its cells so that it can be sorted."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...boards.model import Board, Row
from ...boards.uncertainty import Uncertainty
from ..board_sheet import metric_column, names_of, rank_of, short_ids
from ..notes import board_notes
from ..text import duration, number, p_value, percent, span


@dataclass
class SortableColumn:
    """A column whose `cells` and `values` are by row."""

    key: str
    heading: str
    cells: dict[Row, str]
    values: dict[Row, Any]
    least_first: bool = False
    """Which way it is sorted at first."""
    is_metric: bool = False
    best: Collection[Row] = ()
    intervals: dict[Row, str] = field(default_factory=dict)


class Table:
    """`with_all_intervals` adds those of the metrics that the board is not ranked by, which takes longer."""

    def __init__(self, board: Board, uncertainty: Uncertainty, with_all_intervals: bool = False) -> None:
        self.board, self.rows = board, board.rows
        self.names = dict(zip(board.rows, names_of(board.rows), strict=True))
        self.ids = dict(zip(board.rows, short_ids(board.rows), strict=True))
        metrics = [self._metric(name) for name in sorted(board.measured, key=lambda name: name != board.metric)]
        for column in metrics:
            if column.key == board.metric:
                column.intervals = {row: span(row.interval) for row in board.rows}
            elif with_all_intervals:
                column.intervals = {
                    row: span(each) for row, each in uncertainty.intervals(self.rows, column.key).items()
                }
        places = {row: place for place, row in enumerate(board.rows)}
        columns = [
            SortableColumn("#", "#", {row: rank_of(row) for row in board.rows}, places, least_first=True),
            SortableColumn("system", "system", self.names, self.names, least_first=True),
            *metrics[:1],
            self._column("p", lambda row: row.p, p_value),
            self._column("dev", lambda row: row.dev, number),
            *metrics[1:],
            self._column("seeds", lambda row: len(row.repeats) or None, str),
            self._column("distinct", lambda row: row.distinct, percent),
            self._column("copied", lambda row: row.copied, percent),
            self._column("time", lambda row: row.seconds, duration, least_first=True),
        ]
        self.columns = [column for column in columns if any(column.cells.values())]
        shown = [*(column.key for column in self.columns), "interval", "run"]
        called = [f"run {each}" for each in self.ids.values()]
        self.notes = list(map(str, board_notes(board, shown, called)))
        with_empty = map(str, board_notes(board, [*shown, *board.metrics], called))
        self.notes_on_empty_metrics = [note for note in with_empty if note not in self.notes]
        self.bars = _bars(board.ranked, board.metric)
        self.sorted_by, self.is_rising = (
            board.metric or "#",
            board.metric is None or board.lower_is_better(board.metric),
        )

    def sort(self, key: str, reverse: bool) -> None:
        """Rows without a value come last, and those that are set apart stay below the others."""
        for column in self.columns:
            if column.key == key:
                self.sorted_by, self.is_rising = key, column.least_first != reverse
                known = [row for row in self.board.rows if column.values[row] is not None]
                known.sort(key=column.values.__getitem__, reverse=not self.is_rising)
                self.rows = known + [row for row in self.board.rows if column.values[row] is None]

    def _metric(self, name: str) -> SortableColumn:
        rows, column = self.board.rows, metric_column(self.board, name)
        cells, values = dict(zip(rows, column.cells, strict=True)), {row: row.value(name) for row in rows}
        best = [rows[index] for index in column.bold]
        return SortableColumn(name, column.name, cells, values, self.board.lower_is_better(name), True, best)

    def _column(
        self, key: str, read: Callable[[Row], float | None], write: Callable[[float], str], least_first: bool = False
    ) -> SortableColumn:
        values = {row: read(row) for row in self.board.rows}
        cells = {row: "" if value is None else write(value) for row, value in values.items()}
        return SortableColumn(key, key, cells, values, least_first)


def _bars(rows: Sequence[Row], metric: str | None) -> dict[Row, list[float]]:
    """Each row's interval and score, in percent of the span of them all."""
    spans = {row: (*row.interval, row.value(metric) or 0) for row in rows if row.interval}
    ends = [end for values in spans.values() for end in values]
    low, high = min(ends, default=0), max(ends, default=0)
    return {row: [round(100 * (end - low) / (high - low), 1) for end in spans[row]] for row in spans if high > low}
