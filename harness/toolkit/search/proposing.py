"""Following what each prefix has still to say, and proposing the tokens that would say it."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from .penalties import PhrasePenalty, Wanted
from .spelling import Tokenizer
from .trackers import PrefixWords
from .words import words_of

Tokens = tuple[int, ...]

# In effect a ban. It is finite, so that a beam with no other candidate still ends in a caption.
_SAID_TWICE = 1e6
# Stands before a caption's first token, where a wording has a capital and may have no space.
_START = -1


class _Goal:
    """What one image's caption should say."""

    def __init__(self, wanted: Sequence[Wanted], tokenizer: Tokenizer) -> None:
        self._wanted = wanted
        self._begun: dict[Tokens, list[tuple[int, float, int]]] = defaultdict(list)
        """For each start of a spelling: whose it is, the share of it that is written, and its next token."""
        for index, each in enumerate(wanted):
            for wording in each.wordings:
                capital = wording[0].upper() + wording[1:]
                for before, text in (((), f" {wording}"), ((_START,), f" {capital}"), ((_START,), capital)):
                    tokens = _spelling(text, tokenizer)
                    for at, token in enumerate(tokens):
                        self._begun[(*before, *tokens[:at])].append((index, at / len(tokens), token))
        self._longest = max(map(len, self._begun), default=0)

    def follow(self, words: Sequence[str], tokens: Tokens) -> tuple[float, list[int]]:
        """A prefix's penalty, and the tokens to propose after it."""
        mentions = [each.mentions(words) for each in self._wanted]
        penalty = sum(
            _SAID_TWICE * (count - 1) if count else each.weight
            for each, count in zip(self._wanted, mentions, strict=True)
        )
        begun = [
            entry
            for start in range(max(0, len(tokens) - self._longest), len(tokens) + 1)
            for entry in self._begun.get(tokens[start:], ())
            if not mentions[entry[0]]
        ]
        credit = max((self._wanted[index].weight * share for index, share, _ in begun), default=0.0)
        return penalty - credit, sorted({token for _, _, token in begun})


def _spelling(text: str, tokenizer: Tokenizer) -> list[int]:
    """No tokens, where the model cannot write the text."""
    tokens = tokenizer.encode(text, add_special_tokens=False)
    written = tokenizer.decode(tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False)
    return tokens if words_of(written) == words_of(text) else []


class PhraseTracker:
    """A prefix's penalty is the weight of what it has not said, less the written share of one wording under way.

    `penalties` has an entry a run, None for the others. Runs with the same entry share its work.
    """

    def __init__(self, penalties: Sequence[PhrasePenalty | None], images: int, tokenizer: Tokenizer) -> None:
        goals = {each: [_Goal(wanted, tokenizer) for wanted in each.wanted] for each in set(penalties) if each}
        self._goals = [goals[each][image] if each else None for each in penalties for image in range(images)]
        self._words = PrefixWords(images, tokenizer)
        self._tokens: list[Tokens] = [(_START,)] * images
        self._survivors = list(range(images))
        self._followed = {
            (goal, image): goal.follow((), (_START,)) for row in goals.values() for image, goal in enumerate(row)
        }
        """By goal and candidate, of the last step."""

    def proposals(self, lanes: np.ndarray, prefixes: np.ndarray, alive: np.ndarray) -> np.ndarray:
        """As rows of: a position in `lanes`, a beam, and a token to add to that beam's candidates."""
        found = [
            (row, beam, token)
            for row, lane in enumerate(lanes.tolist())
            if (goal := self._goals[lane])
            for beam in np.flatnonzero(alive[row]).tolist()
            for token in self._followed[goal, self._survivors[prefixes[row, beam]]][1]
        ]
        return np.array(found, dtype=np.int64).reshape(-1, 3)

    def penalties(self, lanes: np.ndarray, parents: np.ndarray, tokens: np.ndarray, which: np.ndarray) -> np.ndarray:
        self._words.advance(parents, tokens)
        steps = zip(parents.tolist(), tokens.tolist(), strict=True)
        self._candidates = [(*self._tokens[parent], token) for parent, token in steps]
        self._followed, values = {}, np.zeros(which.shape)
        for row, (lane, indices) in enumerate(zip(lanes.tolist(), which.tolist(), strict=True)):
            if goal := self._goals[lane]:
                for index in indices:
                    if (goal, index) not in self._followed:
                        self._followed[goal, index] = goal.follow(self._words.of(index)[1], self._candidates[index])
                values[row] = [self._followed[goal, index][0] for index in indices]
        return values

    def keep_candidates(self, survivors: np.ndarray) -> None:
        self._words.keep_candidates(survivors)
        self._survivors = survivors.tolist()
        self._tokens = [self._candidates[index] for index in self._survivors]
