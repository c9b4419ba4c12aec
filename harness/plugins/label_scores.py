"""Precision, recall and F1 of sets of labels, as counts that a board can resample."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from .metric import Scores
from .pooling import pool, statistics_matrix

Measure = Literal["precision", "recall", "f1"]
Average = Literal["micro", "macro", "example"]


def label_scores(
    predicted: Sequence[Collection[str]],
    gold: Sequence[Collection[str] | None],
    measure: Measure = "f1",
    average: Average = "micro",
    labels: Collection[str] | None = None,
) -> Scores:
    """Score each image's predicted labels against its gold ones, as scikit-learn does with `zero_division=0`.

    `gold`: None leaves an image out.
    `average`: "micro" pools all counts, "macro" averages each label's score, and "example" each image's.
    `labels`: only these count. By default all do, but "macro" averages those that the gold has.
    """
    if measure not in get_args(Measure) or average not in get_args(Average):
        raise ValueError(f"measure is one of {get_args(Measure)}, and average one of {get_args(Average)}")
    if len(predicted) != len(gold):
        raise ValueError(f"there are {len(predicted)} predictions for {len(gold)} images")
    if labels is None and average == "macro":
        labels = {label for image in gold for label in image or ()}
    counted = None if labels is None else frozenset(labels)
    # The images that have the same labels share their rows, which keeps a large split small.
    pairs: dict[_Pair, _Pair] = {}
    images = []
    for ours, theirs in zip(predicted, gold, strict=True):
        pair = _Pair.of(ours, theirs, counted)
        images.append(pairs.setdefault(pair, pair))

    verdicts = {pair: pair.verdicts() for pair in pairs}
    details = [verdicts[image] for image in images]
    if average == "example":
        return Scores([image.score(measure, without_labels=0.0) for image in images], details=details)
    # An image with nothing to find, and nothing found, must not be listed among the worst.
    per_image = [image.score(measure, without_labels=1.0) for image in images]
    if not any(image.is_scored for image in pairs):
        return Scores(per_image)
    if average == "micro":
        fractions = {pair: pair.fraction(measure) for pair in pairs}
        rows = [fractions[image] for image in images]
        total = pool("ratio", statistics_matrix(rows).sum(axis=0))
        return Scores(per_image, float(total), statistics=rows, pooling="ratio", details=details)
    sparse_rows = _macro_rows(images, measure, sorted(counted or ()))
    total = pool("macro", statistics_matrix(sparse_rows).sum(axis=0))
    return Scores(per_image, float(total), statistics=sparse_rows, pooling="macro", details=details)


@dataclass(frozen=True)
class _Pair:
    """One image's predicted and gold labels."""

    predicted: frozenset[str]
    gold: frozenset[str]
    is_scored: bool = True

    @classmethod
    def of(cls, predicted: Collection[str], gold: Collection[str] | None, counted: frozenset[str] | None) -> "_Pair":
        if gold is None:
            return cls(frozenset(), frozenset(), is_scored=False)
        if counted is None:
            return cls(frozenset(predicted), frozenset(gold))
        return cls(counted.intersection(predicted), counted.intersection(gold))

    def fraction(self, measure: Measure) -> tuple[int, int]:
        return _fraction(measure, len(self.predicted & self.gold), len(self.predicted), len(self.gold))

    def score(self, measure: Measure, without_labels: float) -> float:
        if not self.is_scored:
            return math.nan
        numerator, denominator = self.fraction(measure)
        return numerator / denominator if denominator else without_labels

    def verdicts(self) -> dict[str, list[str]]:
        right, wrong, missed = self.predicted & self.gold, self.predicted - self.gold, self.gold - self.predicted
        return {"right": sorted(right), "wrong": sorted(wrong), "missed": sorted(missed)}


def _fraction(measure: Measure, right: int, predicted: int, gold: int) -> tuple[int, int]:
    """The numerator and the denominator of the measure, from three counts of labels."""
    if measure == "f1":
        return 2 * right, predicted + gold
    return right, predicted if measure == "precision" else gold


def _macro_rows(images: Sequence[_Pair], measure: Measure, labels: Sequence[str]) -> list[dict[str, float]]:
    """Sparse rows for the pooling "macro"."""
    first_column = {label: 2 * index for index, label in enumerate(labels)}

    def row_of(pair: _Pair) -> dict[str, float]:
        row: dict[str, float] = {}
        for label in sorted(pair.predicted | pair.gold):
            is_predicted, is_gold = int(label in pair.predicted), int(label in pair.gold)
            numerator, denominator = _fraction(measure, min(is_predicted, is_gold), is_predicted, is_gold)
            row[str(first_column[label])] = numerator
            row[str(first_column[label] + 1)] = denominator * len(labels)
        return row

    by_pair = {pair: row_of(pair) for pair in set(images)}
    rows = [by_pair[image] for image in images]
    # The last column is always named, so that every run's matrix has the same width.
    rows[0] = {str(2 * max(len(labels), 1) - 1): 0} | rows[0]
    return rows
