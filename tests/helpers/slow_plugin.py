"""Systems and a metric that log their work and can be held at any point, for the tests that disturb a run."""

import os
import signal
import time
from pathlib import Path

from slow_plugin_helper import brightness

import harness


def note(event):
    with open(os.environ["EVENTS"], "a") as file:
        file.write(f"{event}\n")
    time.sleep(float(os.environ.get("PAUSE", "0")))


class Steady(harness.Captioner):
    name = "steady"
    version = os.environ.get("VERSION")
    batch_size = 2

    class Options(harness.Options):
        suffix: str = ""
        tags: harness.TaggerRef = "frequent"

    def builds_on(self):
        return super().builds_on() | {"memory": "memory"}

    def load(self):
        note(f"load {os.getpid()} {os.environ.get('NODE')}")

    def predict(self, images):
        note(f"batch {images.ids[0]}")
        fuse = Path(os.environ["EVENTS"]).with_name("fuse")
        if images.ids[0].endswith("4") and fuse.exists():
            fuse.unlink()
            os.kill(os.getpid(), signal.SIGKILL)
        captions, tags = self.parts["memory"].model.state, self.parts["tags"].predict(images)
        return [
            f"{captions[brightness(i) % len(captions)]} {t.value[0]}{self.options.suffix}"
            for i, t in zip(images, tags, strict=True)
        ]


class Memory(harness.Part):
    name = "memory"
    version = os.environ.get("VERSION")

    def fit(self, data):
        note("fit")
        return data.train.captions


class Length(harness.Metric):
    name = "length"
    separable = True

    def score(self, candidates, references):
        note("score")
        return [len(a) * len(b) / len(references.whole) for a, b in zip(candidates, references.captions, strict=True)]
