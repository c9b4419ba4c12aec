"""What the metrics of captions share."""

from collections.abc import Iterable, Sequence
from typing import Literal

import harness


class TextOptions(harness.Options):
    numbers: Literal["token", "words"] = "token"
    """What a run of digits becomes: the word "number", as the organizers have it, or its name."""


def reward_both_empty(values: Iterable[float], candidates: Sequence[str], references: Sequence[str]) -> list[float]:
    """Two empty captions score 1. The organizers test the raw text, so "." against "." does not count."""
    return [
        value if candidate or reference else 1.0
        for value, candidate, reference in zip(values, candidates, references, strict=True)
    ]


def emptiness_notes(candidates: Iterable[str]) -> list[str]:
    """For preprocessed captions of a whole split."""
    empty = sum(not candidate.strip() for candidate in candidates)
    return [f"{empty} of the captions are empty after preprocessing."] if empty else []
