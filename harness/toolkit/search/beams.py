"""Beam search for many runs at once. Beams with the same prefix, in whichever run, share one decoder step."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ...plugins.system import Prompt
from .lanes import Guidance

_SHORTLIST_PER_BEAM = 4
# A candidate's code is prefix × this + its rank among the prefix's likeliest tokens, or + their number + its token.
_CODES_A_PREFIX = 2**32


class Decoder(Protocol):
    """Holds the live prefixes, at first one empty prefix an image."""

    def best_tokens(self, count: int, banned: Sequence[int], ngram: int) -> tuple[np.ndarray, np.ndarray]:
        """The log-probabilities and ids of each prefix's likeliest next tokens, best first.

        Left out are the `banned` tokens and those that would repeat a run of `ngram` tokens.
        """

    def log_probs_of(self, prefixes: np.ndarray, tokens: np.ndarray) -> np.ndarray:
        """Of these continuations, in the step that `best_tokens` has just taken."""

    def extend(self, parents: np.ndarray, tokens: np.ndarray) -> None:
        """Replace the prefixes by these continuations. `parents` is sorted."""


@dataclass(frozen=True)
class Hypothesis:
    """A finished caption, with its penalty under guidance."""

    tokens: list[int]
    penalty: float


def beam_search(
    decoder: Decoder, guidance: Guidance, images: int, end_tokens: Sequence[int], prompt: Prompt
) -> list[list[Hypothesis]]:
    """Each lane's finished captions, best first. Without guidance this is transformers' beam search."""
    beams, total_lanes = prompt.beams, len(guidance.keep)
    shortlist = max(_SHORTLIST_PER_BEAM, 1 + len(end_tokens)) * beams
    finished = _Finished(total_lanes, beams)
    lanes = np.arange(total_lanes)
    prefix, score = (lanes % images)[:, None], np.zeros((total_lanes, 1))
    charged = np.zeros_like(score)
    histories = [np.zeros((images, 0), dtype=np.int64)]

    for length in range(1, prompt.max_tokens + 1):
        too_early = end_tokens if length <= prompt.min_tokens else ()
        log_probs, likely = decoder.best_tokens(shortlist, too_early, prompt.no_repeat_ngram)
        each, rows = likely.shape[1], np.arange(len(lanes))[:, None]
        totals = (score[:, :, None] + log_probs[prefix]).reshape(len(lanes), -1)
        chosen = _ranked(totals)[:, :shortlist]
        totals, sources = totals[rows, chosen], chosen // each
        codes = prefix[rows, sources] * _CODES_A_PREFIX + chosen % each
        if len(proposals := guidance.proposals(lanes, prefix, np.isfinite(score))):
            more = _proposed(proposals, decoder, likely, prefix, score, codes)
            totals, sources, codes = (np.hstack(pair) for pair in zip((totals, sources, codes), more, strict=True))
        distinct, which = np.unique(codes, return_inverse=True)
        which, (parents, ranks) = which.reshape(codes.shape), np.divmod(distinct, _CODES_A_PREFIX)
        tokens = np.where(ranks < each, likely[parents, ranks % each], ranks - each)

        penalties = guidance.penalties(lanes, parents, tokens, which)
        possible = np.isfinite(totals)
        totals = np.where(possible, totals, 0) - guidance.push[lanes, None] * penalties
        totals -= guidance.charge[lanes, None] * (penalties - charged[rows, sources])
        guided = guidance.keep[lanes, None] * totals / length**prompt.length_penalty
        guided = np.where(possible, guided - guidance.pull[lanes, None] * penalties, -np.inf)
        order = _ranked(guided)
        guided, totals, which, penalties = (array[rows, order] for array in (guided, totals, which, penalties))

        ends = np.isin(tokens, end_tokens)[which] | (length == prompt.max_tokens)
        # Only a candidate among the best `beams` may finish; the rest are there to refill the beam.
        top = which[:, :beams]
        ending = np.where(ends[:, :beams], guided[:, :beams], -np.inf)
        finished.offer(lanes, ending, length, parents[top], tokens[top], penalties[:, :beams])

        running = np.where(ends, -np.inf, guided)
        going = _ranked(running)[:, :beams]
        alive = np.isfinite(running[rows, going])
        goes_on = running.max(1) > finished.scores[lanes, -1]
        if not goes_on.any():
            break
        lanes, alive = lanes[goes_on], alive[goes_on]
        score = np.where(alive, totals[rows, going][goes_on], -np.inf)
        candidates, charged = which[rows, going][goes_on], penalties[rows, going][goes_on]
        survivors, prefix = np.unique(np.where(alive, candidates, candidates[:, :1]), return_inverse=True)
        prefix = prefix.reshape(alive.shape)
        histories.append(np.column_stack([histories[-1][parents[survivors]], tokens[survivors]]))
        guidance.keep_candidates(survivors)
        decoder.extend(parents[survivors], tokens[survivors])
    return finished.hypotheses(histories)


def _proposed(
    proposals: np.ndarray,
    decoder: Decoder,
    likely: np.ndarray,
    prefix: np.ndarray,
    score: np.ndarray,
    shortlisted: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The totals, beams and codes of the proposals that are not shortlisted already. Padding has a total of -inf."""
    rows, beams, tokens = proposals.T
    parents = prefix[rows, beams]
    is_likely = likely[parents] == tokens[:, None]
    new = parents * _CODES_A_PREFIX + np.where(is_likely.any(1), is_likely.argmax(1), likely.shape[1] + tokens)
    reached = score[rows, beams] + decoder.log_probs_of(parents, tokens)
    places = np.arange(len(rows)) - np.searchsorted(rows, rows)
    shape = len(prefix), places.max() + 1
    totals, sources, codes = np.full(shape, -np.inf), np.zeros(shape, np.int64), shortlisted[:, :1].repeat(shape[1], 1)
    totals[rows, places] = np.where((shortlisted[rows] == new[:, None]).any(1), -np.inf, reached)
    sources[rows, places], codes[rows, places] = beams, new
    return totals, sources, codes


def _ranked(scores: np.ndarray) -> np.ndarray:
    # Stable, so that a lane's ties fall the same way whatever lanes run beside it.
    return np.argsort(-scores, axis=1, kind="stable")


class _Finished:
    def __init__(self, lanes: int, beams: int) -> None:
        self.scores = np.full((lanes, beams), -np.inf)
        self._facts = np.zeros((lanes, beams, 4))

    def offer(self, lanes: np.ndarray, scores: np.ndarray, length: int, *facts: np.ndarray) -> None:
        """`facts` are each candidate's prefix, last token and penalty."""
        if np.isfinite(scores).any():
            offered = np.stack([np.full(scores.shape, length), *facts], axis=2)
            scores = np.concatenate([self.scores[lanes], scores], axis=1)
            best = np.arange(len(lanes))[:, None], _ranked(scores)[:, : self.scores.shape[1]]
            self.scores[lanes] = scores[best]
            self._facts[lanes] = np.concatenate([self._facts[lanes], offered], axis=1)[best]

    def hypotheses(self, histories: list[np.ndarray]) -> list[list[Hypothesis]]:
        return [
            [
                Hypothesis([*histories[int(length) - 1][int(parent)].tolist(), int(token)], penalty)
                for length, parent, token, penalty in facts[np.isfinite(scores)].tolist()
            ]
            for scores, facts in zip(self.scores, self._facts, strict=True)
        ]
