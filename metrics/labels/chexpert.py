"""Scoring CheXpert's 14 observations, whichever labeller read them."""

from collections.abc import Sequence
from functools import cache
from typing import Literal

from pydantic import field_validator

import harness

from ..clinical.observations import OBSERVATIONS, POSITIVE, UNCERTAIN
from .concepts import AverageOptions

LABEL_SETS = {
    14: OBSERVATIONS,
    13: tuple(name for name in OBSERVATIONS if name != "no finding"),
    5: ("cardiomegaly", "edema", "consolidation", "atelectasis", "pleural effusion"),
}


class ObservationOptions(AverageOptions):
    labels: int = 14
    """How many observations count: all 14, the 13 without "no finding", or the usual 5."""
    uncertain: Literal["present", "absent"] = "present"
    """What a hedged finding counts as: present as in f1chexbert and RadEval, or absent as in R2Gen and PromptMRG."""

    @field_validator("labels")
    @classmethod
    def _known_set(cls, value: int) -> int:
        if value not in LABEL_SETS:
            raise ValueError("give 14, 13 or 5")
        return value


def score_observations(
    candidates: Sequence[bytes],
    references: Sequence[bytes | None],
    measure: Literal["precision", "recall", "f1"],
    options: ObservationOptions,
) -> harness.Scores:
    """Each text is given as its class for each observation. The reference's are the truth, and None leaves it out."""
    present = (POSITIVE, UNCERTAIN) if options.uncertain == "present" else (POSITIVE,)

    @cache
    def stated(classes: bytes) -> list[str]:
        return [name for name, each in zip(OBSERVATIONS, classes, strict=True) if each in present]

    gold = [None if classes is None else stated(classes) for classes in references]
    predicted = [stated(classes) for classes in candidates]
    return harness.label_scores(predicted, gold, measure, options.average, LABEL_SETS[options.labels])
