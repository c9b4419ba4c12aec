"""CIDEr-D, computed for the whole split at once."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import harness

from .words import ClefFirstOptions, WordMetric

if TYPE_CHECKING:
    import numpy as np

    from .ngrams import Side

LENGTH_SIGMA = 6.0
FEWEST_IMAGES = 100


class Cider(WordMetric):
    """CIDEr-D: tf-idf similarity of n-grams, from 0 to 10."""

    name = "cider"
    version = "1"
    unconfirmed = True
    several_references = True
    Options = ClefFirstOptions

    def score(self, candidates: Sequence[str], references: harness.Split) -> harness.Scores:
        import numpy as np

        from .ngrams import LONGEST_NGRAM, count_ngrams, images_of

        words, gold = self.sides(candidates, references)
        images, owners = len(candidates), images_of(gold)
        similarity = sum(_clipped_cosine(ours, theirs, owners) for ours, theirs in count_ngrams(words, gold))
        # pycocoevalcap measures a caption's length in bigrams.
        ours, theirs = (np.array([max(len(text.split()) - 1, 0) for text in side]) for side in (words, gold.texts))
        penalty = np.exp(-((ours[owners] - theirs) ** 2) / (2 * LENGTH_SIGMA**2))
        values = np.bincount(owners, 10 * similarity * penalty / LONGEST_NGRAM) / gold.counts
        notes = self.tokenizer_notes(candidates, references)
        if images < FEWEST_IMAGES:
            notes.append(
                f"CIDEr weighs words by their rarity in the split, which means little with only {images} "
                f"(under {FEWEST_IMAGES}) images."
            )
        return harness.Scores(values.tolist(), notes=notes)


def _clipped_cosine(ours: "Side", theirs: "Side", owners: "np.ndarray") -> "np.ndarray":
    """Of each reference with its image's candidate. `owners` holds each reference's image."""
    import numpy as np

    images, kinds = owners[-1] + 1, max(ours.ngrams.max(initial=0), theirs.ngrams.max(initial=0)) + 1
    # An image's references are one document.
    cells = np.sort(owners[theirs.texts] * kinds + theirs.ngrams)
    documents = np.bincount(cells[np.diff(cells, prepend=-1) != 0] % kinds, minlength=kinds)
    idf = np.log(images / np.maximum(documents, 1))
    our_weights, their_weights = ours.counts * idf[ours.ngrams], theirs.counts * idf[theirs.ngrams]
    products = np.minimum(our_weights[ours.shared], their_weights[theirs.shared]) * their_weights[theirs.shared]
    our_squares = np.bincount(ours.texts, our_weights**2, images)[owners]
    norms = np.sqrt(our_squares * np.bincount(theirs.texts, their_weights**2, len(owners)))
    return np.bincount(theirs.texts[theirs.shared], products, len(owners)) / np.where(norms > 0, norms, 1)
