"""Following a penalty from each prefix to its candidates. A lane is one run on one image: run × images + image."""

import math
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from .penalties import TargetPenalty, WordPenalty
from .spelling import Speller, Tokenizer


class Tracker(Protocol):
    """Follows the beams of a search, to give each candidate its penalty."""

    def penalties(self, lanes: np.ndarray, parents: np.ndarray, tokens: np.ndarray, which: np.ndarray) -> np.ndarray:
        """`parents` and `tokens` are the distinct candidates, and `which` (lanes, shortlist) points into them.

        The lanes of runs with another penalty get 0.
        """

    def keep_candidates(self, survivors: np.ndarray) -> None:
        """These of the last candidates are the next step's prefixes."""


class PrefixWords:
    """The words of each prefix and of its candidates."""

    def __init__(self, images: int, tokenizer: Tokenizer) -> None:
        self._words, self._numbers = [""], {"": 0}
        self._speller = Speller(tokenizer, self._number, unknown=0)
        self._states = np.full(images, Speller.START)
        self._prefixes: list[tuple[int, tuple[str, ...]]] = [(image, ()) for image in range(images)]

    def _number(self, word: str) -> int:
        if word not in self._numbers:
            self._numbers[word] = len(self._words)
            self._words.append(word)
        return self._numbers[word]

    def advance(self, parents: np.ndarray, tokens: np.ndarray) -> None:
        self._next_states, open_words, finished = self._speller.advance(self._states[parents], tokens)
        self._parents, self._open, self._finished = parents.tolist(), open_words.tolist(), finished.tolist()

    def of(self, candidate: int, with_open_word: bool = True) -> tuple[int, tuple[str, ...]]:
        """Its image and its words."""
        image, words = self._prefixes[self._parents[candidate]]
        new = [*self._finished[candidate], self._open[candidate] * with_open_word]
        return image, words + tuple(self._words[number] for number in new if number)

    def keep_candidates(self, survivors: np.ndarray) -> None:
        self._states = self._next_states[survivors]
        self._prefixes = [self.of(index, with_open_word=False) for index in survivors.tolist()]


class WordTracker:
    """Calls the function once for each image and list of words, however many runs and beams arrive at them."""

    def __init__(self, penalty: WordPenalty, runs: Sequence[bool], images: int, tokenizer: Tokenizer) -> None:
        self._penalty, self._is_ours = penalty, np.repeat(runs, images)
        self._words = PrefixWords(images, tokenizer)
        self._known: dict[tuple[int, tuple[str, ...]], float] = {}

    def penalties(self, lanes: np.ndarray, parents: np.ndarray, tokens: np.ndarray, which: np.ndarray) -> np.ndarray:
        self._words.advance(parents, tokens)
        values, is_ours = np.zeros(len(parents)), self._is_ours[lanes]
        previous, self._known = self._known, {}
        for index in np.unique(which[is_ours]).tolist():
            key = self._words.of(index)
            if key not in self._known:
                self._known[key] = previous[key] if key in previous else _finite(self._penalty(*key), key[1])
            values[index] = self._known[key]
        return values[which] * is_ours[:, None]

    def keep_candidates(self, survivors: np.ndarray) -> None:
        self._words.keep_candidates(survivors)


def _finite(penalty: float, words: Sequence[str]) -> float:
    if penalty is None or not math.isfinite(penalty):
        raise ValueError(f"the penalty of {list(words)} is {penalty}, and must be a finite number")
    return penalty


class TargetTracker:
    """One word-by-tag table, and a running maximum a prefix. `penalties` has an entry a run, None for the others."""

    def __init__(self, penalties: Sequence[TargetPenalty | None], images: int, tokenizer: Tokenizer) -> None:
        present = [penalty for penalty in penalties if penalty]
        rows = present[0].words
        self._speller = Speller(tokenizer, lambda word: rows.get(word, len(rows)), unknown=len(rows))
        tags = [sorted({tag for each in present for tag, _ in each.targets[image].terms}) for image in range(images)]
        columns = {tag: column for column, tag in enumerate(sorted({tag for row in tags for tag in row}))}
        width = max(1, *map(len, tags))
        # The extra row is for unknown words, and the extra column pads the images with fewer tags.
        self._table = np.full((self._speller.unknown + 1, len(columns) + 1), -np.inf)
        for tag, column in columns.items():
            self._table[:-1, column] = present[0].similarities(tag)
        self._columns = np.array([[columns[tag] for tag in row] + [len(columns)] * (width - len(row)) for row in tags])

        # A tag's terms add up to weight × (MCS − centre)² plus a constant, however many pairs it is in.
        self._weights, self._centres = np.zeros((2, len(penalties) * images, width))
        self._constants = np.zeros(len(penalties) * images)
        for run, penalty in enumerate(penalties):
            for image, target in enumerate(penalty.targets if penalty else []):
                lane = run * images + image
                for slot, tag in enumerate(tags[image]):
                    if wanted := [value for each, value in target.terms if each == tag]:
                        centre = sum(wanted) / len(wanted)
                        self._weights[lane, slot], self._centres[lane, slot] = target.weight * len(wanted), centre
                        self._constants[lane] += target.weight * sum((value - centre) ** 2 for value in wanted)
        self._prefixes = (np.full(images, Speller.START), self._columns, np.full((images, width), -np.inf))

    def penalties(self, lanes: np.ndarray, parents: np.ndarray, tokens: np.ndarray, which: np.ndarray) -> np.ndarray:
        states, columns, best = (array[parents] for array in self._prefixes)
        states, open_words, finished = self._speller.advance(states, tokens)
        best = np.maximum(best, self._table[finished[:, :, None], columns[:, None, :]].max(1))
        self._candidates = (states, columns, best)
        mcs = np.maximum(best, self._table[open_words[:, None], columns])
        mcs[np.isinf(mcs)] = 0.0
        squares = (mcs[which] - self._centres[lanes, None]) ** 2
        return (squares * self._weights[lanes, None]).sum(2) + self._constants[lanes, None]

    def keep_candidates(self, survivors: np.ndarray) -> None:
        states, columns, best = self._candidates
        self._prefixes = (states[survivors], columns[survivors], best[survivors])
