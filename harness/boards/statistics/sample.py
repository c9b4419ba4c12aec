"""Runs of one seed each, and what resampling their images or patients says of them."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from itertools import cycle
from typing import Any, Self

import numpy as np

from ...plugins.pooling import RECENTRED, Matrix
from .best import tukey_p
from .corpus import image_shares, percentile_intervals, resampled_scores, swapping_p
from .means import FLIPS, bootstrap_intervals, holm, paired_gaps, randomisation_p, standardised, summed_by_patient

# Tukey's test takes time with the square of the rows.
_MOST_FOR_TUKEY = 250


@dataclass(frozen=True)
class Sample(ABC):
    """Several runs' scores on one metric and the same images: `Means`, or the statistics of a `Corpus` score."""

    runs: Any

    def __getitem__(self, runs: slice) -> Self:
        return replace(self, runs=self.runs[runs])

    @abstractmethod
    def intervals(self) -> np.ndarray:
        """Each run's 95% interval. NaN with under two images or patients."""

    @abstractmethod
    def gap_interval(self) -> np.ndarray:
        """The 95% interval of the first of two runs minus the second."""

    @abstractmethod
    def p_against(self, other: Self, flips: int = FLIPS) -> np.ndarray:
        """Of each run against the other sample's in the same place, or against its only one. Uncorrected."""

    @abstractmethod
    def shares(self) -> tuple[np.ndarray, np.ndarray | None]:
        """Values whose mean is each run's score and varies as it does, and the patients still to be joined."""

    @abstractmethod
    def suits_tukey(self) -> bool:
        """Whether Tukey's test of the shares keeps its level. Otherwise each pair is tested, with Holm's correction."""

    def leads_over(self, other: Self) -> np.ndarray:
        """The gap on each image or patient. An image that either side leaves out adds nothing."""
        (ours, patients), (theirs, _) = self.shares(), other.shares()
        return summed_by_patient(np.nan_to_num(paired_gaps(ours, theirs)), patients)

    def against_first(self, direction: int, flips: int = FLIPS) -> np.ndarray:
        """Each later run's p, corrected for every pair. `direction` is -1 where lower is better."""
        if 2 < len(self.runs) <= _MOST_FOR_TUKEY and self.suits_tukey():
            return tukey_p(direction * self[:1].leads_over(self[1:]), flips)
        own_p, to_correct = self.each_against_first(direction, flips)
        return np.maximum(own_p, holm(to_correct, every_pair=True))

    def each_against_first(self, direction: int, flips: int = FLIPS) -> tuple[np.ndarray, np.ndarray]:
        """Uncorrected: each p as `compare` gives it, and the same carried on below the smallest that it can give."""
        first, rivals = self[:1], self[1:]
        leads = standardised(direction * first.leads_over(rivals))
        # The first run can lead over all its images, and trail on those that both runs cover.
        p = np.where(leads < 0, 1, rivals.p_against(first, flips))
        # Beyond the reach of the resamples, the normal curve's tail is the heavier one.
        is_smallest_possible = p < 1.5 / (flips + 1)
        normal_tail = [math.erfc(lead / math.sqrt(2)) for lead in leads]
        return p, np.where(is_smallest_possible, np.minimum(p, normal_tail), p)


@dataclass(frozen=True)
class Means(Sample):
    """Scores that are means over the images."""

    runs: np.ndarray
    """(runs, images), with NaN for an image that is left out."""
    patients: np.ndarray | None
    """A number an image, equal for the images that are resampled together."""

    def intervals(self) -> np.ndarray:
        return bootstrap_intervals(self.runs, self.patients)

    def gap_interval(self) -> np.ndarray:
        return bootstrap_intervals(paired_gaps(*self.runs)[None], self.patients)[0]

    def p_against(self, other: Self, flips: int = FLIPS) -> np.ndarray:
        return randomisation_p(other.leads_over(self), flips)

    def shares(self) -> tuple[np.ndarray, np.ndarray | None]:
        return self.runs, self.patients

    def suits_tukey(self) -> bool:
        left_out = np.isnan(self.runs)
        return bool((left_out == left_out[0]).all())


@dataclass(frozen=True)
class Corpus(Sample):
    """Scores that are a formula of summed statistics, such as BLEU."""

    runs: list[Matrix]
    """Each as (images, statistics), or with a row a patient where they are known."""
    pooling: str

    def intervals(self) -> np.ndarray:
        if self.runs[0].shape[0] < 2:
            return np.full((len(self.runs), 2), np.nan)
        return percentile_intervals(resampled_scores(self.pooling, self.runs))

    def gap_interval(self) -> np.ndarray:
        first, second = resampled_scores(self.pooling, self.runs).T
        return percentile_intervals(first - second)

    def p_against(self, other: Self, flips: int = FLIPS) -> np.ndarray:
        return swapping_p(self.pooling, list(zip(self.runs, cycle(other.runs))), flips)

    def suits_tukey(self) -> bool:
        # A label with two or three images varies far more than leaving out one image at a time shows.
        return self.pooling not in RECENTRED

    def shares(self) -> tuple[np.ndarray, None]:
        return np.array([image_shares(self.pooling, run) for run in self.runs]), None
