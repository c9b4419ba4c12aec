"""How a lexical metric reads a caption: as the organizers do, as the COCO toolkit or R2Gen does, or as it is."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Annotated, Literal

import harness
from harness import toolkit

from ..references import References
from ..text import TextOptions
from .reports import cleaned_report, looks_raw, looks_tokenized
from .treebank import treebank_tokens

Tokenizer = Literal["clef", "coco", "r2gen", "stops", "none"]


class WordOptions(TextOptions):
    tokenizer: Tokenizer = "coco"
    """The preprocessing: the organizers', the COCO toolkit's, R2Gen's, only splitting off full stops, or none."""


class ClefFirstOptions(WordOptions):
    """Of the metrics that ImageCLEFmedical reports too."""

    tokenizer: Annotated[Tokenizer, harness.Added("clef")] = "clef"
    """The preprocessing: the organizers', the COCO toolkit's, R2Gen's, only splitting off full stops, or none."""


class WordMetric(harness.Metric):
    Options = WordOptions

    def check(self) -> None:
        # The toolkit's code is known, which the organizers' is not.
        self.unconfirmed = self.unconfirmed and self.options.tokenizer == "clef"

    def words(self, captions: Sequence[str]) -> tuple[str, ...]:
        """Each caption's words, with one space between them. Without a tokenizer, the captions as they are."""
        if self.options.tokenizer == "none":
            return tuple(captions)
        if self.options.tokenizer == "stops":
            return tuple(" ".join(caption.replace(".", " .").split()) for caption in captions)
        if self.options.tokenizer == "coco":
            return _as_coco(tuple(captions))
        if self.options.tokenizer == "r2gen":
            return _as_r2gen(tuple(captions))
        return tuple(" ".join(text.split()) for text in toolkit.preprocess(captions, self.options.numbers))

    def sides(self, candidates: Sequence[str], split: harness.Split) -> tuple[tuple[str, ...], References]:
        """The words of the candidates, and those of all the references."""
        gold = References.of(split.references)
        return self.words(candidates), gold._replace(texts=self.words(gold.texts))

    def tokenizer_notes(self, candidates: Sequence[str], split: harness.Split) -> list[str]:
        tokenizer, sides = self.options.tokenizer, {"references": split.captions, "candidates": candidates}
        looks_wrong = looks_raw if tokenizer == "none" else looks_tokenized
        which = " and ".join(name for name, texts in sides.items() if looks_wrong(texts))
        if not which or tokenizer in ("r2gen", "stops"):
            return []
        if tokenizer == "none":
            return [
                f"The {which} do not look tokenized, and under tokenizer=none a word keeps its capital and its full "
                "stop. The protocol r2gen_raw cleans reports first, as R2Gen does, and tokenizer=stops only splits off "
                "full stops."
            ]
        return [
            f"The {which} look tokenized already, and tokenizer={tokenizer} drops their full stops. Papers on report "
            "generation count those as words: for their values, choose the protocol r2gen, or set tokenizer=none."
        ]


# The references and a few runs, since seven metrics ask for each.
@lru_cache(maxsize=8)
def _as_coco(captions: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(treebank_tokens(captions))


@lru_cache(maxsize=8)
def _as_r2gen(captions: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(map(cleaned_report, captions))


def pooled_or_mean(
    pooling: str, statistics: Sequence[Sequence[float]], corpus: bool, notes: Sequence[str] = ()
) -> harness.Scores:
    scores = harness.Scores.pooled(pooling, statistics, notes)
    return scores if corpus else harness.Scores(scores.per_image, notes=notes)


def closest_length(length: int, lengths: Sequence[int]) -> int:
    """The reference length that BLEU's penalty for brevity takes: the shorter of two that are equally close."""
    return min(lengths, key=lambda other: (abs(other - length), other))
