"""CheXbert's F1 and SembScore (Smit et al., 2020; Yu et al., 2023)."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import ClassVar, Literal

from pydantic import Field

import harness

from ..runtime.batching import parts
from ..runtime.models import ModelMetric, ModelOptions, cut_note, if_present, share
from .chexpert import ObservationOptions, score_observations
from .labeller import LIMIT, Labeller, Reading


class LabellerOptions(ModelOptions):
    model: harness.Checkpoint = "StanfordAIMI/RRG_scorers/chexbert.pth"
    """CheXbert's weights. Stanford licenses their commercial use separately."""
    tokens: harness.Checkpoint = "google-bert/bert-base-uncased/vocab.txt"
    """The word pieces of the model that it was trained from."""


class _LabellerMetric(ModelMetric):
    """A metric on CheXbert's reading of both texts. All of them share one model and one cache."""

    Options = LabellerOptions

    def check(self) -> None:
        for name, example in ((self.options.model, "chexbert.pth"), (self.options.tokens, "vocab.txt")):
            if (path := if_present(name)) and not path.is_file():
                raise harness.Unavailable(f"{path} is a folder. Give the file, such as {example}.")

    def _readings(self, candidates: Sequence[str], references: harness.Split) -> Iterator[tuple[Reading, Reading]]:
        """A part of the split at a time, so that few embeddings are in memory at once."""
        labeller = share(self, Labeller.identity(self), lambda: Labeller(self, self.options.tokens))
        for part, label in parts(len(candidates), self.name):
            ours, theirs = candidates[part], references.captions[part]
            readings = labeller.read([*ours, *theirs], label)
            yield from zip(readings[: len(ours)], readings[len(ours) :], strict=True)


class CheXbert(_LabellerMetric):
    """CheXbert's F1 on 14 observations: micro, or as chexbert:macro or chexbert:example."""

    name = "chexbert"
    version = "1"
    options_from = "chexbert"
    option_after_colon = "average"
    measure: ClassVar[Literal["precision", "recall", "f1"]] = "f1"

    class Options(ObservationOptions, LabellerOptions):
        pass

    def score(self, candidates: Sequence[str], references: harness.Split) -> harness.Scores:
        predicted, gold, any_cut = [], [], False
        for ours, theirs in self._readings(candidates, references):
            predicted.append(ours.classes)
            gold.append(theirs.classes)
            any_cut |= ours.was_cut or theirs.was_cut
        scores = score_observations(predicted, gold, self.measure, self.options)
        return replace(scores, notes=[cut_note(LIMIT)]) if any_cut else scores


class CheXbertPrecision(CheXbert):
    """CheXbert's precision."""

    name = "chexbert_precision"
    version = "1"
    measure = "precision"


class CheXbertRecall(CheXbert):
    """CheXbert's recall."""

    name = "chexbert_recall"
    version = "1"
    measure = "recall"


class CheXbert5(CheXbert):
    """CheXbert's F1 on cardiomegaly, edema, consolidation, atelectasis and pleural effusion."""

    name = "chexbert5"
    version = "1"

    class Options(CheXbert.Options):
        labels: int = Field(5, ge=5, le=5)
        """Always 5."""


class SembScore(_LabellerMetric):
    """The cosine of CheXbert's embeddings of the two reports."""

    name = "sembscore"
    version = "1"
    options_from = "chexbert"
    separable = True

    def score(self, candidates: Sequence[str], references: harness.Split) -> harness.Scores:
        cosines, any_cut = [], False
        for ours, theirs in self._readings(candidates, references):
            cosines.append(float(ours.direction @ theirs.direction))
            any_cut |= ours.was_cut or theirs.was_cut
        return harness.Scores(cosines, notes=[cut_note(LIMIT)] if any_cut else [])
