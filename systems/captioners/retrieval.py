"""Captioners that choose among existing captions."""

import random
from typing import Self

from pydantic import Field, model_validator

import harness

from ..neighbours.caption_pool import CaptionPool
from ..neighbours.image_index import ImageIndex, NeighbourOptions, index_of
from .members import MemberOptions, members_captions

_JUDGES = 2000


class Constant(harness.Captioner):
    """Baseline: the one training caption with the best ROUGE-1 against the others, for every image."""

    name = "constant"
    version = "1"
    batch_size = 4096
    needs_images = False

    def learns_from(self) -> tuple[str, ...]:
        return ("train.captions",)

    def fit(self, data: harness.Training) -> str:
        import numpy as np

        from .overlap import Bags, rouge_table

        captions = data.train.captions
        rows = Bags().rows(captions)
        judges = rows[random.Random(0).sample(range(len(captions)), min(_JUDGES, len(captions)))]
        means = [rouge_table(rows[start : start + 2000], judges).mean(1) for start in range(0, len(captions), 2000)]
        return captions[np.concatenate(means).argmax()]

    def predict(self, images: harness.Images) -> list[str]:
        return [self.state] * len(images)


class Nearest(harness.Captioner):
    """Baseline: the caption of the nearest training image."""

    name = "nearest"
    version = "1"
    batch_size = 128
    Options = NeighbourOptions

    def builds_on(self) -> dict[str, str]:
        return {"index": index_of(self.options.tagger), "pool": CaptionPool.name}

    def predict(self, images: harness.Images) -> list[str]:
        pool = self.parts["pool"].model_as(CaptionPool)
        return [
            pool.state[row] for [row] in self.parts["index"].model_as(ImageIndex).neighbours(images, 1, pool.ids)[0]
        ]


class Consensus(harness.Captioner):
    """Minimum Bayes risk: of the neighbours' and the members' captions, the one closest to all by ROUGE-1."""

    name = "consensus"
    version = "1"

    class Options(MemberOptions):
        members_vote: bool = True
        """Whether the members' captions count as evidence, or only as candidates."""
        k: int = Field(20, ge=0)
        """This many neighbours' captions are candidates and evidence."""
        candidates: int = Field(0, ge=0)
        """Where this exceeds k, the captions of this many neighbours are candidates."""
        tagger: harness.TaggerRef = "cnn_ffnn"
        """Whose embeddings find the neighbours."""

        @model_validator(mode="after")
        def _has_evidence(self) -> Self:
            if not self.k and not (self.members and self.members_vote):
                raise ValueError("there is no evidence to choose by. Set k above 0, or give members that vote")
            return self

    def builds_on(self) -> dict[str, str]:
        members = {name: text for name, text in super().builds_on().items() if name.startswith("members.")}
        if not self.options.k and not self.options.candidates:
            return members
        return members | {"index": index_of(self.options.tagger), "pool": CaptionPool.name}

    def load(self) -> None:
        from .overlap import Bags

        self._bags = Bags()
        self._captions = self.parts["pool"].model.state if "pool" in self.parts else []
        self._rows = self._bags.rows(self._captions)

    def predict(self, images: harness.Images) -> list[str]:
        import numpy as np

        from .overlap import rouge_table, stacked

        options, chosen = self.options, []
        neighbours = np.zeros((len(images), 0), dtype=int)
        if "index" in self.parts:
            index, pool = self.parts["index"].model_as(ImageIndex), self.parts["pool"].model_as(CaptionPool)
            neighbours = index.neighbours(images, max(options.k, options.candidates), pool.ids)[0]
        for written, near in zip(members_captions(self, images), neighbours, strict=True):
            rows = stacked(self._bags.rows(written), self._rows[near])
            voters = np.arange(0 if options.members_vote else len(written), len(written) + min(options.k, len(near)))
            agreement, weights = rouge_table(rows, rows[voters]), np.ones((rows.shape[0], len(voters)))
            # A caption's agreement with itself is no evidence.
            weights[voters, np.arange(len(voters))] = 0
            best = int(((agreement * weights).sum(1) / np.maximum(weights.sum(1), 1)).argmax())
            chosen.append(written[best] if best < len(written) else self._captions[near[best - len(written)]])
        return chosen
