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
    order = np.argsort(standardised(gaps), kind="stable")
    runs = np.concatenate([np.zeros_like(gaps[:1]), gaps[order]])
    products = runs @ runs.T
    squares = products.diagonal()
    sizes, distances = np.sqrt(squares), np.sqrt(np.maximum(squares[:, None] + squares - 2 * products, 0))
    distinct = distances > _INDISTINCT * (sizes[:, None] + sizes)
    weights = np.divide(1, distances, out=np.zeros_like(distances), where=distinct)
    observed = (runs.sum(axis=1) - rounding_of_sums(runs)) * weights[0]
    single, weights, as_extreme = runs.astype(np.float32), weights.astype(np.float32), np.zeros(len(runs))
    for signs in random_signs(flips, runs.shape[1], len(runs)):
        sums, largest = single @ signs.T, np.zeros(len(signs), np.float32)
        for run in range(1, len(runs)):
            apart = np.abs(sums[:run] - sums[run])
            apart *= weights[run, :run, None]
            np.maximum(largest, apart.max(axis=0), out=largest)
            as_extreme[run] += np.count_nonzero(largest >= observed[run])
    p = np.empty(len(gaps))
    p[order] = np.maximum.accumulate((as_extreme[:0:-1] + 1) / (flips + 1))[::-1]
    return p
