"""Guided decoding beside transformers' `generate`, and a sweep beside one run, on the compact captioner.

Usage: python benchmarks/decoding.py DATA [--images 32] [--only generate,guidance,proposals,sweeps,example,agreement]

Models are fitted in HARNESS_HOME if they are missing. Every timing starts from image files and includes the vision
tower; loading the models and predicting the tags are left out.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import harness
from harness.execution.choosing import merged
from harness.execution.job import Job
from harness.execution.settings import Settings
from harness.execution.suites import load_suite, sweeps_of

EXAMPLE = Path(__file__).resolve().parent.parent / "examples" / "penalty.py"


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


class Contest:
    def __init__(self, data: str, images: int) -> None:
        self.job = job = Job(Settings(data=data, split="test", limit=images, plugin=[str(EXAMPLE)]))
        self.images = job.split("captions").images
        self.plain, self.guided = job.planner.resolve("instructblip"), job.planner.resolve("tuples_dmm")
        self.suite = list(merged(sweeps_of(job, load_suite("tuples-dmm"))))
        job.runner.fit(self.guided)
        job.runner.predict([self.guided.parts["tags"]], self.images)
        self.part = job.runner.loaded(self.plain.parts["model"])
        self.part.cache = harness.Cache(Path(tempfile.gettempdir()) / "harness-no-cache", cap=0)
        job.runner.run_batch([self.plain, *self.suite], self.images[:2])

    def ours(self, nodes: list) -> list[list[str]]:
        return [[each.value for each in run] for run in self.job.runner.run_batch(nodes, self.images)[0]]

    def theirs(self, batch: int) -> list[str]:
        network, options, captions = self.part._network, self.plain.options, []
        for start in range(0, len(self.images), batch):
            pictures = list(self.images[start : start + batch])
            inputs = network.processor(images=pictures, text=[options.prompt] * len(pictures), return_tensors="pt")
            tokens = network.model.generate(
                **inputs.to(network.model.device),
                num_beams=options.beams,
                min_new_tokens=options.min_tokens,
                max_new_tokens=options.max_tokens,
                no_repeat_ngram_size=options.no_repeat_ngram,
            )
            captions += [text.strip() for text in network.processor.batch_decode(tokens, skip_special_tokens=True)]
        return captions

    def medians(self, *contenders: list, repeats: int) -> list[float]:
        """In turns, so that a change in the machine's load hits all alike."""
        rounds = [[timed(lambda nodes=nodes: self.ours(nodes))[0] for nodes in contenders] for _ in range(repeats)]
        return [statistics.median(times) / len(self.images) for times in zip(*rounds, strict=True)]

    def generate(self) -> None:
        [guided], [unguided] = self.medians([self.guided], repeats=3), self.ours([self.plain])
        for batch in (1, 4, 8, 16, 32):
            seconds, captions = timed(lambda batch=batch: self.theirs(batch))
            each, same = seconds / len(captions), sum(a == b for a, b in zip(captions, unguided, strict=True))
            print(f"generate, {batch} a call: {each:.3f} s an image; ours {guided:.3f} s, {each / guided:.1f}× faster")
            print(f"  {same} of {len(captions)} captions equal our unguided ones")

    def guidance(self) -> None:
        plain, zero, guided = self.medians(
            [self.plain], [self.job.planner.resolve("tuples_dmm(alpha=0)")], [self.guided], repeats=5
        )
        print(
            f"unguided {plain:.3f} s an image; tuples_dmm {guided / plain - 1:+.1%}, at alpha 0 {zero / plain - 1:+.1%}"
        )

    def proposals(self) -> None:
        node = self.job.planner.resolve("proposals")
        self.job.runner.fit(node)
        plain, proposing = self.medians([self.plain], [node], repeats=3)
        print(f"unguided {plain:.3f} s an image; proposals {proposing / plain:.2f}×")

    def sweeps(self) -> None:
        one, eight, suite = self.medians([self.guided], self.suite[:8], self.suite, repeats=3)
        print(f"one run {one:.3f} s an image; 8 alphas {eight / one:.2f}×; {len(self.suite)} runs {suite / one:.2f}×")

    def example(self) -> None:
        """The penalty of examples/penalty.py, at the thesis's values of α and over a wider range."""
        thesis, wide = [node.options.alpha for node in self.suite[:8]], [tenths / 10 for tenths in range(8)]
        runs = [[self.job.planner.resolve(f"mention(alpha={a})") for a in alphas] for alphas in ([0.2], thesis, wide)]
        one, near, far = self.medians(*runs, repeats=3)
        print(f"the example: one run {one:.3f} s an image; 8 alphas {near / one:.2f}×; 0 to 0.7 {far / one:.2f}×")

    def agreement(self) -> None:
        together = [caption for run in self.ours(self.suite) for caption in run]
        alone = [caption for node in self.suite for caption in self.ours([node])[0]]
        print(
            f"in the suite and alone: {sum(a == b for a, b in zip(together, alone, strict=True))} of {len(alone)} equal"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--images", type=int, default=32)
    parser.add_argument("--only", default="generate,guidance,proposals,sweeps,example,agreement")
    arguments = parser.parse_args()
    contest = Contest(arguments.data, arguments.images)
    for name in arguments.only.split(","):
        getattr(contest, name)()
