"""The source of plug-ins whose results follow their seeds."""

PLUGIN = """
import random
from typing import Annotated
import harness

class Dice(harness.Part):
    name = "dice"
    class Options(harness.Options):
        seed: int = 0
    def learns_from(self):
        return ["train.concepts"]
    def fit(self, data):
        return random.Random(self.options.seed).sample(sorted({c for row in data.train.concepts for c in row}), 3)

class Lucky(harness.Tagger):
    name = "lucky"
    class Options(harness.Options):
        seed: int = 0
        k: int = 2
    def builds_on(self):
        return {"dice": harness.spec("dice", seed=self.options.seed)}
    def predict(self, images):
        return [self.parts["dice"].model.state[: self.options.k]] * len(images)

class Hiding(harness.Tagger):
    name = "hiding"
    def builds_on(self):
        return {"dice": "dice"}
    def predict(self, images):
        return [self.parts["dice"].model.state] * len(images)

class Own(harness.Tagger):
    name = "own"
    class Options(harness.Options):
        name: str = ""
        seeds: list[int] = []
        sizes: list[int] | None = None
    def predict(self, images):
        return [[]] * len(images)

class Cut(harness.Tagger):
    name = "cut"
    class Options(harness.Options):
        row: int = 2
        keep: Annotated[int, harness.PredictOnly()] = 1
        extra: Annotated[harness.TaggerRef | None, harness.PredictOnly] = None
    def fit(self, data):
        return {"tags": data.train.concepts[self.options.row], "seen": [self.options.keep, list(self.parts)]}
    def predict(self, images):
        assert self.state["seen"] == [1, []]
        more = self.parts["extra"].predict(images)[0].value if self.parts else []
        return [self.state["tags"][: self.options.keep] + more] * len(images)
"""
