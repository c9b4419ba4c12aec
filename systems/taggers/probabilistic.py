"""What the taggers that cut probabilities at a threshold have in common."""

from typing import TYPE_CHECKING, Annotated, Literal, Self, TypedDict

from pydantic import Field, model_validator

import harness
from harness import toolkit

if TYPE_CHECKING:
    import numpy as np


class ThresholdOptions(harness.Options):
    """How probabilities become concepts."""

    threshold: Annotated[float, Field(ge=0, le=1)] | Literal["auto", "per_concept"] = "auto"
    """auto searches 0.10 to 0.99 for validation F1; per_concept then tunes each frequent concept's own."""
    keep_best: bool = False
    """Always keep the likeliest concept."""
    pull: Annotated[float, harness.Added(0.0)] = Field(0.0, ge=0)
    """With per_concept, a concept with n validation images moves only n / (n + pull) of the way to its own best."""

    @model_validator(mode="after")
    def _pulls_something(self) -> Self:
        if self.pull and self.threshold != "per_concept":
            raise ValueError("pull acts on each concept's own threshold. Set threshold=per_concept too")
        return self


class Thresholds(TypedDict):
    """The common threshold, and that of each concept which has another."""

    usual: float
    own: dict[str, float]


class Thresholded(harness.Tagger):
    """A tagger that defines only `scores`. Its thresholds are tuned on `valid`."""

    Options = ThresholdOptions

    def scores(self, images: harness.Images) -> tuple["np.ndarray", list[str]]:
        """A probability for each image and concept, and the concepts."""
        raise NotImplementedError

    def learns_from(self) -> tuple[str, ...]:
        return ("valid.images", "valid.concepts") if isinstance(self.options.threshold, str) else ()

    def fit(self, data: harness.Training) -> Thresholds:
        options = self.options
        if not isinstance(options.threshold, str):
            return {"usual": options.threshold, "own": {}}
        scores, concepts = self.scores(data.valid.images)
        usual = toolkit.tune_thresholds(scores, concepts, data.valid.concepts, False, options.keep_best)
        own = usual
        if options.threshold == "per_concept":
            own = toolkit.tune_thresholds(scores, concepts, data.valid.concepts, True, options.keep_best, options.pull)
        moved = {concept: new for concept, old, new in zip(concepts, usual, own, strict=True) if new != old}
        return {"usual": usual[0] if concepts else 0.5, "own": moved}

    def predict(self, images: harness.Images) -> list[harness.Prediction]:
        import numpy as np

        scores, concepts = self.scores(images)
        thresholds = np.array([self.state["own"].get(concept, self.state["usual"]) for concept in concepts])
        return toolkit.choose_concepts(scores, concepts, thresholds, self.options.keep_best)
