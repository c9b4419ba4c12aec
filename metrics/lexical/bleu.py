"""BLEU-2 to BLEU-4, as the COCO caption toolkit computes them."""

from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, ClassVar

import harness

from ..references import References
from .words import WordMetric, WordOptions, closest_length, pooled_or_mean

if TYPE_CHECKING:
    import numpy as np

# Counting takes about a hundred bytes a word, so a large split is counted in blocks.
_IMAGES_A_BLOCK = 4000


class BleuOptions(WordOptions):
    corpus: bool = True
    """Pool the counts of all images, instead of averaging their scores."""


class Bleu(WordMetric):
    order: ClassVar[int]
    version = "1"
    several_references = True
    Options = BleuOptions

    def score(self, candidates: Sequence[str], references: harness.Split) -> harness.Scores:
        import numpy as np

        counts = _counts(*self.sides(candidates, references))
        ngrams, matched = np.hsplit(counts[:, 1:], 2)
        statistics = np.hstack([counts[:, :1], ngrams[:, : self.order], matched[:, : self.order]])
        notes = self.tokenizer_notes(candidates, references)
        return pooled_or_mean("bleu", statistics.tolist(), self.options.corpus, notes)


class Bleu2(Bleu):
    """Corpus BLEU of words and pairs of words, as the COCO caption toolkit computes it."""

    name = "bleu2"
    order = 2


class Bleu3(Bleu):
    """Corpus BLEU of n-grams up to three words, as the COCO caption toolkit computes it."""

    name = "bleu3"
    order = 3


class Bleu4(Bleu):
    """Corpus BLEU of n-grams up to four words, as the COCO caption toolkit computes it."""

    name = "bleu4"
    order = 4


@lru_cache(maxsize=4)
def _counts(candidates: tuple[str, ...], references: References) -> "np.ndarray":
    """A row an image: the reference's length, the candidate's n-grams of each order, and its matched ones."""
    import numpy as np

    by_image = references.by_image(references.texts)
    blocks = (slice(start, start + _IMAGES_A_BLOCK) for start in range(0, len(candidates), _IMAGES_A_BLOCK))
    return np.concatenate([_block_counts(candidates[block], References.of(by_image[block])) for block in blocks])


def _block_counts(candidates: tuple[str, ...], references: References) -> "np.ndarray":
    import numpy as np

    from .ngrams import count_ngrams

    ngrams, matched = [], []
    for ours, theirs in count_ngrams(candidates, references):
        most = np.zeros_like(ours.counts)
        np.maximum.at(most, ours.shared, theirs.counts[theirs.shared])
        ngrams.append(np.bincount(ours.texts, ours.counts, len(candidates)))
        matched.append(np.bincount(ours.texts, np.minimum(ours.counts, most), len(candidates)))
    lengths = references.by_image(len(text.split()) for text in references.texts)
    return np.column_stack([list(map(closest_length, ngrams[0].tolist(), lengths)), *ngrams, *matched])
