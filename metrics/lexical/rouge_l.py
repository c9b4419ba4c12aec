"""ROUGE-L, as the COCO caption toolkit computes it."""

from collections.abc import Sequence

import harness

from .words import WordMetric

# How much more recall counts than precision.
BETA = 1.2


class RougeL(WordMetric):
    """The F-measure of the longest common subsequence of words, as the COCO caption toolkit computes it."""

    name = "rouge_l"
    version = "1"
    several_references = True

    def score(self, candidates: Sequence[str], references: harness.Split) -> list[float] | harness.Scores:
        ours, gold = self.sides(candidates, references)
        values = list(map(_f_measure, ours, gold.by_image(gold.texts)))
        notes = self.tokenizer_notes(candidates, references)
        return harness.Scores(values, notes=notes) if notes else values


def _f_measure(candidate: str, references: list[str]) -> float:
    """Of the best precision and the best recall, which may come from different references."""
    # Split as the toolkit does it, so that an empty caption is one empty word, and two of them score 1.
    ours = candidate.split(" ")
    found = [(_longest_common(ours, theirs), len(theirs)) for theirs in (text.split(" ") for text in references)]
    longest, (recalled, length) = max(found)[0], max(found, key=lambda each: each[0] / each[1])
    return (1 + BETA**2) * longest / (len(ours) + BETA**2 * (length * longest / recalled)) if longest else 0.0


def _longest_common(first: list[str], second: list[str]) -> int:
    """The usual table a row at a time, with a row held as the bits of one integer: 0 where the length steps up."""
    places: dict[str, int] = {}
    for place, word in enumerate(first):
        places[word] = places.get(word, 0) | 1 << place
    row = full = (1 << len(first)) - 1
    for bits in filter(None, map(places.get, second)):
        matched = row & bits
        row = ((row + matched) | (row - matched)) & full
    return len(first) - row.bit_count()
