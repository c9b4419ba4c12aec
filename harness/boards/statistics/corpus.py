"""Intervals and tests of a corpus score, which is a formula of statistics that are summed over the images.

Each run is a matrix of (images, statistics), dense or sparse. The resamples are those that means get.
"""

from collections.abc import Sequence

import numpy as np

from ...plugins.pooling import RECENTRED, Matrix, pool, without_each
from .means import BOUNDS, FLIPS, bootstrap_draws, random_signs, summed_by_patient

_TIE = 1e-9


def by_patient(run: Matrix, patients: np.ndarray | None) -> Matrix:
    """With a row a patient in place of a row an image."""
    if patients is None or isinstance(run, np.ndarray):
        return summed_by_patient(run.T, patients).T
    from scipy.sparse import csr_array

    rows = np.unique(patients, return_inverse=True)[1]
    return csr_array((np.ones(len(rows)), (rows, np.arange(len(rows))))) @ run


def resampled_scores(pooling: str, runs: Sequence[Matrix]) -> np.ndarray:
    """Each run's score on each bootstrap sample of the images, as (resamples, runs)."""
    joined = _side_by_side(runs)
    blocks = bootstrap_draws(*joined.shape)
    scores = np.concatenate([pool(pooling, _weighted_sums(draws, joined, len(runs))) for draws in blocks])
    if pooling in RECENTRED:
        scores += pool(pooling, _sums(runs)) - scores.mean(axis=0)
    return scores


def percentile_intervals(resampled: np.ndarray) -> np.ndarray:
    return np.quantile(resampled, BOUNDS, axis=0).T


def swapping_p(pooling: str, pairs: Sequence[tuple[Matrix, Matrix]], flips: int = FLIPS) -> np.ndarray:
    """For each pair of runs, the two-sided p of their gap when each image's statistics are swapped at random."""
    middle = _sums([(one + other) / 2 for one, other in pairs])
    halves = _side_by_side([(one - other) / 2 for one, other in pairs])

    def gap(signs: np.ndarray) -> np.ndarray:
        half = _weighted_sums(signs, halves, len(pairs))
        return np.abs(pool(pooling, middle + half) - pool(pooling, middle - half))

    observed = gap(np.ones((1, halves.shape[0]))) - _TIE * np.abs(pool(pooling, middle))
    as_extreme = sum((gap(signs) >= observed).sum(axis=0) for signs in random_signs(flips, *halves.shape))
    return (np.asarray(as_extreme) + 1) / (flips + 1)


def image_shares(pooling: str, run: Matrix) -> np.ndarray:
    """The jackknife's pseudo-values, one an image: their mean is the score, and varies as the score does."""
    of_others = without_each(pooling, run)
    return pool(pooling, run.sum(axis=0)) + (len(of_others) - 1) * (of_others.mean() - of_others)


def _sums(runs: Sequence[Matrix]) -> np.ndarray:
    return np.array([run.sum(axis=0) for run in runs])


def _side_by_side(runs: Sequence[Matrix]) -> Matrix:
    """So that one product resamples them all."""
    if isinstance(runs[0], np.ndarray):
        return np.hstack(runs)
    from scipy.sparse import hstack

    return hstack(runs, format="csr")


def _weighted_sums(weights: np.ndarray, joined: Matrix, runs: int) -> np.ndarray:
    """As (resamples, runs, statistics)."""
    return (weights @ joined).reshape(len(weights), runs, -1)
