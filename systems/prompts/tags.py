"""A tagger's concepts for a prompt, no better on the images that it learned from than on new ones."""

import random
from collections.abc import Sequence
from itertools import product
from statistics import fmean
from typing import TypedDict

import harness

from ..neighbours.image_index import names_in_pool

Rows = Sequence[Sequence[str]]

_LENDERS = 500


class Levelled(TypedDict):
    """The concepts' names, the training images' worsened tags, and the F1 before and after."""

    names: dict[str, str]
    replaced: dict[str, list[str]]
    f1: dict[str, float]


class PromptTags(harness.Part):
    """The names of a tagger's concepts. Its training images get as many mistakes as it makes on valid."""

    name = "prompt_tags"
    version = "1"

    class Options(harness.Options):
        tagger: harness.TaggerRef = "knn"

    def learns_from(self) -> tuple[str, ...]:
        return ("images", "concepts", "names")

    def fit(self, data: harness.Training) -> Levelled:
        train, valid = data.train, data.valid
        seen, unseen = ([each.value for each in self.parts["tagger"].predict(split.images)] for split in (train, valid))
        levelled = with_held_out_mistakes(seen, train.concepts, unseen, valid.concepts)
        return {
            "names": dict(data.names),
            "replaced": {
                name: list(now)
                for name, was, now in zip(names_in_pool(train), seen, levelled, strict=True)
                if now != was
            },
            "f1": {
                "train": _mean_f1(seen, train.concepts),
                "train_in_prompts": _mean_f1(levelled, train.concepts),
                "valid": _mean_f1(unseen, valid.concepts),
            },
        }

    def of(self, images: harness.Images) -> list[list[str]]:
        """A concept without a name appears as its CUI."""
        names, replaced = self.state["names"], self.state["replaced"]
        predicted = zip(names_in_pool(images), self.parts["tagger"].predict(images), strict=True)
        return [[names.get(cui) or cui for cui in replaced.get(image, tags.value)] for image, tags in predicted]


def with_held_out_mistakes(predicted: Rows, gold: Rows, held_predicted: Rows, held_gold: Rows) -> Rows:
    """`predicted`, made worse until its F1 is at most that of the held-out images.

    Images in random order take the prediction for the held-out image whose gold is most like theirs, so their
    mistakes are of the kind that new images get. If that is not enough, images lose their tags.
    """
    chance, levelled = random.Random(0), list(predicted)
    order = chance.sample(range(len(gold)), len(gold))
    lenders = list(zip(map(set, held_gold), held_predicted, strict=True))

    def borrowed(wanted: set[str]) -> Sequence[str]:
        drawn = chance.sample(lenders, min(_LENDERS, len(lenders)))
        return max(drawn, key=lambda lender: _f1(lender[0], wanted))[1]

    excess = (_mean_f1(predicted, gold) - _mean_f1(held_predicted, held_gold)) * len(gold)
    for borrowing, image in product((True, False), order):
        if excess <= 0:
            break
        wanted = set(gold[image])
        tags = borrowed(wanted) if borrowing else []
        if (loss := _f1(set(levelled[image]), wanted) - _f1(set(tags), wanted)) > 0:
            levelled[image], excess = tags, excess - loss
    return levelled


def _f1(predicted: set[str], gold: set[str]) -> float:
    return 2 * len(predicted & gold) / max(1, len(predicted) + len(gold))


def _mean_f1(predicted: Rows, gold: Rows) -> float:
    return fmean(_f1(set(one), set(other)) for one, other in zip(predicted, gold, strict=True))
