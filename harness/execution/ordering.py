"""Putting scores in order: the one rule behind every rank, and behind every choice of a best setting or step."""

import math
from collections.abc import Mapping, Sequence
from typing import TypeVar

# The same predictions get neural scores that differ in the last digits with the batch, threads and device.
_SAME_SCORE = 1e-7

Candidate = TypeVar("Candidate")


def ranks(scores: Sequence[float | None], higher_is_better: bool = True) -> list[int | None]:
    """Each score's rank, or None for a missing one. Scores that differ only by rounding share a rank: 1, 2, 2, 4."""
    best_first = sorted((score for score in scores if score is not None), reverse=higher_is_better)
    rank_of: dict[float, int] = {}
    leader = math.nan
    for place, score in enumerate(best_first, 1):
        if math.isclose(score, leader, rel_tol=_SAME_SCORE, abs_tol=1e-15):
            rank_of[score] = rank_of[leader]
        else:
            leader, rank_of[score] = score, place
    return [None if score is None else rank_of[score] for score in scores]


def choose(scores: Mapping[Candidate, float | None], higher_is_better: bool = True) -> Candidate | None:
    """The candidate with the best score, and the first of equals. None if none has a score."""
    ranked = zip(scores, ranks(list(scores.values()), higher_is_better), strict=True)
    return next((candidate for candidate, rank in ranked if rank == 1), None)
