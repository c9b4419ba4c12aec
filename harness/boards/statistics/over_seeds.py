"""A mean's uncertainty when both the images and the training seeds could have been others.

Tables have a row a seed and a column an image. Three seeds are too few to resample, so this splits the variance of the
mean into the seeds' part and the images' part, and gives each Student's quantile for its own degrees of freedom
(Banerjee's interval). Pooling the two under Satterthwaite's degrees of freedom raises too many false alarms.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtrit

from . import LEVEL, POWER
from .means import holm, paired_gaps, summed_by_patient

_SMALLEST_LOG_P = -12
_BISECTIONS = 32


@dataclass(frozen=True)
class Estimate:
    """A mean, and the parts of its variance."""

    mean: float
    images: int
    """Or patients, where they are known."""
    of_images: float
    of_seeds: float = 0
    of_both: float = 0
    """A run's luck on single images, which each of the other two includes."""
    seed_freedom: float = math.inf

    @property
    def interval(self) -> tuple[float, float]:
        margin = self._margin(LEVEL)
        return self.mean - margin, self.mean + margin

    @property
    def p(self) -> float:
        """The level at which the interval just leaves out zero."""
        low, high = float(_SMALLEST_LOG_P), 0.0
        for _ in range(_BISECTIONS):
            middle = (low + high) / 2
            low, high = (low, middle) if abs(self.mean) > self._margin(10**middle) else (middle, high)
        return 10**high

    @property
    def detectable(self) -> float | None:
        """The smallest true difference that a test at `LEVEL` finds with the probability `POWER`."""

        def multiple(freedom: float) -> float:
            # A spread that is measured on few seeds is more often too small than too large, by about this factor.
            median_bias = (1 - 2 / (9 * freedom)) ** 1.5
            return (stdtrit(freedom, 1 - LEVEL / 2) + stdtrit(freedom, POWER)) / median_bias

        return self._reach(multiple) or None

    def _margin(self, level: float) -> float:
        return self._reach(lambda freedom: -stdtrit(freedom, level / 2))

    def _reach(self, multiple: Callable[[float], float]) -> float:
        for_images = multiple(self.images - 1) ** 2
        whole = multiple(self.seed_freedom) ** 2 * self.of_seeds + for_images * max(self.of_images - self.of_both, 0)
        # Seeds that happen to agree do not make the images more certain.
        return math.sqrt(max(whole, for_images * self.of_images))


def estimate_mean(table: np.ndarray, patients: np.ndarray | None = None) -> Estimate | None:
    """None with under two images or patients. An image that any seed leaves out is left out of all."""
    kept = ~np.isnan(table).any(axis=0)
    if not kept.any():
        return None
    table = _per_patient(table, kept, patients)
    return _estimate(table.mean(axis=0), [(table, 1 / len(table))])


def estimate_gap(
    first: np.ndarray, second: np.ndarray, unrepeated: bool = False, patients: np.ndarray | None = None
) -> Estimate | None:
    """The first minus the second, where their seeds are independent.

    With `unrepeated`, the side that has one row was trained too, and is taken to vary between seeds like the other.
    """
    kept = ~np.isnan(np.concatenate([first, second])).any(axis=0)
    if not kept.any():
        return None
    first, second = _per_patient(first, kept, patients), _per_patient(second, kept, patients)
    of_single_run = 1 if unrepeated else 0
    gaps = paired_gaps(first.mean(axis=0), second.mean(axis=0))
    return _estimate(gaps, [(table, 1 / len(table) + of_single_run) for table in (first, second)])


def leads_of_first(leads: Sequence[Estimate], direction: int) -> tuple[np.ndarray, np.ndarray]:
    """Of a first row's leads over its rivals: the least p that each may get, and a p to correct for every pair.

    That correction reaches so far into the tail that the few degrees of freedom of one pair would hide any gap. So, as
    in Tukey's test, the pairs share what they know of the seeds' variance. A row that varies far more than the others
    would then be called worse too often, which Holm's correction of each pair's own p prevents.
    """
    typical = float(np.median([lead.of_seeds for lead in leads]))
    # All the pairs hold the first row, so each further one adds half as many degrees of freedom.
    sharing = [
        replace(lead, of_seeds=max(lead.of_seeds, typical), seed_freedom=lead.seed_freedom * (len(leads) + 1) / 2)
        for lead in leads
    ]
    own, shared = ([each.p if direction * each.mean > 0 else 1.0 for each in kind] for kind in (leads, sharing))
    return holm(own), np.array(shared)


def _per_patient(table: np.ndarray, kept: np.ndarray, patients: np.ndarray | None) -> np.ndarray:
    """A value a patient, whose mean is that of the kept images, and varies as it does when patients are drawn."""
    table = table[:, kept]
    if patients is None:
        return table
    means = table.mean(axis=1, keepdims=True)
    departures = summed_by_patient(table - means, patients[kept])
    return means + departures * departures.shape[1] / table.shape[1]


def _estimate(per_image: np.ndarray, tables: Sequence[tuple[np.ndarray, float]]) -> Estimate | None:
    """Each table comes with the share of one seed's variance that is left in the mean."""
    images = len(per_image)
    if images < 2:
        return None
    of_seeds = of_both = unsteadiness = 0.0
    for table, share in tables:
        if freedom := len(table) - 1:
            departures = table - table.mean(axis=0)
            variance = share * departures.mean(axis=1).var(ddof=1)
            of_seeds += variance
            of_both += share * departures.var(axis=1, ddof=1).sum() / freedom / images
            unsteadiness += variance**2 / freedom
    welch = of_seeds**2 / unsteadiness if unsteadiness else math.inf
    return Estimate(float(per_image.mean()), images, per_image.var(ddof=1) / images, of_seeds, of_both, welch)
