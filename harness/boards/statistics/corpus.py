"""Intervals and tests of a corpus score, which is a formula of statistics that are summed over the images.

`statistics` has the shape (images, runs, statistics). The resamples are those that means get.
"""

import numpy as np

from ...plugins.pooling import pool
from .means import BOUNDS, FLIPS, bootstrap_draws, random_signs

_TIE = 1e-9


def resampled_scores(pooling: str, statistics: np.ndarray) -> np.ndarray:
    """Each run's score on each bootstrap sample of the images, as (resamples, runs)."""
    blocks = bootstrap_draws(len(statistics), statistics[0].size)
    return np.concatenate([pool(pooling, np.tensordot(draws, statistics, 1)) for draws in blocks])


def percentile_intervals(resampled: np.ndarray) -> np.ndarray:
    return np.quantile(resampled, BOUNDS, axis=0).T


def swapping_p(pooling: str, first: np.ndarray, second: np.ndarray, flips: int = FLIPS) -> np.ndarray:
    """For each pair of runs, the two-sided p of their gap when each image's statistics are swapped at random."""
    middle, halves = (first + second).sum(axis=0) / 2, (first - second) / 2

    def gap(signs: np.ndarray) -> np.ndarray:
        half = np.tensordot(signs, halves, 1)
        return np.abs(pool(pooling, middle + half) - pool(pooling, middle - half))

    observed = gap(np.ones((1, len(first)))) - _TIE * np.abs(pool(pooling, middle))
    blocks = random_signs(flips, len(first), first[0].size)
    return (np.sum([(gap(signs) >= observed).sum(axis=0) for signs in blocks], axis=0) + 1) / (flips + 1)


def image_shares(pooling: str, statistics: np.ndarray) -> np.ndarray:
    """The jackknife's pseudo-values, as (runs, images): their mean is the score, and varies as the score does."""
    totals = statistics.sum(axis=0)
    without_each = pool(pooling, totals - statistics)
    return (pool(pooling, totals) + (len(statistics) - 1) * (without_each.mean(axis=0) - without_each)).T
