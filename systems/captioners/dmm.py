"""DMMCS and Tuples-DMM: beam search, steered to express an image's tags as strongly as training captions do."""

from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

import harness
from harness import toolkit

from ..tags.statistics import TagStatistics
from ..tags.tuples import TupleStatistics
from ..tags.word_vectors import WordVectors
from ..tags.wordings import TagWordings
from .best_on_valid import BestOnValid

if TYPE_CHECKING:
    from ..tags.lexicon import Target

Alpha = Annotated[float, Field(ge=0, le=1)] | Literal["auto"]
_ALPHAS_TRIED = {"paper": (0, 0.1, 0.2, 0.3, 0.5, 0.7, 0.8, 0.9), "cumulative": (0, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3)}


class Dmmcs(toolkit.Guided):
    """Guided decoding: each tag should be expressed as strongly as in its training captions."""

    name = "dmmcs"
    version = "1"
    stats_parts = ("wordings",)

    class Options(TagStatistics.Options):
        alpha: Alpha = 0.1
        """The weight of the penalty, from 0 (plain beam search) to 1. auto picks it by ROUGE-1 on valid."""
        scoring: Literal["paper", "cumulative"] = "paper"
        """The papers' formula, or the published code's much stronger penalty that adds up over the steps."""
        reduce: Literal["auto", "mean", "sum"] = "auto"
        """How single tags' penalties combine. auto sums them under cumulative scoring, as the published code does."""
        tags: harness.TaggerRef = "knn"
        """Any tagger. shuffled is a control, and gold an oracle."""
        captioner: harness.CaptionerRef = "instructblip"
        """The model to guide, with its beams and lengths."""

    def builds_on(self) -> dict[str, str]:
        options = self.options
        # These first, so that a warning of missing names comes before the long training.
        parts = {
            "words": harness.spec(WordVectors.name, vectors=options.vectors),
            "statistics": harness.spec(TagStatistics.name, vectors=options.vectors),
            "wordings": TagWordings.name,
        } | super().builds_on()
        if options.alpha == "auto":
            tried = [
                harness.spec(self.name, **options.model_dump() | {"alpha": a}) for a in _ALPHAS_TRIED[options.scoring]
            ]
            parts["alpha"] = harness.spec(BestOnValid.name, candidates=tried)
        return parts

    def load(self) -> None:
        from ..tags.lexicon import Lexicon

        statistics = self.parts["statistics"]
        self.lexicon: Lexicon = Lexicon(
            statistics.key, self.parts["words"].model_as(WordVectors).state, statistics.model_as(TagStatistics).state
        )

    def target(self, tags: list[int]) -> "Target":
        reduce, scoring = self.options.reduce, self.options.scoring
        return self.lexicon.single_target(tags, reduce == "sum" or (reduce == "auto" and scoring == "cumulative"))

    def facts(self, target: "Target") -> dict[str, float]:
        return {}

    def weight(self) -> float:
        if self.options.alpha == "auto":
            return float(_ALPHAS_TRIED[self.options.scoring][self.parts["alpha"].model_as(BestOnValid).state["best"]])
        return self.options.alpha

    def penalty(self, images: harness.Images) -> toolkit.TargetPenalty:
        lexicon, predicted = self.lexicon, [tags.value for tags in self.parts["tags"].predict(images)]
        targets = [self.target(lexicon.known(tags)) for tags in predicted]
        stats = [self.facts(target) for target in targets]
        for each, tags in zip(stats, predicted, strict=True) if lexicon.lost else []:
            each["tags_lost"] = len(lexicon.lost.intersection(tags))
        return toolkit.TargetPenalty(lexicon.key, lexicon.word_rows, lexicon.cosines, targets, stats)

    def phrases_wanted(self, images: harness.Images) -> list[list[toolkit.Wanted]]:
        wordings = self.parts["wordings"].model_as(TagWordings)
        return [wordings.wanted(dict.fromkeys(tags.value, 1.0)) for tags in self.parts["tags"].predict(images)]


class TuplesDmm(Dmmcs):
    """Guided decoding with each tag's target taken from the training captions that it shares with another tag."""

    name = "tuples_dmm"
    version = "1"

    class Options(Dmmcs.Options):
        alpha: Alpha = 0.2
        """The weight of the penalty, from 0 (plain beam search) to 1. auto picks it by ROUGE-1 on valid."""
        pairs: Literal["dissimilar", "all", "rare"] = "dissimilar"
        """Keep the most dissimilar pairs, all of them, or the most dissimilar once frequent tags are dropped."""
        frequent: int | None = Field(None, ge=0)
        """How many tags rare drops. By default the thesis's eleven, or the top five of another vocabulary."""
        size: Annotated[int, harness.Added(2)] = Field(2, ge=2)
        """The number of tags in a tuple. One that training has not seen backs off to its largest parts that it has."""

    def builds_on(self) -> dict[str, str]:
        tuples = {"tuples": harness.spec(TupleStatistics.name, vectors=self.options.vectors)}
        return super().builds_on() | (tuples if self.options.size > 2 else {})

    def load(self) -> None:
        super().load()
        self._dropped = self.lexicon.frequent(self.options.frequent) if self.options.pairs == "rare" else set()

    def target(self, tags: list[int]) -> "Target":
        paired = [tag for tag in tags if tag not in self._dropped]
        if len(paired) < 2:
            return super().target(tags)
        size, only_dissimilar = self.options.size, self.options.pairs != "all"
        if size == 2:
            return self.lexicon.pair_target(paired, only_dissimilar)
        return self.lexicon.tuple_target(
            paired, size, only_dissimilar, self.parts["tuples"].model_as(TupleStatistics).wanted
        )

    def facts(self, target: "Target") -> dict[str, float]:
        return {"pairs_used": target.pairs_used} | (
            {"tuples_used": target.tuples_used} if self.options.size > 2 else {}
        )
