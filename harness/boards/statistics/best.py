"""The test against a first row that the same scores picked.

Any row could have come first, so p is corrected for every pair of rows. It steps down: a row that is clearly worse no
longer counts against the others.
"""

import numpy as np

from .means import FLIPS, random_signs, rounding_of_sums, standardised

# Two runs that are closer than this share of their distances from the first differ by single precision's rounding.
_INDISTINCT = 1e-4


def tukey_p(gaps: np.ndarray, flips: int = FLIPS) -> np.ndarray:
    """A randomised Tukey test. `gaps` holds the first run's lead over each rival on each image.

    A resample gives each image one sign for all runs, and a rival's p is how often the largest standardised gap between
    any two runs then reaches its own. Each pair has its own spread, so a noisy run does not blur two similar ones.
    """
    nearest_first = np.argsort(standardised(gaps), kind="stable")
    # Each run as its gap to the first, which is therefore all zeros.
    runs = np.concatenate([np.zeros_like(gaps[:1]), gaps[nearest_first]])
    weights = _inverse_distances(runs)
    observed = (runs.sum(axis=1) - rounding_of_sums(runs)) * weights[0]
    single, weights, as_extreme = runs.astype(np.float32), weights.astype(np.float32), np.zeros(len(runs))
    for signs in random_signs(flips, runs.shape[1], len(runs)):
        sums, largest = single @ signs.T, np.zeros(len(signs), np.float32)
        for run in range(1, len(runs)):
            # After this, `largest` is the widest gap among this run and the nearer ones. Farther runs do not count.
            apart = np.abs(sums[:run] - sums[run])
            apart *= weights[run, :run, None]
            np.maximum(largest, apart.max(axis=0), out=largest)
            as_extreme[run] += np.count_nonzero(largest >= observed[run])
    own_p = (as_extreme[1:] + 1) / (flips + 1)
    # Westfall and Young's step-down: no rival gets a smaller p than one that is farther from the first.
    farthest_first = np.maximum.accumulate(own_p[::-1])
    p = np.empty(len(gaps))
    p[nearest_first] = farthest_first[::-1]
    return p


def _inverse_distances(runs: np.ndarray) -> np.ndarray:
    """For each pair of runs, what turns the gap between their sums into standard deviations. 0 for equal runs."""
    products = runs @ runs.T
    squares = products.diagonal()
    sizes = np.sqrt(squares)
    distances = np.sqrt(np.maximum(squares[:, None] + squares - 2 * products, 0))
    distinct = distances > _INDISTINCT * (sizes[:, None] + sizes)
    return np.divide(1, distances, out=np.zeros_like(distances), where=distinct)
