"""From an image's tags to the penalty that guides its caption."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

import harness
from harness import toolkit

from .expression_strength import unit_rows
from .tables import Statistics
from .word_vectors import Words

# The tags that the thesis drops for its third variant (Plavos 2024, section 5.1.2).
_THESIS_FREQUENT = {
    "anterior-posterior", "plain x-ray", "chest", "abdomen", "plain chest x-ray", "upper extremity",
    "postero-anterior", "sagittal", "x-ray computed tomography", "radiographic imaging procedure", "angiogram",
}  # fmt: skip
_THESIS_NAMES_NEEDED = 8
_FREQUENT_OTHERWISE = 5
_PAIRS_KEPT = {2: 1, 3: 2, 4: 3, 5: 4, 6: 4, 7: 5, 8: 5}
_MOST_PAIRS_KEPT = 6
_MOST_TUPLES = 200_000

Wanted = Callable[[int, tuple[int, ...]], tuple[float, int]]
"""From a tag and the rest of its tuple to its MMCS, and the size of the tuple that gave it."""


@dataclass(frozen=True)
class Target(toolkit.Target):
    """An image's target for guidance, with what a run reports about its tuples."""

    pairs_used: bool = False
    """Whether training has seen two or more of a kept tuple's tags together."""
    tuples_used: bool = False
    """Whether it has seen all of one that has the size asked for."""


class Lexicon:
    """The fitted word vectors and tag statistics. Tags are positions in the statistics."""

    def __init__(self, key: str, words: Words, statistics: Statistics) -> None:
        self.key, self._words, self._statistics = key, words, statistics
        self._positions = {tag: index for index, tag in enumerate(statistics["tags"])}
        self.lost = frozenset(statistics.get("lost", ()))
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
        statistics, pairs = self._statistics, self._tuples(tags, 2, only_dissimilar)
        terms: list[tuple[int, float]] = []
        used = False
        for pair in pairs:
            code = pair[0] * len(self._positions) + pair[1]
            row = np.searchsorted(statistics["pairs"], code)
            seen = bool(row < len(statistics["pairs"]) and statistics["pairs"][row] == code)
            terms += zip(pair, statistics["paired"][row] if seen else statistics["single"][list(pair)], strict=True)
            used |= seen
        return Target(terms, 1 / len(terms), used)

    def tuple_target(self, tags: Sequence[int], size: int, only_dissimilar: bool, wanted: Wanted) -> Target:
        """An image with fewer tags than `size` has one tuple of them all."""
        members = min(size, len(tags))
        if (count := math.comb(len(tags), members)) > _MOST_TUPLES:
            raise harness.InputError(
                f"An image's {len(tags)} tags make {count:,} tuples of {size}, over the limit of {_MOST_TUPLES:,}. "
                "Use a smaller --size, or a tagger that gives fewer tags."
            )
        tuples = self._tuples(tags, members, only_dissimilar)
        found = [(tag, *wanted(tag, tuple(other for other in each if other != tag))) for each in tuples for tag in each]
        largest = max(seen for _, _, seen in found)
        return Target([(tag, value) for tag, value, _ in found], 1 / len(found), largest > 1, largest == size)

    def _tuples(self, tags: Sequence[int], size: int, only_dissimilar: bool) -> list[tuple[int, ...]]:
        tuples, vectors = list(itertools.combinations(tags, size)), self._statistics["vectors"]
        if not only_dissimilar:
            return tuples
        cosines = {(a, b): vectors[a] @ vectors[b] for a, b in itertools.combinations(tags, 2)}
        tuples.sort(key=lambda each: sum(cosines[pair] for pair in itertools.combinations(each, 2)))
        return tuples[: _PAIRS_KEPT.get(len(tags), _MOST_PAIRS_KEPT)]
