"""Choosing among captioners by their ROUGE-1 on `valid`."""

from typing import TypedDict

from pydantic import Field

import harness


class Choice(TypedDict):
    """The position of the best captioner, and the score of each."""

    best: int
    rouge1: list[float]


class BestOnValid(harness.Part):
    """Which of several captioners has the best ROUGE-1 on valid."""

    name = "best_on_valid"
    version = "1"

    class Options(harness.Options):
        candidates: list[harness.CaptionerRef] = Field(min_length=1)

    def learns_from(self) -> tuple[str, ...]:
        return ("valid.images", "valid.captions")

    def fit(self, data: harness.Training) -> Choice:
        from .overlap import mean_rouge

        valid, (first, *others) = data.valid, self.parts.values()
        first.predict(valid.images, *others)
        runs = [[prediction.value for prediction in part.predict(valid.images)] for part in self.parts.values()]
        scores = [mean_rouge(captions, valid.captions) for captions in runs]
        return {"best": scores.index(max(scores)), "rouge1": scores}
