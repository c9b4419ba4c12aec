"""The n-grams of all candidates and references, counted at once."""

from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from ..references import References

LONGEST_NGRAM = 4


class Side(NamedTuple):
    """An entry for each distinct n-gram of each text."""

    texts: np.ndarray
    ngrams: np.ndarray
    counts: np.ndarray
    shared: np.ndarray
    """An entry for each n-gram that a reference shares with its image's candidate, in an order common to both sides."""


def images_of(references: References) -> np.ndarray:
    return np.repeat(np.arange(len(references.counts)), references.counts)


def count_ngrams(candidates: Sequence[str], references: References) -> Iterator[tuple[Side, Side]]:
    """The candidates' and the references' counts, for each order."""
    images = images_of(references)
    for texts, ngrams in _ngram_ids(*_word_ids([*candidates, *references.texts])):
        kinds = int(ngrams.max(initial=0)) + 1
        cells, counts = np.unique(texts * kinds + ngrams, return_counts=True)
        texts, ngrams = np.divmod(cells, kinds)
        ours = int(np.searchsorted(texts, len(candidates)))
        their_texts = texts[ours:] - len(candidates)
        wanted = images[their_texts] * kinds + ngrams[ours:]
        places = np.searchsorted(cells[:ours], wanted)
        shared = np.flatnonzero(cells[places] == wanted)
        yield (
            Side(texts[:ours], ngrams[:ours], counts[:ours], places[shared]),
            Side(their_texts, ngrams[ours:], counts[ours:], shared),
        )


def _word_ids(texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """The words of all texts in a row, as numbers, and each text's length."""
    vocabulary: dict[str, int] = defaultdict(count().__next__)
    words, lengths = array("q"), []
    for text in map(str.split, texts):
        words.extend(map(vocabulary.__getitem__, text))
        lengths.append(len(text))
    return np.array(words, dtype=np.int64), np.array(lengths, dtype=np.int64)


def _ngram_ids(words: np.ndarray, lengths: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each order, every occurrence of an n-gram as (its text, a number for the n-gram)."""
    texts = np.repeat(np.arange(len(lengths)), lengths)
    ends = np.cumsum(lengths)
    starts, ngrams = np.arange(len(words)), words
    yield texts, ngrams
    for offset in range(1, LONGEST_NGRAM):
        fits = starts + offset < ends[texts]
        starts, texts = starts[fits], texts[fits]
        ngrams = np.unique(ngrams[fits] * len(words) + words[starts + offset], return_inverse=True)[1]
        yield texts, ngrams
