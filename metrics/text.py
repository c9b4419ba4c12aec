"""The organizers' caption preprocessing."""

import re
import string
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Literal

import harness

Numbers = Literal["token", "words"]

_DIGITS = re.compile(r"\d+")
_PUNCTUATION = re.compile(f"[{re.escape(string.punctuation)}]+")
_MOST_DIGITS_NAMED = 300  # num2words has no name for larger numbers


class TextOptions(harness.Options):
    numbers: Numbers = "token"
    """What a run of digits becomes: the word "number", as the organizers have it, or its name."""


def preprocess(captions: Iterable[str], numbers: Numbers) -> list[str]:
    """Lower-case, replace digits, delete ASCII punctuation. Whitespace stays as it is."""
    replacement = "number" if numbers == "token" else lambda match: _spell(match.group())
    return [_PUNCTUATION.sub("", _DIGITS.sub(replacement, caption.lower())) for caption in captions]


@lru_cache(maxsize=4096)
def _spell(digits: str) -> str:
    from num2words import num2words

    return " ".join(map(_spell, digits)) if len(digits) > _MOST_DIGITS_NAMED else num2words(int(digits))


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
