"""Taggers that show what a score is worth: a baseline, a control and two oracles."""

import random
from collections import Counter

from pydantic import Field

import harness
from harness import toolkit


class Frequent(harness.Tagger):
    """Baseline: the commonest training concepts, for every image."""

    name = "frequent"
    version = "1"
    batch_size = 4096
    needs_images = False

    class Options(harness.Options):
        k: int = Field(3, ge=1, le=100)

    def learns_from(self) -> tuple[str, ...]:
        return ("train.concepts",)

    def fit(self, data: harness.Training) -> list[str]:
        counts = Counter(concept for row in data.train.concepts for concept in row)
        return sorted(counts, key=lambda concept: (-counts[concept], concept))[: self.options.k]

    def predict(self, images: harness.Images) -> list[list[str]]:
        return [self.state] * len(images)


class Shuffled(harness.Tagger):
    """Control: each image gets the concepts predicted for another one."""

    name = "shuffled"
    version = "1"

    class Options(harness.Options):
        tags: harness.TaggerRef = "knn"
        seed: int = 0

    def load(self) -> None:
        self._dealt: dict[tuple, dict[str, list[str]]] = {}

    def predict(self, images: harness.Images) -> list[list[str]]:
        whole = images.whole
        if (whole.split, whole.ids) not in self._dealt:
            tags = dict(zip(whole.ids, self.parts["tags"].predict(whole), strict=True))
            ring = sorted(whole.ids)
            random.Random(self.options.seed).shuffle(ring)
            self._dealt[whole.split, whole.ids] = {ring[at - 1]: tags[giver].value for at, giver in enumerate(ring)}
        dealt = self._dealt[whole.split, whole.ids]
        return [dealt[image_id] for image_id in images.ids]


class Gold(harness.Tagger):
    """Oracle: the gold concepts. Runs that use it are marked and never ranked."""

    name = "gold"
    version = "1"
    oracle = True
    batch_size = 4096

    def predict(self, images: harness.Images) -> list[list[str]]:
        return self.gold(images).concepts


class Noisy(harness.Tagger):
    """Oracle: the gold concepts with seeded mistakes, to see how good a tagger must be for guidance to help."""

    name = "noisy"
    version = "1"
    oracle = True

    class Options(harness.Options):
        rate: float = Field(0.5, ge=0, le=1)
        """The chance of each mistake. A higher rate keeps the mistakes of a lower one."""
        like: harness.TaggerRef | None = None
        """Make this tagger's mistakes, all of them at rate 1. Without one, concepts are swapped for random ones."""
        seed: int = 0

    def learns_from(self) -> tuple[str, ...]:
        return ("train.concepts",)

    def fit(self, data: harness.Training) -> dict[str, int]:
        return Counter(sorted(concept for row in data.train.concepts for concept in row))

    def predict(self, images: harness.Images) -> list[list[str]]:
        theirs = self.parts["like"].predict(images) if self.options.like else [None] * len(images)
        predictions = []
        for image_id, gold, other in zip(images.ids, self.gold(images).concepts, theirs, strict=True):
            chance = random.Random(f"{self.options.seed}:{image_id}")
            tags = self._between(gold, other.value, chance) if other else self._swapped(gold, chance)
            predictions.append(list(dict.fromkeys(tags))[: toolkit.MAX_CONCEPTS])
        return predictions

    def _between(self, gold: list[str], theirs: list[str], chance: random.Random) -> list[str]:
        return [tag for tag in sorted({*gold, *theirs}) if tag in (theirs if self._errs(chance) else gold)]

    def _swapped(self, gold: list[str], chance: random.Random) -> list[str]:
        """A wrong concept is drawn as often as it occurs in training."""
        wrong = {tag: count for tag, count in self.state.items() if tag not in gold}
        drawn = chance.choices(list(wrong), list(wrong.values()), k=len(gold)) if wrong else gold
        return [other if self._errs(chance) else tag for tag, other in zip(gold, drawn, strict=True)]

    def _errs(self, chance: random.Random) -> bool:
        return chance.random() < self.options.rate
