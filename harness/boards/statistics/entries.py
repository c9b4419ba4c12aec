"""What is ranked and compared: a system's scores on one metric, and how the seeds of two systems meet in a test."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, stdev
from typing import NamedTuple

import numpy as np

from ...data.split import numbered
from ...plugins.metric import Scores
from ...plugins.pooling import Matrix, pool, statistics_matrix
from .corpus import by_patient
from .sample import Corpus, Means, Sample

PatientIds = Sequence[Hashable] | np.ndarray | None
"""Each image's patient, where they are known. The images of one patient are resampled together."""


class Origin(NamedTuple):
    """Where one seed's scores come from."""

    repeat: int = 0
    models: frozenset[str] = frozenset()
    """The keys of the trained models behind it. Empty for a system in which no training depends on a seed."""


@dataclass(frozen=True, eq=False)
class Entry:
    """One system's scores on one metric. All the entries of a ranking are on the same images, in the same order."""

    seeds: Sequence[Scores]
    origins: Sequence[Origin] = ()
    """One for each seed. Without them, no two entries are taken to share a model."""

    def origin(self, seed: int) -> Origin:
        return self.origins[seed] if self.origins else Origin(seed)

    @cached_property
    def totals(self) -> list[float]:
        """The score of each seed that has one."""
        return [total for scores in self.seeds if (total := _total(scores)) is not None]

    @property
    def value(self) -> float | None:
        return fmean(self.totals) if self.totals else None

    @property
    def spread(self) -> float | None:
        """The standard deviation between seeds."""
        return stdev(self.totals) if len(self.totals) > 1 else None

    @property
    def coverage(self) -> float:
        """The share of the images that count toward the value."""
        return float(np.mean([~np.isnan(scores.per_image) for scores in self.seeds]))

    @property
    def per_image(self) -> np.ndarray:
        """Averaged over the seeds."""
        return np.mean([scores.per_image for scores in self.seeds], axis=0)

    @property
    def is_mean(self) -> bool:
        return all(scores.total is None for scores in self.seeds)

    @property
    def resamplable(self) -> bool:
        """False without a value, and for a total that is neither a mean nor a formula of per-image statistics."""
        return self.value is not None and (self.is_mean or all(scores.pooling for scores in self.seeds))

    def only(self, seeds: Sequence[int]) -> "Entry":
        return Entry([self.seeds[seed] for seed in seeds], [self.origin(seed) for seed in seeds])

    def on(self, images: Sequence[int] | np.ndarray) -> "Entry":
        """On the images at these positions. A total that cannot be computed again has no value there."""
        positions = np.asarray(images, dtype=int)
        return Entry([_on_images(scores, positions) for scores in self.seeds], self.origins)


def _total(scores: Scores) -> float | None:
    if scores.total is not None:
        return scores.total
    return None if np.isnan(scores.per_image).all() else float(np.nanmean(scores.per_image))


def _on_images(scores: Scores, positions: np.ndarray) -> Scores:
    per_image = np.asarray(scores.per_image, dtype=float)[positions]
    if scores.pooling and len(positions):
        statistics = _matrix(scores)[positions]
        return as_scores(per_image, float(pool(scores.pooling, statistics.sum(axis=0))), statistics, scores.pooling)
    return as_scores(per_image if scores.total is None else np.full(len(positions), np.nan))


def as_scores(
    per_image: np.ndarray, total: float | None = None, statistics: Matrix | None = None, pooling: str | None = None
) -> Scores:
    """`Scores` that keep their arrays, since lists would take four times the memory."""
    return Scores(per_image, total, statistics=statistics, pooling=pooling)  # type: ignore[arg-type]


def patient_numbers(patients: PatientIds) -> np.ndarray | None:
    if patients is None:
        return None
    return np.array(patients if all(isinstance(each, int | np.integer) for each in patients) else numbered(patients))


def sample_of(runs: Sequence[Scores], patients: np.ndarray | None) -> Sample:
    """Single runs, ready to be resampled. Scores of one signature share their pooling."""
    if pooling := runs[0].pooling:
        return Corpus([by_patient(_matrix(run), patients) for run in runs], pooling)
    return Means(np.array([run.per_image for run in runs], dtype=float), patients)


def _matrix(scores: Scores) -> Matrix:
    """A metric gives lists, and `as_scores` a matrix."""
    return statistics_matrix(scores.statistics) if isinstance(scores.statistics, list | tuple) else scores.statistics


@dataclass(frozen=True)
class Pair:
    """Two entries, each with only the seeds that their test uses."""

    first: Entry
    second: Entry
    paired_seeds: bool
    """Whether the two stand on the same trained model, seed by seed."""

    @classmethod
    def of(cls, first: Entry, second: Entry) -> "Pair":
        """Where they share their models, a seed that only one of them has is left out."""
        by_repeat = {second.origin(seed).repeat: seed for seed in range(len(second.seeds))}
        ours = [seed for seed in range(len(first.seeds)) if first.origin(seed).repeat in by_repeat]
        theirs = [by_repeat[first.origin(seed).repeat] for seed in ours]
        shared = [
            first.origin(one).models & second.origin(other).models for one, other in zip(ours, theirs, strict=True)
        ]
        if len(shared) > 1 and all(shared):
            return cls(first.only(ours), second.only(theirs), paired_seeds=True)
        return cls(first, second, paired_seeds=False)

    @property
    def covers_seeds(self) -> bool:
        return len(self.first.seeds) > 1 or len(self.second.seeds) > 1

    @property
    def unrepeated(self) -> bool:
        """Whether one side has several seeds, and the other was trained only once."""
        sides = self.first, self.second
        return self.covers_seeds and any(len(side.seeds) == 1 and side.origin(0).models for side in sides)

    @property
    def seed_untested(self) -> bool:
        """Whether the luck of a training seed could make or hide their gap, unknown to the test."""
        return not self.covers_seeds and self.first.origin(0).models != self.second.origin(0).models
