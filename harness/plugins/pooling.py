"""Corpus scores as functions of summed statistics, so that a board can resample them without loading the metric."""

from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

Statistics = Sequence[Sequence[float]] | Sequence[Mapping[str, float]]
"""A row an image: a list of numbers or, where most are zero, the others by their column's number."""
Matrix = Any
"""An array of (images, statistics): numpy's, or scipy's `csr_array`."""
_BLOCK_CELLS = 2_000_000

# METEOR 1.5's English parameters: the weight of recall, and the power and size of the penalty for fragmentation.
_ALPHA, _BETA, _GAMMA = 0.85, 0.2, 0.6


def pool(pooling: str, sums: np.ndarray) -> np.ndarray:
    """The score of statistics that were summed over images. They lie along the last axis, which the result lacks."""
    return POOLINGS[pooling](np.moveaxis(np.asarray(sums, dtype=float), -1, 0))


def statistics_matrix(rows: Statistics) -> Matrix:
    """The rows as one matrix, which is sparse if they are."""
    sparse_rows = [row for row in rows if isinstance(row, Mapping)]
    if not sparse_rows:
        return np.array(rows, dtype=float)
    from scipy.sparse import csr_array

    columns = np.fromiter(map(int, chain.from_iterable(sparse_rows)), dtype=np.int64)
    values = np.fromiter(chain.from_iterable(row.values() for row in sparse_rows), dtype=float)
    row_starts = np.cumsum([0, *map(len, sparse_rows)])
    return csr_array((values, columns, row_starts), shape=(len(rows), columns.max(initial=1) + 1))


def without_each(pooling: str, statistics: Matrix) -> np.ndarray:
    """For each image, the score of all the others."""
    totals = statistics.sum(axis=0)
    size = max(1, _BLOCK_CELLS // statistics.shape[1])
    blocks = (statistics[start : start + size] for start in range(0, statistics.shape[0], size))
    return np.concatenate([pool(pooling, totals - block) for block in blocks])


def _divide(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return np.divide(above, below, out=np.zeros(np.shape(above)), where=below != 0)


def _ratio(columns: np.ndarray) -> np.ndarray:
    """A numerator and a denominator."""
    above, below = columns
    return _divide(above, below)


def _macro(columns: np.ndarray) -> np.ndarray:
    """A numerator and a denominator for each label in turn. The denominators are times the number of labels."""
    return _divide(columns[0::2], columns[1::2]).sum(axis=0)


def _bleu(columns: np.ndarray) -> np.ndarray:
    """The reference's length, the candidate's n-grams of each order, and its matched n-grams of each order."""
    reference_length, (ngrams, matched) = columns[0], np.split(columns[1:], 2)
    # The COCO toolkit's guards against dividing by zero, kept so that the last digits agree.
    precision = np.prod((matched + 1e-15) / (ngrams + 1e-9), axis=0) ** (1 / len(ngrams))
    return precision * np.exp(np.minimum(1 - (reference_length + 1e-9) / (ngrams[0] + 1e-15), 0))


def _meteor(columns: np.ndarray) -> np.ndarray:
    """The weighted matches and length of the candidate, those of the reference, the chunks, and the matched words."""
    ours, our_length, theirs, their_length, chunks, matched = columns
    precision, recall = _divide(ours, our_length), _divide(theirs, their_length)
    mean = _divide(precision * recall, _ALPHA * precision + (1 - _ALPHA) * recall)
    return mean * (1 - _GAMMA * np.maximum(_divide(chunks, matched), 0) ** _BETA)


# Stored scores name these, so a formula never changes under its name.
POOLINGS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "bleu": _bleu,
    "macro": _macro,
    "meteor": _meteor,
    "ratio": _ratio,
}
RECENTRED = frozenset({"macro"})
"""The poolings that resampling biases: a rare label is missing from many resamples, and then counts as 0."""
