"""The tagger that takes the commonest concepts of an image's neighbours."""

from collections import Counter
from typing import TYPE_CHECKING, Annotated, NotRequired, TypedDict

from pydantic import Field

import harness
from harness import toolkit

from ..neighbours.image_index import ImageIndex, SourceOptions, names_in_pool
from .final_fit import held_out_stats

if TYPE_CHECKING:
    import numpy as np

_MAX_K = 100


class Rule(TypedDict):
    """How many neighbours count, and how far behind the commonest concept another may be."""

    k: int
    t1: float
    t2: float


class Labelled(Rule):
    """What `knn` stores: its rule, and the concepts of each image that can be a neighbour."""

    concepts: list[list[str]]
    ids: NotRequired[list[str]]


class Knn(harness.Tagger):
    """Up to four of the most frequent concepts among the nearest training images."""

    name = "knn"
    version = "1"
    batch_size = 128

    class Options(SourceOptions):
        k: int = Field(33, ge=1)
        t1: float = Field(0.58, ge=0, le=1)
        """Keep the second concept if its frequency falls short of the first's by less than this share."""
        t2: float = Field(0.65, ge=0, le=1)
        """The same for the third and the fourth."""
        tune: bool = False
        """Choose k (1 to 100), t1 and t2 (0.3 to 0.9) by validation F1 instead."""
        final_fit: Annotated[bool, harness.Added(False)] = False
        """Take neighbours from valid too, after any tuning."""

    def builds_on(self) -> dict[str, str]:
        return {"index": self.options.index("final" if self.options.final_fit else "train")}

    def learns_from(self) -> tuple[str, ...]:
        if self.options.tune:
            return ("concepts", "valid.images")
        return ("concepts",) if self.options.final_fit else ("train.concepts",)

    def fit(self, data: harness.Training) -> Labelled:
        options = self.options
        chosen = self._tune(data) if options.tune else Rule(k=options.k, t1=options.t1, t2=options.t2)
        splits = [data.train, data.valid] if options.final_fit else [data.train]
        return {**chosen, "concepts": [row for each in splits for row in each.concepts], "ids": names_in_pool(*splits)}

    def embed(self, images: harness.Images) -> "np.ndarray":
        """One vector an image, for the systems that look for neighbours."""
        return self.parts["index"].model_as(ImageIndex).embed(images)

    def predict(self, images: harness.Images) -> list[harness.Prediction]:
        state, predictions = self.state, []
        limits = [1, state["t1"], state["t2"], state["t2"]]
        tuned = {"k": state["k"], "t1": state["t1"], "t2": state["t2"]} if self.options.tune else {}
        held_out, among = held_out_stats(self.options.final_fit, images), state.get("ids")
        if held_out:
            # They come first, so the positions stay those of the concepts.
            among = [name for name in state["ids"] if name.startswith("train/")]
        for rows in self.parts["index"].model_as(ImageIndex).neighbours_without_copies(images, state["k"], among)[0]:
            # Equally frequent concepts stay in the order of the nearest neighbour that has them.
            ranked = Counter(concept for row in rows for concept in state["concepts"][row]).most_common()
            kept = [
                c for (c, n), limit in zip(ranked, limits, strict=False) if (ranked[0][1] - n) / ranked[0][1] < limit
            ]
            shares = {c: round(n / len(rows), 6) for c, n in ranked}
            predictions.append(harness.Prediction(kept, shares, stats=tuned | held_out))
        return predictions

    def _tune(self, data: harness.Training) -> Rule:
        import numpy as np

        index, labels = self.parts["index"].model_as(ImageIndex), data.train.concepts
        neighbours = index.neighbours(data.valid.images, _MAX_K, names_in_pool(data.train))[0]
        golds = [set(row) for row in data.valid.concepts]
        sizes, counters = np.array([len(gold) for gold in golds]), [Counter[str]() for _ in golds]
        grid = np.arange(30, 91, 2) / 100
        best: tuple[float, Rule] = (-1.0, Rule(k=1, t1=0, t2=0))
        with harness.progress("Tuning knn", neighbours.shape[1]) as advance:
            for k, column in enumerate(neighbours.T, 1):
                shortfall, right = np.full((4, len(golds)), np.inf), np.zeros((4, len(golds)), dtype=int)
                for image, (counter, row) in enumerate(zip(counters, column, strict=True)):
                    counter.update(labels[row])
                    top = counter.most_common(4)
                    for rank, (concept, count) in enumerate(top):
                        shortfall[rank, image] = (top[0][1] - count) / top[0][1]
                        right[rank, image] = concept in golds[image]
                kept = (shortfall < grid[:, None, None]).astype(int)
                hits = kept * right
                by_t1, by_t2 = np.s_[:, None, :2], np.s_[None, :, 2:]
                scores = toolkit.f1_of(
                    hits[by_t1].sum(2) + hits[by_t2].sum(2), kept[by_t1].sum(2) + kept[by_t2].sum(2), sizes
                )
                means = scores.mean(2)
                if means.max() > best[0]:
                    first, second = np.unravel_index(means.argmax(), means.shape)
                    best = means.max(), {"k": k, "t1": float(grid[first]), "t2": float(grid[second])}
                advance(1)
        return best[1]
