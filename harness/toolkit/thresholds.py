"""From concept probabilities to concepts, with thresholds tuned for F1."""

from collections.abc import Sequence

import numpy as np

from ..limits import MAX_CONCEPTS
from ..plugins.system import Prediction

GRID = np.arange(10, 100) / 100
_REPORTED_CONFIDENCE = 0.01
# A threshold of its own for a concept with fewer validation images would only fit their noise.
_MIN_SUPPORT = 10


def multi_hot(rows: Sequence[Sequence[str]], concepts: Sequence[str]) -> np.ndarray:
    """Whether each image has each of `concepts`. Any other concept is ignored."""
    column = {concept: index for index, concept in enumerate(concepts)}
    matrix = np.zeros((len(rows), len(concepts)), dtype=bool)
    for index, row in enumerate(rows):
        matrix[index, [column[concept] for concept in row if concept in column]] = True
    return matrix


def f1_of(hits: np.ndarray, predicted: np.ndarray, gold: np.ndarray) -> np.ndarray:
    """Per-image F1 from counts."""
    total = predicted + gold
    return np.where(total > 0, 2 * hits / np.maximum(total, 1), 1.0)


def select(scores: np.ndarray, thresholds: np.ndarray | float, keep_best: bool) -> np.ndarray:
    """Whether each image gets each concept."""
    chosen = scores >= thresholds
    if keep_best and scores.size:
        chosen[np.arange(len(scores)), scores.argmax(1)] = True
    return chosen


def tune_thresholds(
    scores: np.ndarray,
    concepts: Sequence[str],
    gold: Sequence[Sequence[str]],
    per_concept: bool = False,
    keep_best: bool = False,
    pull: float = 0,
) -> np.ndarray:
    """A threshold for each concept: the best common one, then, if asked, one pass that moves each alone.

    `scores` has a row for each image of `gold` and a column a concept. `keep_best` always keeps the likeliest.
    A concept with n images in `gold` moves n / (n + `pull`) of the way from the common threshold to its own best.
    """
    truth, sizes = multi_hot(gold, concepts), np.array([len(set(row)) for row in gold])

    def quality(threshold: float) -> float:
        chosen = select(scores, threshold, keep_best)
        return f1_of((chosen & truth).sum(1), chosen.sum(1), sizes).mean()

    thresholds = np.full(len(concepts), max(GRID, key=quality))
    if not per_concept:
        return thresholds
    chosen, forced = select(scores, thresholds, keep_best), select(scores, np.inf, keep_best)
    hits, counts, support = (chosen & truth).sum(1), chosen.sum(1), truth.sum(0)
    for column in np.argsort(-support, kind="stable")[: (support >= _MIN_SUPPORT).sum()]:
        hits, counts = hits - (chosen[:, column] & truth[:, column]), counts - chosen[:, column]
        # Nearest first, so that a tie moves the threshold least.
        grid = GRID[np.argsort(abs(GRID - thresholds[column]), kind="stable")]
        trials = (scores[:, column] >= grid[:, None]) | forced[:, column]
        best = f1_of(hits + (trials & truth[:, column]), counts + trials, sizes).mean(1).argmax()
        thresholds[column] = grid[best] + (thresholds[column] - grid[best]) * pull / (support[column] + pull)
        kept = (scores[:, column] >= thresholds[column]) | forced[:, column]
        hits, counts = hits + (kept & truth[:, column]), counts + kept
    return thresholds


def choose_concepts(
    scores: np.ndarray, concepts: Sequence[str], thresholds: np.ndarray | float, keep_best: bool = False
) -> list[Prediction]:
    """For each row of `scores`, the concepts that reach their threshold, with the likely ones' probabilities."""
    predictions = []
    for row, chosen in zip(scores, select(scores, thresholds, keep_best), strict=True):
        likely = np.flatnonzero(chosen | (row >= _REPORTED_CONFIDENCE))
        ranked = likely[np.argsort(-row[likely], kind="stable")].tolist()
        kept = [concepts[column] for column in ranked if chosen[column]][:MAX_CONCEPTS]
        predictions.append(Prediction(kept, {concepts[c]: round(float(row[c]), 6) for c in ranked}))
    return predictions
