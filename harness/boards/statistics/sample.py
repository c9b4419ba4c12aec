"""Runs of one seed each as arrays, and what resampling their images or patients says of them."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...plugins.pooling import pool
from .best import tukey_p
from .corpus import image_shares, percentile_intervals, resampled_scores, swapping_p
from .means import FLIPS, bootstrap_intervals, holm, paired_gaps, randomisation_p, standardised, summed_by_patient

# Tukey's test takes time with the square of the rows.
_MOST_FOR_TUKEY = 250


@dataclass(frozen=True)
class Sample:
    scores: np.ndarray
    """(runs, images), with NaN for an image that is left out. With a pooling, (runs, images, statistics)."""
    pooling: str | None = None
    patients: np.ndarray | None = None
    """A number an image, equal for the images that are resampled together."""

    def __getitem__(self, runs: slice | list[int]) -> "Sample":
        return replace(self, scores=self.scores[runs])

    def totals(self) -> np.ndarray:
        """NaN for a run that leaves out every image."""
        if self.pooling:
            return pool(self.pooling, self.scores.sum(axis=1))
        counts = (~np.isnan(self.scores)).sum(axis=1)
        return np.nansum(self.scores, axis=1) / np.where(counts, counts, np.nan)

    def intervals(self) -> np.ndarray:
        """NaN with under two images or patients."""
        if not self.pooling:
            return bootstrap_intervals(self.scores, self.patients)
        if len(self._statistics) < 2:
            return np.full((len(self.scores), 2), np.nan)
        return percentile_intervals(resampled_scores(self.pooling, self._statistics))

    def gap_interval(self) -> np.ndarray:
        """Of the first of two runs minus the second."""
        if self.pooling:
            return percentile_intervals(np.subtract(*resampled_scores(self.pooling, self._statistics).T))
        return bootstrap_intervals(paired_gaps(*self.scores)[None], self.patients)[0]

    def p_against(self, other: "Sample", flips: int = FLIPS) -> np.ndarray:
        """Of each run against the other sample's in the same place, or against its only one. Uncorrected."""
        if self.pooling:
            return swapping_p(self.pooling, self._statistics, other._statistics, flips)
        return randomisation_p(other.leads_over(self), flips)

    def shares(self) -> tuple[np.ndarray, np.ndarray | None]:
        """Values whose mean is each run's score and varies as it does, and the patients still to be joined."""
        return (image_shares(self.pooling, self._statistics), None) if self.pooling else (self.scores, self.patients)

    def leads_over(self, other: "Sample") -> np.ndarray:
        """The gap on each image or patient. An image that either side leaves out adds nothing."""
        (ours, patients), (theirs, _) = self.shares(), other.shares()
        return summed_by_patient(np.nan_to_num(paired_gaps(ours, theirs)), patients)

    @property
    def suits_tukey(self) -> bool:
        """Otherwise each pair has its own test, with Holm's correction for every pair."""
        left_out = np.isnan(self.scores)
        return 2 < len(self.scores) <= _MOST_FOR_TUKEY and bool((left_out == left_out[0]).all())

    def against_first(self, direction: int, flips: int = FLIPS) -> np.ndarray:
        """Each later run's corrected p. `direction` is -1 where lower is better."""
        if self.suits_tukey:
            return tukey_p(direction * self[:1].leads_over(self[1:]), flips)
        own, steadied = self.each_against_first(direction, flips)
        return np.maximum(own, holm(steadied, every_pair=True))

    def each_against_first(self, direction: int, flips: int = FLIPS) -> tuple[np.ndarray, np.ndarray]:
        """Uncorrected: each p as `compare` gives it, and the same carried on below the smallest that it can give."""
        first, rivals = self[:1], self[1:]
        leads = standardised(direction * first.leads_over(rivals))
        # The first run can lead over all its images, and trail on those that both runs cover.
        p = np.where(leads < 0, 1, rivals.p_against(first, flips))
        # Beyond the reach of the resamples, the normal curve's tail is the heavier one.
        tail = [math.erfc(lead / math.sqrt(2)) for lead in leads]
        return p, np.where(p < 1.5 / (flips + 1), np.minimum(p, tail), p)

    @cached_property
    def _statistics(self) -> np.ndarray:
        """As (images or patients, runs, statistics)."""
        return np.ascontiguousarray(summed_by_patient(self.scores, self.patients).swapaxes(0, 1))
