"""ROUGE-1 between many captions at once, for the systems that choose a caption by it."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from harness import toolkit


class Bags:
    """Captions as rows of a 0/1 matrix with a column for each word's first, second, … use.

    The product of two rows is then the clipped word overlap that ROUGE-1 counts.
    """

    def __init__(self) -> None:
        self._columns: dict[tuple[str, int], int] = {}

    def rows(self, captions: Sequence[str]) -> sparse.csr_array:
        columns, ends = [], [0]
        for caption in toolkit.preprocess(captions):
            words = re.findall("[a-z0-9]+", caption)
            for word, count in Counter(words).items():
                columns += [self._columns.setdefault((word, use), len(self._columns)) for use in range(count)]
            ends.append(len(columns))
        return sparse.csr_array((np.ones(len(columns), np.float32), columns, ends), (len(captions), len(self._columns)))


def _widened(first: sparse.csr_array, second: sparse.csr_array) -> list[sparse.csr_array]:
    width = max(first.shape[1], second.shape[1])
    return [sparse.csr_array((m.data, m.indices, m.indptr), (m.shape[0], width)) for m in (first, second)]


def stacked(first: sparse.csr_array, second: sparse.csr_array) -> sparse.csr_array:
    """The rows of both, of which one may know fewer words."""
    return sparse.vstack(_widened(first, second), format="csr")


def rouge_table(first: sparse.csr_array, second: sparse.csr_array) -> np.ndarray:
    """The F-measure of every row of `first` against every row of `second`."""
    first, second = _widened(first, second)
    lengths = np.diff(first.indptr)[:, None] + np.diff(second.indptr)
    return 2 * (first @ second.T).toarray() / np.maximum(lengths, 1)


def mean_rouge(candidates: Sequence[str], references: Sequence[str]) -> float:
    """The mean ROUGE-1 of each candidate against its reference."""
    bags = Bags()
    first, second = _widened(bags.rows(candidates), bags.rows(references))
    lengths = np.diff(first.indptr) + np.diff(second.indptr)
    return float((2 * (first * second).sum(1) / np.maximum(lengths, 1)).mean())
