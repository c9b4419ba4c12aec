"""What can guide a search: any function of a caption's words, targets for its words, or phrases to say."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import isfinite
from typing import TYPE_CHECKING

from .words import words_of

if TYPE_CHECKING:
    import numpy as np

WordPenalty = Callable[[int, Sequence[str]], float]
"""From an image's position in the batch and a candidate's words so far to its penalty. Lower is better."""


@dataclass(frozen=True)
class Target:
    """One image's penalty: weight × Σ (MCS − wanted)² over the (tag, wanted) terms.

    A tag's MCS is its largest similarity with a word of the caption, or 0 while the caption has no known word.
    """

    terms: Sequence[tuple[int, float]] = ()
    weight: float = 0.0


@dataclass(frozen=True)
class TargetPenalty:
    """The penalty of DMMCS and its relatives, for a batch of images. Tags are numbers of your choosing."""

    key: str
    """Equal for the penalties that have the same `words` and `similarities`, which then share a table."""
    words: Mapping[str, int]
    """Each known word's position."""
    similarities: Callable[[int], "np.ndarray"]
    """From a tag to its similarity with each known word."""
    targets: Sequence[Target]
    stats: Sequence[Mapping[str, float]] = ()
    """Numbers to report with each image's caption."""


Penalty = WordPenalty | TargetPenalty


@dataclass(frozen=True)
class Wanted:
    """Something that a caption should say once, in any of its `wordings`, such as ("CT", "computed tomography").

    A wording is proposed as it is written here, and recognised in any case and with any punctuation.
    """

    wordings: Sequence[str]
    weight: float = 1.0

    def __post_init__(self) -> None:
        if isinstance(self.wordings, str) or not self.wordings or not all(self._phrases):
            raise ValueError(f"wordings must be a list of texts that each hold a word, not {self.wordings!r}")
        if not isfinite(self.weight) or self.weight < 0:
            raise ValueError(f"a weight must be 0 or more, not {self.weight}")

    @cached_property
    def _phrases(self) -> list[tuple[str, ...]]:
        return list(dict.fromkeys(tuple(words_of(wording)) for wording in self.wordings))

    def mentions(self, words: Sequence[str]) -> int:
        """How often these words, as `words_of` gives them, say it.

        Another wording that follows within a word, as in "computed tomography scan (CT)", is the same mention.
        """
        words = tuple(words)
        found = sorted(
            (start, phrase)
            for phrase in self._phrases
            if phrase[0] in words
            for start in range(len(words))
            if words[start : start + len(phrase)] == phrase
        )
        count, end, used = 0, -2, set[tuple[str, ...]]()
        for start, phrase in found:
            if start > end + 1 or phrase in used:
                count, used = count + 1, set()
            used.add(phrase)
            end = max(end, start + len(phrase))
        return count


def share_said(wanted: Sequence[Wanted], caption: str) -> float:
    """The share of the wanted phrases that the caption has, in any wording."""
    words = words_of(caption)
    return sum(each.mentions(words) > 0 for each in wanted) / len(wanted)


@dataclass(frozen=True, eq=False)
class PhrasePenalty:
    """What each caption of a batch should say. The search proposes it."""

    wanted: Sequence[Sequence[Wanted]]


@dataclass(frozen=True)
class Guide:
    """One run's guidance for a batch of images."""

    penalty: Penalty | PhrasePenalty
    alpha: float
    cumulative: bool
    stats: Mapping[str, float]
    reward: float = 0.0
    """The log-probability that a candidate loses for each unit of its penalty, once."""
