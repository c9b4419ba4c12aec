"""Ranks, intervals and ties of scores that are not stored as runs."""

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from ...data.split import numbered
from ..model import LEVEL, without_rounding_noise
from .sample import Sample

# Only the verdicts of the later groups are shown, and those need fewer resamples than a p.
_FLIPS_FOR_A_VERDICT = 999

Ranked = TypeVar("Ranked")


@dataclass(frozen=True)
class Place:
    value: float | None
    """None if no image counts. Such a row has none of the rest."""
    rank: int | None
    interval: tuple[float, float] | None
    p: float | None
    """Against the first row, corrected for every pair of rows."""
    tie_group: int | None


def tie_groups(ranked: list[Ranked], against_first: Callable[[list[Ranked]], Iterable[float]]) -> dict[Ranked, int]:
    """1 for the best row and those that cannot be told from it, 2 for the same among the rest, and so on."""
    rest, groups = ranked, dict[Ranked, int]()
    while rest:
        groups |= dict.fromkeys(rest, groups.get(rest[0], 0) + 1)
        rest = [row for row, p in zip(rest[1:], against_first(rest), strict=True) if p <= LEVEL] if rest[1:] else []
    return groups


def places(
    scores: np.ndarray,
    *,
    pooling: str | None = None,
    groups: Sequence[Hashable] | None = None,
    higher_is_better: bool = True,
) -> list[Place]:
    """A place for each row of (rows, images) scores, or of (rows, images, statistics) under a pooling.

    NaN leaves an image out. `groups` names each image's patient.
    """
    if not np.size(scores):
        return [Place(None, None, None, None, None)] * len(scores)
    patients = None if groups is None else np.array(numbered(groups))
    sample, direction = Sample(np.asarray(scores, dtype=float), pooling, patients), 1 if higher_is_better else -1
    values = {row: value for row, value in enumerate(sample.totals().tolist()) if not math.isnan(value)}
    levels = without_rounding_noise(values.values())
    merits = {row: direction * levels[value] for row, value in values.items()}
    ranks = {row: 1 + sum(other > merit for other in merits.values()) for row, merit in merits.items()}
    order = sorted(ranks, key=ranks.__getitem__)
    p = dict(zip(order[1:], sample[order].against_first(direction).tolist(), strict=True)) if order[1:] else {}
    ties = tie_groups(
        order, lambda rest: p.values() if rest == order else sample[rest].against_first(direction, _FLIPS_FOR_A_VERDICT)
    )
    return [
        Place(values.get(row), ranks.get(row), None if math.isnan(low) else (low, high), p.get(row), ties.get(row))
        for row, (low, high) in enumerate(sample.intervals().tolist())
    ]
