"""What guided decoding learns from the training captions."""

from collections import Counter

import harness

from .tables import Statistics
from .word_vectors import WordVectors


class TagStatistics(harness.Part):
    """How strongly the training captions express each tag and pair of tags."""

    name = "tag_statistics"
    version = "1"

    class Options(harness.Options):
        vectors: str = WordVectors.Options.model_fields["vectors"].default
        """A text encoder, or a fastText or word2vec file such as BioWordVec."""

    def builds_on(self) -> dict[str, str]:
        return {"words": harness.spec(WordVectors.name, vectors=self.options.vectors)}

    def learns_from(self) -> tuple[str, ...]:
        return ("train.captions", "train.concepts", "names")

    def fit(self, data: harness.Training) -> Statistics:
        from .expression_strength import expressions, tag_statistics

        words = self.parts["words"].model_as(WordVectors).state
        found = expressions(data.train.captions, data.train.concepts, data.names, **words)
        counts = Counter(tag for row in data.train.concepts for tag in row)
        if lost := sorted(counts.keys() - {*found.tags}):
            _warn_of_lost(lost, counts)
        return {**tag_statistics(found, data.names), "lost": lost}


def _warn_of_lost(lost: list[str], counts: Counter[str]) -> None:
    share = sum(counts[tag] for tag in lost) / counts.total()
    effect = " The search is therefore not guided at all." if len(lost) == len(counts) else ""
    harness.warn(
        f"{len(lost):,} of the {len(counts):,} training concepts have no name that guidance can use, so it loses "
        f"{share:.1%} of the training images' tags.{effect} Names go in cui_names.csv (CUI,Name) in the dataset."
    )
