"""Following whole words through a stream of word pieces."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from .words import split_open

_UNFINISHED_CHARACTER = "\ufffd"
_MAX_BYTES_A_CHARACTER = 4


class Tokenizer(Protocol):
    """What guidance needs of a transformers tokenizer."""

    def encode(self, text: str, *, add_special_tokens: bool) -> list[int]: ...

    def decode(self, tokens: list[int], /, *, skip_special_tokens: bool, clean_up_tokenization_spaces: bool) -> str: ...


class Speller:
    """A state machine, built as it is used. A state is the open word, and any tokens that end inside a character.

    Words are given by their `number_of`, and `unknown` stands for none.
    """

    START = 0

    def __init__(self, tokenizer: Tokenizer, number_of: Callable[[str], int], unknown: int) -> None:
        self._tokenizer, self._number_of, self.unknown = tokenizer, number_of, unknown
        # Decoded alone, a token loses the space before it, so each is decoded after this one.
        self._anchor = tokenizer.encode("a", add_special_tokens=False)
        self._anchor_length = len(self._decode(()))
        self._states: list[tuple[str, tuple[int, ...]]] = [("", ())]
        self._numbers = {self._states[0]: self.START}
        self._pieces: dict[tuple[int, ...], str] = {}
        self._moves: dict[tuple[int, int], tuple[int, ...]] = {}

    def advance(self, states: np.ndarray, tokens: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each state and token: the next state, its open word, and the words finished on the way."""
        moves = [
            self._moves.get(step) or self._move(*step) for step in zip(states.tolist(), tokens.tolist(), strict=True)
        ]
        width = max(map(len, moves))
        table = np.array([move + (self.unknown,) * (width - len(move)) for move in moves])
        return table[:, 0], table[:, 1], table[:, 2:]

    def _decode(self, tokens: tuple[int, ...]) -> str:
        return self._tokenizer.decode(
            [*self._anchor, *tokens], skip_special_tokens=True, clean_up_tokenization_spaces=False
        )

    def _move(self, state: int, token: int) -> tuple[int, ...]:
        word, pending = self._states[state]
        pending += (token,)
        if pending not in self._pieces:
            self._pieces[pending] = self._decode(pending)[self._anchor_length :]
        piece = self._pieces[pending]
        finished, still_open = split_open(word + piece.rstrip(_UNFINISHED_CHARACTER))
        following: tuple[str, tuple[int, ...]] = (still_open, ())
        if piece.endswith(_UNFINISHED_CHARACTER):
            following = (word, pending) if len(pending) < 2 * _MAX_BYTES_A_CHARACTER else ("", ())
        if following not in self._numbers:
            self._numbers[following] = len(self._states)
            self._states.append(following)
        rows = [self._number_of(each) for each in [still_open.rstrip("-"), *(finished or [""])]]
        self._moves[state, token] = move = (self._numbers[following], *rows)
        return move
