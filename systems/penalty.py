"""From an image's tags to the penalty that guides its caption."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .expression_strength import unit_rows

# The tags that the thesis drops for its third variant (Plavos 2024, section 5.1.2).
_THESIS_FREQUENT = {
    "anterior-posterior", "plain x-ray", "chest", "abdomen", "plain chest x-ray", "upper extremity",
    "postero-anterior", "sagittal", "x-ray computed tomography", "radiographic imaging procedure", "angiogram",
}  # fmt: skip
_THESIS_NAMES_NEEDED = 8
_FREQUENT_OTHERWISE = 5
_PAIRS_KEPT = {2: 1, 3: 2, 4: 3, 5: 4, 6: 4, 7: 5, 8: 5}
_MOST_PAIRS_KEPT = 6


@dataclass(frozen=True)
class Target:
    """penalty = weight × Σ (MCS(tag, caption) − MMCS)² over the (tag, MMCS) terms."""

    terms: Sequence[tuple[int, float]] = ()
    weight: float = 0.0
    pairs_used: bool = False


class Lexicon:
    """The fitted word vectors and tag statistics. Tags are positions in the statistics."""

    def __init__(self, key: str, words: Mapping[str, Any], statistics: Mapping[str, Any]) -> None:
        self.key, self._words, self._statistics = key, words, statistics
        self._positions = {tag: index for index, tag in enumerate(statistics["tags"])}
        self._cosines: dict[int, np.ndarray] = {}

    @cached_property
    def word_rows(self) -> dict[str, int]:
        return {word: row for row, word in enumerate(self._words["words"])}

    @cached_property
    def _word_vectors(self) -> np.ndarray:
        return unit_rows(self._words["vectors"])

    def cosines(self, tag: int) -> np.ndarray:
        """A column of the word-by-tag table."""
        if tag not in self._cosines:
            self._cosines[tag] = self._word_vectors @ self._statistics["vectors"][tag]
        return self._cosines[tag]

    def known(self, tags: Sequence[str]) -> list[int]:
        return sorted({self._positions[tag] for tag in tags if tag in self._positions})

    def frequent(self, count: int | None) -> set[int]:
        named = {index for index, name in enumerate(self._statistics["names"]) if name.casefold() in _THESIS_FREQUENT}
        if count is None and len(named) >= _THESIS_NAMES_NEEDED:
            return named
        order = np.argsort(-np.array(self._statistics["counts"]), kind="stable")
        return set(order[: _FREQUENT_OTHERWISE if count is None else count].tolist())

    def single_target(self, tags: Sequence[int], summed: bool) -> Target:
        terms = [(tag, float(self._statistics["single"][tag])) for tag in tags]
        return Target(terms, 1.0 if summed else 1 / max(len(terms), 1))

    def pair_target(self, tags: Sequence[int], only_dissimilar: bool) -> Target:
        statistics, pairs = self._statistics, list(itertools.combinations(tags, 2))
        if only_dissimilar:
            pairs.sort(key=lambda pair: statistics["vectors"][pair[0]] @ statistics["vectors"][pair[1]])
            pairs = pairs[: _PAIRS_KEPT.get(len(tags), _MOST_PAIRS_KEPT)]
        terms: list[tuple[int, float]] = []
        used = False
        for pair in pairs:
            code = pair[0] * len(self._positions) + pair[1]
            row = np.searchsorted(statistics["pairs"], code)
            seen = bool(row < len(statistics["pairs"]) and statistics["pairs"][row] == code)
            terms += zip(pair, statistics["paired"][row] if seen else statistics["single"][list(pair)], strict=True)
            used |= seen
        return Target(terms, 1 / len(terms), used)


@dataclass(frozen=True)
class Guide:
    """One run's guidance for a batch of images."""

    lexicon: Lexicon
    targets: Sequence[Target]
    alpha: float
    cumulative: bool
    stats: Sequence[Mapping[str, float]]
