"""`findings_f1` and its kin: CheXpert's observations, as our own reader finds them in both texts."""

import math
from collections.abc import Sequence
from typing import ClassVar, Literal

import harness

from ..clinical.facts import READER_VERSION, FactOptions, ReaderMetric
from .chexpert import ObservationOptions, score_observations


class FindingsF1(ReaderMetric):
    """The F1 of the chest findings that a report states. It needs no download, and is not CheXbert."""

    name = "findings_f1"
    version = READER_VERSION
    caveat = "It reads CheXpert's observations by rules. It is not CheXbert, and does not compare with CheXbert's F1."
    several_references = True
    option_after_colon = "average"
    measure: ClassVar[Literal["precision", "recall", "f1"]] = "f1"

    class Options(ObservationOptions, FactOptions):
        labels: int = 13
        """How many observations count: the 13 without "no finding", all 14, or the usual 5."""

    def score(self, candidates: Sequence[str], references: harness.Split) -> harness.Scores:
        run = self.read_run(candidates, references)
        scores = score_observations(run.candidate_observations, run.reference_observations, self.measure, self.options)
        if not any(image["right"] or image["missed"] for image in scores.details or ()):
            # Every system would score 0, and the board would rank them by nothing.
            reason = "No reference states one of its chest findings, so it covers none of these images."
            return harness.Scores([math.nan] * len(candidates), notes=[reason])
        return scores


class FindingsPrecision(FindingsF1):
    """The share of a report's chest findings that its reference states."""

    name = "findings_precision"
    version = READER_VERSION
    options_from = "findings_f1"
    measure = "precision"


class FindingsRecall(FindingsF1):
    """The share of the reference's chest findings that a report states."""

    name = "findings_recall"
    version = READER_VERSION
    options_from = "findings_f1"
    measure = "recall"
