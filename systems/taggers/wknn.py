"""The tagger whose neighbours vote with learned weights."""

from typing import NotRequired, TypedDict

from pydantic import Field

import harness
from harness import toolkit

from ..neighbours.image_index import ImageIndex, SourceOptions, names_in_pool

_MAX_K = 100


class Weighted(TypedDict):
    """What `wknn` stores: a weight for each rank of neighbour, the threshold, and the neighbours' concepts."""

    weights: list[float]
    threshold: float
    concepts: list[list[str]]
    ids: NotRequired[list[str]]


class WeightedKnn(harness.Tagger):
    """A weighted vote of the nearest training images, its weights learned by a genetic algorithm."""

    name = "wknn"
    version = "1"
    batch_size = 128

    class Options(SourceOptions):
        k: int = Field(50, ge=1)
        threshold: float = Field(0.35, gt=0, le=1)
        tune: bool = False
        """Choose k (1 to 100) and the threshold (0.1 to 0.9) by validation F1 under linearly falling weights."""
        population: int = Field(500, ge=2)
        generations: int = Field(30, ge=0)
        seed: int = Field(0, ge=0)

    def builds_on(self) -> dict[str, str]:
        return {"index": self.options.index()}

    def learns_from(self) -> tuple[str, ...]:
        return ("concepts", "valid.images")

    def fit(self, data: harness.Training) -> Weighted:
        import numpy as np

        from .genetic import Fitness, evolve

        options, labels = self.options, data.train.concepts
        index, ids = self.parts["index"].model_as(ImageIndex), names_in_pool(data.train)
        neighbours = index.neighbours(data.valid.images, _MAX_K if options.tune else options.k, ids)[0]
        k, threshold = neighbours.shape[1], options.threshold
        if options.tune:
            grid, ranks = np.arange(10, 91, 5) / 100, np.arange(k)
            falling = np.maximum(ranks[:, None] + 1 - ranks, 0).astype(float)
            rough = Fitness(neighbours, labels, data.valid.concepts, grid[0])
            scores = np.stack([rough(falling, each) for each in grid])
            row, column = np.unravel_index(scores.argmax(), scores.shape)
            k, threshold = int(column) + 1, grid[row]
        fitness = Fitness(neighbours[:, :k], labels, data.valid.concepts, threshold)
        weights = evolve(fitness, k, threshold, options.population, options.generations, options.seed)
        return {"weights": weights.tolist(), "threshold": threshold, "concepts": labels, "ids": ids}

    def predict(self, images: harness.Images) -> list[harness.Prediction]:
        import numpy as np

        from .genetic import TOLERANCE, tally

        weights, predictions = np.array(self.state["weights"]), []
        index = self.parts["index"].model_as(ImageIndex)
        for rows in index.neighbours_without_copies(images, len(weights), self.state.get("ids"))[0]:
            concepts, votes = tally(rows, self.state["concepts"])
            used = weights[: len(rows)]
            scores = votes @ used / max(used.sum(), 1e-12)
            predictions += toolkit.choose_concepts(scores[None], concepts, self.state["threshold"] - TOLERANCE, False)
        return predictions
