"""Taggers made of other taggers."""

from collections import Counter
from typing import TYPE_CHECKING, Self

from pydantic import Field, model_validator

import harness

from .probabilistic import Thresholded, ThresholdOptions

if TYPE_CHECKING:
    import numpy as np


class Members(harness.Options):
    """The option that every ensemble has."""

    members: list[harness.TaggerRef] = Field(min_length=1)
    """Taggers, run ids or run files."""


def _by_image(system: harness.Tagger, images: harness.Images) -> list[tuple[harness.Prediction, ...]]:
    return list(zip(*(member.predict(images) for member in system.parts.values()), strict=True))


class _Counting(harness.Tagger):
    batch_size = 128

    def needed(self) -> int:
        raise NotImplementedError

    def predict(self, images: harness.Images) -> list[harness.Prediction]:
        predictions = []
        for row in _by_image(self, images):
            votes = Counter(concept for prediction in row for concept in prediction.value).most_common()
            kept = [concept for concept, count in votes if count >= self.needed()]
            predictions.append(harness.Prediction(kept, {concept: count / len(row) for concept, count in votes}))
        return predictions


class Union(_Counting):
    """The concepts that any member predicts."""

    name = "union"
    version = "1"
    Options = Members

    def needed(self) -> int:
        return 1


class Intersection(_Counting):
    """The concepts that every member predicts."""

    name = "intersection"
    version = "1"
    Options = Members

    def needed(self) -> int:
        return len(self.parts)


class Vote(_Counting):
    """The concepts that at least some number of members predict."""

    name = "vote"
    version = "1"

    class Options(Members):
        at_least: int | None = Field(None, ge=1)
        """By default, more than half."""

        @model_validator(mode="after")
        def _reachable(self) -> Self:
            if (self.at_least or 0) > len(self.members):
                raise ValueError(f"at_least cannot exceed the {len(self.members)} members")
            return self

    def needed(self) -> int:
        return self.options.at_least or len(self.parts) // 2 + 1


class SoftVote(Thresholded):
    """The members' mean probabilities, cut at a tuned threshold."""

    name = "soft_vote"
    version = "1"
    batch_size = 128

    class Options(ThresholdOptions, Members):
        pass

    def scores(self, images: harness.Images) -> tuple["np.ndarray", list[str]]:
        import numpy as np

        # A member that gives no probabilities is sure of what it predicts.
        rows = [[each.confidence or dict.fromkeys(each.value, 1.0) for each in row] for row in _by_image(self, images)]
        concepts = sorted({concept for row in rows for member in row for concept in member})
        column, scores = {c: index for index, c in enumerate(concepts)}, np.zeros((len(rows), len(concepts)))
        for index, row in enumerate(rows):
            for member in row:
                scores[index, [column[concept] for concept in member]] += list(member.values())
        return scores / len(self.parts), concepts
