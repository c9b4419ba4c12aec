"""Stored scores as arrays, each given to the procedure that suits it: of single runs, or over seeds."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from pydantic_core import from_json

from ...errors import InputError
from ...plugins.pooling import POOLINGS
from ..model import Patients, Row
from ..seeds import Design
from .means import FLIPS, holm, paired_gaps
from .sample import Sample

if TYPE_CHECKING:
    from .over_seeds import Estimate


class Resampler:
    """Of one metric."""

    def __init__(self, metric: str, patients: Patients | None = None) -> None:
        self._metric, self._stored_patients = metric, patients
        self._read: dict[str, np.ndarray] = {}

    def per_image(self, rows: Sequence[Row]) -> np.ndarray:
        """Each row's score of each image, averaged over its seeds."""
        return np.stack([np.mean([self._values(seed) for seed in row.scored(self._metric)], axis=0) for row in rows])

    def intervals(self, rows: Sequence[Row]) -> np.ndarray:
        """A row's is NaN with under two images."""
        seeds = [row.scored(self._metric) for row in rows]
        intervals = np.full((len(rows), 2), np.nan)
        if single := [index for index, each in enumerate(seeds) if len(each) == 1]:
            intervals[single] = self._sample([seeds[index][0] for index in single]).intervals()
        for index, each in enumerate(seeds):
            if len(each) > 1 and (estimate := self.estimate(Design(each, [], paired=False))):
                # No mean lies beyond the scores of single images, and an F1 above 1 would only puzzle.
                scores = self.per_image(each)
                intervals[index] = np.clip(estimate.interval, np.nanmin(scores), np.nanmax(scores))
        return intervals

    def p_values(self, designs: Sequence[Design], flips: int) -> np.ndarray:
        """Uncorrected."""
        p = np.ones(len(designs))
        if single := [index for index, design in enumerate(designs) if not design.covers_seeds]:
            first, second = [designs[i].first[0] for i in single], [designs[i].second[0] for i in single]
            p[single] = self._sample(second).p_against(self._sample(first), flips)
        for index, design in enumerate(designs):
            if design.covers_seeds and (estimate := self.estimate(design)):
                p[index] = estimate.p
        return p

    def against_best(self, designs: Sequence[Design], flips: int = FLIPS) -> np.ndarray:
        """The first side of each is the best row. Corrected for its having been picked by these scores."""
        best = designs[0].first[0]
        direction = best.direction(self._metric)
        single = [index for index, design in enumerate(designs) if not design.covers_seeds]
        sample = self._sample([best, *(designs[index].second[0] for index in single)])
        if len(single) == len(designs):
            return sample.against_first(direction, flips)
        from .over_seeds import against_first

        least, steadied = np.ones((2, len(designs)))
        if single:
            least[single], steadied[single] = sample.each_against_first(direction, flips)
        for paired in (True, False):
            alike = (index for index, design in enumerate(designs) if design.covers_seeds and design.paired == paired)
            if estimates := {index: estimate for index in alike if (estimate := self.estimate(designs[index]))}:
                least[list(estimates)], steadied[list(estimates)] = against_first(list(estimates.values()), direction)
        return np.maximum(least, holm(steadied, every_pair=True))

    def gap_interval(self, design: Design) -> tuple[float, float] | None:
        estimate = self.estimate(design)
        if estimate is None or design.covers_seeds:
            return estimate.interval if estimate else None
        low, high = self._sample(design.first + design.second).gap_interval().tolist()
        return None if math.isnan(low) else (low, high)

    def estimate(self, design: Design) -> "Estimate | None":
        """Of the first side minus the second, if there is a second."""
        # Here, since a board without seeds should not wait for scipy.
        from .over_seeds import estimate_gap, estimate_mean

        table, patients = self._sample(design.first + design.second).shares()
        first, second = np.split(table, [len(design.first)])
        if design.paired or not design.second:
            return estimate_mean(paired_gaps(first, second) if design.paired else first, patients)
        return estimate_gap(first, second, design.unrepeated, patients)

    def _sample(self, runs: Sequence[Row]) -> Sample:
        """Runs of one signature share their pooling."""
        pooling = runs[0].evaluation.scores[self._metric].pooling
        if not pooling:
            return Sample(self.per_image(runs), None, self._patients)
        if pooling not in POOLINGS:
            raise InputError(f"{self._metric} of the run {runs[0].run.id} is from a later release. Upgrade harness.")
        files = [(row, stored) for row in runs if (stored := row.evaluation.scores[self._metric].statistics)]
        statistics = np.stack([self._array(row, stored.file, stored.sha256) for row, stored in files])
        return Sample(statistics, pooling, self._patients)

    @cached_property
    def _patients(self) -> np.ndarray | None:
        return np.array(self._stored_patients.numbers) if self._stored_patients else None

    def _values(self, row: Row) -> np.ndarray:
        score = row.evaluation.scores[self._metric]
        return self._array(row, score.file, score.sha256)

    def _array(self, row: Row, file: str, sha256: str) -> np.ndarray:
        if sha256 not in self._read:
            lines = row.run.read(file, sha256).strip()
            # Four times as fast as `Run.per_image`, which would be the slowest step of a large board.
            numbers = from_json(b"[%s]" % lines.replace(b"\n", b",").replace(b"nan", b"NaN"))
            self._read[sha256] = np.array(numbers, dtype=float)
        return self._read[sha256]
