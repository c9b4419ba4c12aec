"""Precision, recall and F1 of a tagger's labels, averaged in the three usual ways."""

from collections.abc import Sequence
from typing import ClassVar, Literal

import harness


class AverageOptions(harness.Options):
    average: Literal["micro", "macro", "example"] = "micro"
    """micro pools all counts, macro averages each label's score, and example each image's. Also written NAME:macro."""


class LabelF1(harness.Metric):
    """The F1 of a tagger's labels: micro, or as label_f1:macro or label_f1:example."""

    name = "label_f1"
    task = "concepts"
    version = "1"
    options_from = "label_f1"
    option_after_colon = "average"
    measure: ClassVar[Literal["precision", "recall", "f1"]] = "f1"

    class Options(AverageOptions):
        labels: str | None = None
        """The labels that count, with semicolons between them. By default all do, and in macro those of the gold."""

    def score(self, candidates: Sequence[Sequence[str]], references: harness.Split) -> harness.Scores:
        # As for f1, a label's case and the spaces around it do not matter. The gold's spelling is the one shown.
        spellings = {label.strip().upper(): label.strip() for labels in references.concepts for label in labels}

        def spelled(labels: Sequence[str]) -> list[str]:
            return [spellings.get(key, key) for label in labels if (key := label.strip().upper())]

        predicted, gold = list(map(spelled, candidates)), list(map(spelled, references.concepts))
        chosen = None if self.options.labels is None else spelled(self.options.labels.split(";"))
        if unknown := [label for label in chosen or () if label.upper() not in spellings]:
            raise harness.InputError(
                f"No image of the gold has the label {unknown[0]}. Leave it out of {self.options_from}.labels, "
                "and put semicolons between the labels."
            )
        return harness.label_scores(predicted, gold, self.measure, self.options.average, chosen)


class LabelPrecision(LabelF1):
    """The share of a tagger's labels that are in the gold."""

    name = "label_precision"
    version = "1"
    measure = "precision"


class LabelRecall(LabelF1):
    """The share of the gold's labels that a tagger finds."""

    name = "label_recall"
    version = "1"
    measure = "recall"
