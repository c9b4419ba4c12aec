"""`compare`: the paired test of two entries."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from . import LEVEL
from .entries import Entry, Pair, PatientIds, patient_numbers, sample_of
from .means import FLIPS, paired_gaps

if TYPE_CHECKING:
    from .over_seeds import Estimate


@dataclass(frozen=True)
class Difference:
    """The first entry minus the second."""

    difference: float
    direction: int
    """-1 where lower is better, and otherwise 1."""
    seeds: tuple[int, int]
    """How many of each side the test used."""
    paired_seeds: bool
    unrepeated: bool
    per_image: np.ndarray | None = None
    """None where there is no test, and then none of the fields below is set."""
    p: float | None = None
    interval: tuple[float, float] | None = None
    wins: int | None = None
    """The images on which the first is better."""
    ties: int | None = None
    losses: int | None = None
    detectable: float | None = None
    """The smallest true gap that the test would find with the probability `POWER`."""
    seed_untested: bool = False

    @property
    def images(self) -> int:
        """How many the metric covers on both sides."""
        return (self.wins or 0) + (self.ties or 0) + (self.losses or 0)

    @property
    def covers_seeds(self) -> bool:
        return max(self.seeds) > 1

    @property
    def winner(self) -> int | None:
        """0 or 1 for the side that is significantly better."""
        if self.p is None or self.p > LEVEL:
            return None
        return 1 if self.direction * self.difference < 0 else 0

    def summary(self) -> dict[str, Any]:
        """As `harness compare --json` prints it."""
        return {
            "difference": self.difference,
            "p": self.p,
            "interval": list(self.interval) if self.interval else None,
            "wins": self.wins,
            "ties": self.ties,
            "losses": self.losses,
            "detectable": self.detectable,
            "seed_untested": self.seed_untested,
            "seeds": list(self.seeds),
            "paired_seeds": self.paired_seeds,
        }


def compare(first: Entry, second: Entry, *, higher_is_better: bool = True, patients: PatientIds = None) -> Difference:
    """Test the gap between two entries on the images that both cover. Its p is not corrected for other tests."""
    pair, numbers, direction = Pair.of(first, second), patient_numbers(patients), 1 if higher_is_better else -1
    of_totals = Difference(
        (pair.first.value or 0) - (pair.second.value or 0),
        direction,
        (len(pair.first.seeds), len(pair.second.seeds)),
        pair.paired_seeds,
        pair.unrepeated,
    )
    if not (first.resamplable and second.resamplable):
        return of_totals
    gaps = paired_gaps(pair.first.per_image, pair.second.per_image)
    shared = gaps[~np.isnan(gaps)]
    if not len(shared):
        return of_totals
    estimate = estimate_of(pair, numbers)
    return replace(
        of_totals,
        difference=float(shared.mean()) if first.is_mean else of_totals.difference,
        per_image=gaps,
        p=float(p_values([pair], numbers)[0]),
        interval=_interval(pair, estimate, numbers) if estimate else None,
        wins=int((direction * shared > 0).sum()),
        ties=int((shared == 0).sum()),
        losses=int((direction * shared < 0).sum()),
        detectable=estimate.detectable if estimate else None,
        seed_untested=pair.seed_untested,
    )


def p_values(pairs: Sequence[Pair], patients: np.ndarray | None, flips: int = FLIPS) -> np.ndarray:
    """The p that `compare` gives each pair. The pairs of single runs share one set of resamples, for speed."""
    p = np.ones(len(pairs))
    if single := [index for index, pair in enumerate(pairs) if not pair.covers_seeds]:
        firsts = sample_of([pairs[index].first.seeds[0] for index in single], patients)
        seconds = sample_of([pairs[index].second.seeds[0] for index in single], patients)
        p[single] = seconds.p_against(firsts, flips)
    for index, pair in enumerate(pairs):
        if pair.covers_seeds and (estimate := estimate_of(pair, patients)):
            p[index] = estimate.p
    return p


def estimate_of(pair: Pair, patients: np.ndarray | None) -> "Estimate | None":
    """The gap with the parts of its variance. None with under two images or patients."""
    # Imported here, since a board without seeds should not wait for scipy.
    from .over_seeds import estimate_gap, estimate_mean

    table, to_join = sample_of([*pair.first.seeds, *pair.second.seeds], patients).shares()
    first, second = np.split(table, [len(pair.first.seeds)])
    if pair.paired_seeds:
        return estimate_mean(paired_gaps(first, second), to_join)
    return estimate_gap(first, second, pair.unrepeated, to_join)


def _interval(pair: Pair, estimate: "Estimate", patients: np.ndarray | None) -> tuple[float, float] | None:
    if pair.covers_seeds:
        return estimate.interval
    low, high = sample_of([*pair.first.seeds, *pair.second.seeds], patients).gap_interval().tolist()
    return None if math.isnan(low) else (low, high)
