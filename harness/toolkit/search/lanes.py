"""How each run of a search weighs its penalty against the model's own score."""

from collections.abc import Sequence

import numpy as np

from .penalties import Guide, PhrasePenalty, TargetPenalty
from .proposing import PhraseTracker
from .spelling import Tokenizer
from .trackers import TargetTracker, Tracker, WordTracker

# The published code's scale for `cumulative`.
_CUMULATIVE_SCALE = 40 / 3


class Guidance:
    """A lane is one run on one image: lane = run × images + image. Runs without a guide have no penalty.

    A candidate's running score loses `push` × penalty at every step, and `charge` × its latest penalty.
    It is ranked by `keep` × D − `pull` × penalty.
    """

    def __init__(self, guides: Sequence[Guide | None], images: int, tokenizer: Tokenizer) -> None:
        alpha = np.repeat([float(guide.alpha) if guide else 0.0 for guide in guides], images)
        cumulative = np.repeat([bool(guide and guide.cumulative) for guide in guides], images)
        self.pull = np.where(cumulative, 0, alpha)
        self.keep = 1 - self.pull
        self.push = np.divide(_CUMULATIVE_SCALE * alpha, 1 - alpha, out=np.zeros_like(alpha), where=cumulative)
        self.charge = np.repeat([float(guide.reward) if guide else 0.0 for guide in guides], images)
        penalties = [guide.penalty if guide else None for guide in guides]
        targeted = [each if isinstance(each, TargetPenalty) else None for each in penalties]
        self._trackers: list[Tracker] = [
            TargetTracker([each if each and each.key == key else None for each in targeted], images, tokenizer)
            for key in dict.fromkeys(each.key for each in targeted if each)
        ]
        for function in {id(each): each for each in penalties if callable(each)}.values():
            self._trackers.append(WordTracker(function, [each is function for each in penalties], images, tokenizer))
        phrases = [each if isinstance(each, PhrasePenalty) else None for each in penalties]
        self._proposer = PhraseTracker(phrases, images, tokenizer) if any(phrases) else None
        self._trackers += [self._proposer] if self._proposer else []

    def proposals(self, lanes: np.ndarray, prefixes: np.ndarray, alive: np.ndarray) -> np.ndarray:
        """As rows of: a position in `lanes`, a beam, and a token to add to that beam's candidates."""
        return self._proposer.proposals(lanes, prefixes, alive) if self._proposer else np.zeros((0, 3), np.int64)

    def penalties(self, lanes: np.ndarray, parents: np.ndarray, tokens: np.ndarray, which: np.ndarray) -> np.ndarray:
        """`parents` and `tokens` are the distinct candidates, and `which` (lanes, shortlist) points into them."""
        return sum((each.penalties(lanes, parents, tokens, which) for each in self._trackers), np.zeros(which.shape))

    def keep_candidates(self, survivors: np.ndarray) -> None:
        """These of the last candidates are the next step's prefixes."""
        for tracker in self._trackers:
            tracker.keep_candidates(survivors)
