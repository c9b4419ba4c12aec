"""The penalties of many runs' candidates, from one word-by-tag table and a running maximum a prefix."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .penalty import Guide, Lexicon
from .spelling import Speller

# The published code's scale for `cumulative`.
_CUMULATIVE_SCALE = 40 / 3


class Guidance:
    """A lane is one run on one image: lane = run × images + image. Runs without a guide have no penalty.

    A candidate's running score loses `push` × penalty, and it is ranked by `keep` × D − `pull` × penalty.
    """

    def __init__(self, guides: Sequence[Guide | None], images: int, tokenizer: Any) -> None:
        alpha = np.repeat([guide.alpha if guide else 0.0 for guide in guides], images)
        cumulative = np.repeat([bool(guide and guide.cumulative) for guide in guides], images)
        self.pull = np.where(cumulative, 0, alpha)
        self.keep = 1 - self.pull
        self.push = np.divide(_CUMULATIVE_SCALE * alpha, 1 - alpha, out=np.zeros_like(alpha), where=cumulative)
        lexicons = {guide.lexicon.key: guide.lexicon for guide in guides if guide}
        self._trackers = [
            _Tracker(
                lexicon, [guide if guide and guide.lexicon.key == key else None for guide in guides], images, tokenizer
            )
            for key, lexicon in lexicons.items()
        ]

    def penalties(self, lanes: np.ndarray, parents: np.ndarray, tokens: np.ndarray, which: np.ndarray) -> np.ndarray:
        """`parents` and `tokens` are the distinct candidates, and `which` (lanes, shortlist) points into them."""
        return sum((each.penalties(lanes, parents, tokens, which) for each in self._trackers), np.zeros(which.shape))

    def keep_candidates(self, survivors: np.ndarray) -> None:
        """These of the last candidates are the next step's prefixes."""
        for tracker in self._trackers:
            tracker.keep_candidates(survivors)


class _Tracker:
    def __init__(self, lexicon: Lexicon, guides: Sequence[Guide | None], images: int, tokenizer: Any) -> None:
        self._speller = Speller(tokenizer, lexicon.word_rows)
        present = [guide for guide in guides if guide]
        tags = [sorted({tag for guide in present for tag, _ in guide.targets[image].terms}) for image in range(images)]
        columns = {tag: column for column, tag in enumerate(sorted({tag for row in tags for tag in row}))}
        width = max(1, *map(len, tags))
        # The extra row is for unknown words, and the extra column pads the images with fewer tags.
        self._table = np.full((self._speller.unknown + 1, len(columns) + 1), -np.inf)
        for tag, column in columns.items():
            self._table[:-1, column] = lexicon.cosines(tag)
        self._columns = np.array([[columns[tag] for tag in row] + [len(columns)] * (width - len(row)) for row in tags])

        # A tag's terms add up to weight × (MCS − centre)² plus a constant, however many pairs it is in.
        self._weights, self._centres = np.zeros((2, len(guides) * images, width))
        self._constants = np.zeros(len(guides) * images)
        for run, guide in enumerate(guides):
            for image, target in enumerate(guide.targets if guide else []):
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
