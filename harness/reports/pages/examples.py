"""A board image by image: what each row says of each, how it scores, and the orders to look at them in."""

import string
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ...boards.analysis.cases import GuidingTags
from ...boards.analysis.context import Context
from ...boards.model import Board, Row
from ...boards.statistics.entries import Pair
from ...boards.uncertainty import Uncertainty
from ...data.files.values import Label
from ...data.split import Split
from ...store.workspace import Workspace

ORDERS = {
    "split": "In the split's order",
    "worst": "Worst score first",
    "best": "Best score first",
    "gap": "Largest gap between A and B",
    "a": "Where A gains most on B",
    "b": "Where B gains most on A",
    "disagreement": "Most disagreement first",
}
"""A and B are the first two of the chosen rows."""

_PUNCTUATION_TO_SPACES = str.maketrans(string.punctuation, " " * len(string.punctuation))


def rows_needed(order: str) -> int:
    return {"split": 0, "worst": 1, "best": 1}.get(order, 2)


class Examples:
    """An image is known by its position in the split. A run's files are read when first needed, and kept."""

    def __init__(self, workspace: Workspace, board: Board, with_gold: bool = True) -> None:
        self.workspace, self.board = workspace, board
        self.context = Context(workspace, board.rows[0].run, board.rows[0].evaluation, with_gold)
        self.uncertainty = Uncertainty(workspace)
        self._guiding = GuidingTags(workspace)
        self._predictions: dict[str, list[Label]] = {}
        self._tags: dict[str, list[list[str]] | None] = {}
        self._disagreements: dict[frozenset[str], np.ndarray] = {}

    @cached_property
    def ids(self) -> list[str]:
        return list(self.context.gold) or [each["id"] for each in self.board.rows[0].run.predictions()]

    @cached_property
    def positions(self) -> dict[str, int]:
        return {image_id: position for position, image_id in enumerate(self.ids)}

    @cached_property
    def gold_captions(self) -> Split:
        """What the clinical reader compares a caption with."""
        return self.context.gold_captions()

    def predictions(self, row: Row) -> list[Label]:
        """As they were scored. Of a row with several seeds, the first's."""
        if row.run.id not in self._predictions:
            values = [each["value"] for each in row.run.predictions()]
            is_text = self.board.task == "captions"
            self._predictions[row.run.id] = [*self.context.as_compared(list(map(str, values)))] if is_text else values
        return self._predictions[row.run.id]

    def tags(self, row: Row) -> list[list[str]] | None:
        """The tags that guided the row's captions."""
        if row.run.id not in self._tags:
            self._tags[row.run.id] = self._guiding.of(row.run)
        return self._tags[row.run.id]

    def scores(self, row: Row, metric: str | None) -> np.ndarray:
        """Averaged over the row's seeds, and NaN where there is none."""
        if metric is None or not row.scored(metric):
            return np.full(self.board.images, np.nan)
        return self.uncertainty.entry(row, metric).per_image

    def gaps(self, first: Row, second: Row, metric: str | None) -> np.ndarray:
        """The first row's scores minus the second's, over the seeds that `harness compare` uses."""
        if metric is None or not (first.scored(metric) and second.scored(metric)):
            return np.full(self.board.images, np.nan)
        pair = Pair.of(self.uncertainty.entry(first, metric), self.uncertainty.entry(second, metric))
        return pair.first.per_image - pair.second.per_image

    def disagreement(self, rows: Sequence[Row]) -> np.ndarray:
        """From 0, where all use the same words or concepts, to 1, where no two share one. For two it is Jaccard's."""
        key = frozenset(row.run.id for row in rows)
        if key not in self._disagreements:
            by_image = zip(*map(self.predictions, rows), strict=True)
            self._disagreements[key] = np.array([_disagreement(values) for values in by_image])
        return self._disagreements[key]

    def in_order(self, order: str, rows: Sequence[Row], metric: str | None) -> np.ndarray:
        """Every position, by one of `ORDERS`. Equal images keep the split's order, and unscored ones come last."""
        direction = -1 if self.board.lower_is_better(metric) else 1
        if order in ("worst", "best"):
            merit = direction * np.ma.masked_invalid([self.scores(row, metric) for row in rows]).mean(axis=0)
            key = (merit if order == "worst" else -merit).filled(np.nan)
        elif order in ("gap", "a", "b"):
            gain = direction * self.gaps(rows[0], rows[1], metric)
            key = {"gap": -abs(gain), "a": -gain, "b": gain}[order]
        elif order == "disagreement":
            key = -self.disagreement(rows)
        else:
            key = np.zeros(self.board.images)
        return np.argsort(key, kind="stable")


def _disagreement(values: Sequence[Label]) -> float:
    sets = [
        set(value.lower().translate(_PUNCTUATION_TO_SPACES).split() if isinstance(value, str) else value)
        for value in values
    ]
    used = len(sets[0].union(*sets[1:]))
    left_out = used * len(sets) - sum(map(len, sets))
    return left_out / (used * (len(sets) - 1)) if left_out else 0.0
