"""ROUGE-1 and BLEU-1, which both count the words that two captions share."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import reduce
from operator import or_

import harness
from harness import toolkit

from ..references import References
from ..text import TextOptions, emptiness_notes, reward_both_empty
from .words import ClefFirstOptions, WordMetric, closest_length, pooled_or_mean

# rouge-score treats every other character as a space, accented letters included.
_ROUGE_WORD = re.compile("[a-z0-9]+")


def _overlap(candidate: list[str], *references: list[str]) -> int:
    """A word counts at most as often as one reference has it."""
    unmatched = reduce(or_, map(Counter, references))
    shared = 0
    for word in candidate:
        if unmatched.get(word):
            unmatched[word] -= 1
            shared += 1
    return shared


def _rouge(candidate: str, reference: str) -> float:
    ours, theirs = _ROUGE_WORD.findall(candidate), _ROUGE_WORD.findall(reference)
    return 2 * _overlap(ours, theirs) / (len(ours) + len(theirs) or 1)


class Rouge1(harness.Metric):
    """The F-measure of shared words, without stemming."""

    name = "rouge1"
    version = "1"
    several_references = True
    Options = TextOptions

    def score(self, candidates: Sequence[str], references: harness.Split) -> harness.Scores:
        ours, gold = toolkit.preprocess(candidates, self.options.numbers), References.of(references.references)
        values = map(_rouge, gold.repeated(ours), toolkit.preprocess(gold.texts, self.options.numbers))
        best = gold.best(reward_both_empty(values, gold.repeated(candidates), gold.texts))
        return harness.Scores(best, notes=emptiness_notes(ours))


class Bleu1(WordMetric):
    """The precision of words, with a penalty for brevity."""

    name = "bleu1"
    version = "1"
    unconfirmed = True
    several_references = True

    class Options(ClefFirstOptions):
        corpus: bool = False
        """Pool the counts of all images, instead of averaging their scores."""

    def score(self, candidates: Sequence[str], references: harness.Split) -> harness.Scores:
        words, gold = self.sides(candidates, references)
        counts = [
            (closest_length(len(ours), list(map(len, theirs))), len(ours), _overlap(ours, *theirs))
            for ours, theirs in zip(map(str.split, words), gold.by_image(map(str.split, gold.texts)), strict=True)
        ]
        return pooled_or_mean("bleu", counts, self.options.corpus, self.tokenizer_notes(candidates, references))
