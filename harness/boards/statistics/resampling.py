"""Stored scores as arrays, each given to the procedure that suits it: of a mean, of a corpus score, or over seeds."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from pydantic_core import from_json

from ..errors import InputError
from ..plugins.pooling import POOLINGS
from .corpus_statistics import image_shares, percentile_intervals, resampled_scores, swapping_p
from .model import Row
from .seeds import Design
from .statistics import bootstrap_intervals, paired_gaps, randomisation_p

if TYPE_CHECKING:
    from .seed_statistics import Estimate


class Resampler:
    """Of one metric."""

    def __init__(self, metric: str) -> None:
        self._metric = metric
        self._read: dict[str, np.ndarray] = {}

    def per_image(self, rows: Sequence[Row]) -> np.ndarray:
        """Each row's score of each image, averaged over its seeds."""
        return np.stack([np.mean([self._values(seed) for seed in row.scored(self._metric)], axis=0) for row in rows])

    def intervals(self, rows: Sequence[Row]) -> np.ndarray:
        """A row's is NaN with under two images."""
        seeds = [row.scored(self._metric) for row in rows]
        intervals = np.full((len(rows), 2), np.nan)
        single = [index for index, each in enumerate(seeds) if len(each) == 1]
        runs = [seeds[index][0] for index in single]
        if pooling := self._pooling(runs):
            if runs[0].run.record.images > 1:
                intervals[single] = percentile_intervals(resampled_scores(pooling, self._statistics(runs)))
        elif runs:
            intervals[single] = bootstrap_intervals(self.per_image(runs))
        for index, each in enumerate(seeds):
            if len(each) > 1 and (estimate := self.estimate(Design(each, [], paired=False))):
                # No mean lies beyond the scores of single images, and an F1 above 1 would only puzzle.
                scores = self.per_image(each)
                intervals[index] = np.clip(estimate.interval, np.nanmin(scores), np.nanmax(scores))
        return intervals

    def p_values(self, designs: Sequence[Design], flips: int) -> np.ndarray:
        p = np.ones(len(designs))
        single = [index for index, design in enumerate(designs) if not design.covers_seeds]
        first, second = [designs[i].first[0] for i in single], [designs[i].second[0] for i in single]
        if pooling := self._pooling(first + second):
            p[single] = swapping_p(pooling, self._statistics(first), self._statistics(second), flips)
        elif single:
            p[single] = randomisation_p(paired_gaps(self.per_image(first), self.per_image(second)), flips)
        for index, design in enumerate(designs):
            if design.covers_seeds and (estimate := self.estimate(design)):
                p[index] = estimate.p
        return p

    def gap_interval(self, design: Design) -> tuple[float, float] | None:
        runs, estimate = design.first + design.second, self.estimate(design)
        if estimate is None or design.covers_seeds:
            return estimate.interval if estimate else None
        if pooling := self._pooling(runs):
            first, second = resampled_scores(pooling, self._statistics(runs)).T
            low, high = percentile_intervals(first - second).tolist()
        else:
            low, high = bootstrap_intervals(paired_gaps(*self.per_image(runs))[None])[0].tolist()
        return low, high

    def estimate(self, design: Design) -> "Estimate | None":
        """Of the first side minus the second, if there is a second."""
        # Here, since a board without seeds should not wait for scipy.
        from .seed_statistics import estimate_gap, estimate_mean

        runs = design.first + design.second
        pooling = self._pooling(runs)
        table = image_shares(pooling, self._statistics(runs)) if pooling else self.per_image(runs)
        first, second = np.split(table, [len(design.first)])
        if design.paired or not design.second:
            return estimate_mean(paired_gaps(first, second) if design.paired else first)
        return estimate_gap(first, second, design.unrepeated)

    def _pooling(self, runs: Sequence[Row]) -> str | None:
        """Runs of one signature share it."""
        pooling = runs[0].evaluation.scores[self._metric].pooling if runs else None
        if pooling and pooling not in POOLINGS:
            raise InputError(f"{self._metric} of the run {runs[0].run.id} is from a later release. Upgrade harness.")
        return pooling

    def _values(self, row: Row) -> np.ndarray:
        score = row.evaluation.scores[self._metric]
        return self._array(row, score.file, score.sha256)

    def _statistics(self, runs: Sequence[Row]) -> np.ndarray:
        files = [(row, stored) for row in runs if (stored := row.evaluation.scores[self._metric].statistics)]
        return np.stack([self._array(row, stored.file, stored.sha256) for row, stored in files], axis=1)

    def _array(self, row: Row, file: str, sha256: str) -> np.ndarray:
        if sha256 not in self._read:
            lines = row.run.read(file, sha256).strip()
            # Four times as fast as `Run.per_image`, which would be the slowest step of a large board.
            numbers = from_json(b"[%s]" % lines.replace(b"\n", b",").replace(b"nan", b"NaN"))
            self._read[sha256] = np.array(numbers, dtype=float)
        return self._read[sha256]
