"""Bootstrap intervals and paired randomisation tests over per-image scores.

Arrays have a row a run and a column an image; NaN leaves an image out. All rows share one seeded set of resamples, so
the work is a matrix product, and a row's result does not depend on the other rows.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from . import LEVEL

SEED = 0
BOOTSTRAPS = 2_000
FLIPS = 9_999
BOUNDS = (LEVEL / 2, 1 - LEVEL / 2)
_BLOCK_CELLS = 4_000_000
# Above single precision's rounding error, so that a resample that ties with the observed sum counts as a tie.
_TIE = 2e-6
_SAME_SCORE = 1e-6


def paired_gaps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Each image's difference, and 0 where it is only rounding."""
    gaps, sizes = first - second, np.abs(first)
    # A score near zero is rounded like the metric's others; an outlier must not widen the tolerance for all.
    floor = np.minimum(np.fmax.reduce(sizes, axis=-1, keepdims=True), 1)
    gaps[np.abs(gaps) <= _SAME_SCORE * np.maximum(sizes, floor)] = 0
    return gaps


def flips_for(comparisons: int) -> int:
    """Enough that the smallest possible p is at most a fifth of the strictest corrected level."""
    return max(FLIPS, round(5 * comparisons / LEVEL) - 1)


def summed_by_patient(values: np.ndarray, patients: np.ndarray | None) -> np.ndarray:
    """With a column a patient in place of a column an image."""
    if patients is None:
        return values
    order = np.argsort(patients, kind="stable")
    return np.add.reduceat(values[:, order], np.unique(patients[order], return_index=True)[1], axis=1)


def standardised(differences: np.ndarray) -> np.ndarray:
    """Each row's sum, in standard deviations of that sum under random signs."""
    sizes = np.linalg.norm(differences, axis=1)
    return np.divide(differences.sum(axis=1), sizes, out=np.zeros(len(sizes)), where=sizes > 0)


def rounding_of_sums(differences: np.ndarray) -> np.ndarray:
    """How far each row's sum may be off in single precision."""
    return _TIE * np.abs(differences).sum(axis=1)


def bootstrap_intervals(values: np.ndarray, patients: np.ndarray | None = None) -> np.ndarray:
    """The 95% percentile interval of each row's mean, as (low, high). NaN with under two images or patients."""
    present = ~np.isnan(values)
    means = np.nansum(values, axis=1) / np.maximum(present.sum(axis=1), 1)
    # Centred, so that single precision spends its digits on the spread.
    centred = summed_by_patient(np.where(present, values - means[:, None], 0), patients).astype(np.float32)
    counts = summed_by_patient(present.astype(np.float32), patients)
    uneven = (counts != 1).any(axis=1)
    weights, units = counts[uneven], counts.shape[1]
    shifts, done = np.full((BOOTSTRAPS, len(values)), np.nan), 0
    for draws in bootstrap_draws(units, len(values)):
        drawn = np.full((len(draws), len(values)), float(units))
        drawn[:, uneven] = draws @ weights.T
        np.divide(draws @ centred.T, drawn, out=shifts[done : done + len(draws)], where=drawn > 0)
        done += len(draws)
    intervals = np.full((len(values), 2), np.nan)
    for row in np.flatnonzero(np.count_nonzero(counts, axis=1) > 1):
        intervals[row] = means[row] + np.nanquantile(shifts[:, row], BOUNDS)
    return intervals


def randomisation_p(differences: np.ndarray, flips: int = FLIPS) -> np.ndarray:
    """For each row, the two-sided p of its sum when each image's difference is given a random sign."""
    differences = np.nan_to_num(differences)
    observed = np.abs(differences.sum(axis=1)) - rounding_of_sums(differences)
    single = differences.astype(np.float32)
    as_extreme = np.zeros(len(differences))
    for signs in random_signs(flips, differences.shape[1], len(differences)):
        as_extreme += (np.abs(signs @ single.T) >= observed).sum(axis=0)
    return (as_extreme + 1) / (flips + 1)


def holm(p: Sequence[float] | np.ndarray, every_pair: bool = False) -> np.ndarray:
    """Holm's step-down adjustment of a family of p-values.

    With `every_pair` they are of rivals against a first row, and each step counts all pairs of the rows still left.
    """
    smallest_first, rivals_left = np.argsort(p, kind="stable"), np.arange(len(p), 0, -1)
    tests_left = rivals_left * (rivals_left + 1) / 2 if every_pair else rivals_left
    scaled = np.asarray(p)[smallest_first] * tests_left
    adjusted = np.empty(len(p))
    adjusted[smallest_first] = np.maximum.accumulate(scaled)
    return np.minimum(adjusted, 1)


def bootstrap_draws(images: int, width: int) -> Iterator[np.ndarray]:
    """How often each resample draws each image, in blocks whose product with `width` columns stays small."""
    random = np.random.default_rng(SEED)
    for size in _blocks(BOOTSTRAPS, max(images, width)):
        draws = np.empty((size, images), np.float32)
        for resample in draws:
            resample[:] = np.bincount(random.integers(images, size=images), minlength=images)
        yield draws


def random_signs(flips: int, images: int, width: int) -> Iterator[np.ndarray]:
    """Each resample's sign for each image, in such blocks too."""
    signs_of_byte = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1).astype(np.float32) * 2 - 1
    random = np.random.default_rng(SEED)
    # Bytes are drawn four at a time, so the size of a draw must not depend on `width`, or the signs would.
    for size in _blocks(flips, images):
        packed = random.integers(256, size=(size, math.ceil(images / 8)), dtype=np.uint8)
        signs = signs_of_byte.take(packed, axis=0).reshape(size, -1)[:, :images]
        yield from np.array_split(signs, math.ceil(size * width / _BLOCK_CELLS))


def _blocks(resamples: int, width: int) -> Iterator[int]:
    size = max(1, _BLOCK_CELLS // width)
    for start in range(0, resamples, size):
        yield min(size, resamples - start)
