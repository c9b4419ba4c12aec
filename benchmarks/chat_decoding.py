"""Guided decoding on a chat model beside transformers' `generate`, and a sweep beside one run.

Usage: python benchmarks/chat_decoding.py DATA [--images 16] [--batches 1,4,16] [--precision bf16]

Every timing starts from image files and leaves out loading the model. The tags are the gold ones of valid. Times are
the processor's, which other programs disturb less than the clock; they add up over threads.
"""

import argparse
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
from harness.systems.prompts.context import prompts

SMOLVLM = "vlm(model=HuggingFaceTB/SmolVLM-256M-Instruct, image_size=256, tiling=false, precision={})"


def main(data: str, count: int, batches: list[int], captioner: str, cache: harness.Cache) -> None:
    job = Job(Settings(data=data, split="valid", limit=count, device="cpu"))
    images, resolve = job.split("captions").images, job.planner.resolve
    alphas = [node.options.alpha for node in list(merged(sweeps_of(job, load_suite("tuples-dmm"))))[:8]]
    zero, one, *eight = (
        resolve(f"tuples_dmm(captioner={captioner}, tags=gold, alpha={alpha})") for alpha in [0, 0.2, *alphas]
    )
    plain, proposing = resolve(captioner), resolve(f"proposals(captioner={captioner}, tags=gold)")
    for node in (zero, one, proposing, *eight):
        job.runner.fit(node)
    system = job.runner.loaded(one.parts["captioner"])
    network, options = system._network, system.options
    network._vision._cache = cache
    texts = prompts(system, options, images)

    def timed(work: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
        start = time.process_time()
        result = work(*arguments)
        return (time.process_time() - start) / len(images), result

    def ours(*nodes: Any) -> list[list[str]]:
        return [[each.value for each in run] for run in job.runner.run_batch(list(nodes), images)[0]]

    def theirs(batch: int) -> list[str]:
        captions = []
        for start in range(0, len(images), batch):
            inputs = network.process([[each] for each in images[start : start + batch]], texts[start : start + batch])
            tokens = network.model.generate(
                **inputs, num_beams=options.beams, min_new_tokens=options.min_tokens, max_new_tokens=options.max_tokens
            )
            captions += network.processor.batch_decode(
                tokens[:, inputs["input_ids"].shape[1] :], skip_special_tokens=True
            )
        return [text.strip() for text in captions]

    job.runner.run_batch([zero, one, proposing, *eight], images[:1])
    cache.prune(0)
    cold, _ = timed(ours, one)
    warm, _ = timed(ours, one)
    proposed, searched = timed(ours, proposing)[0], timed(ours, plain)[0]
    print(f"proposals: {proposed / searched:.2f}× plain search, with the features cached", flush=True)
    cache.prune(0)
    proposed = timed(ours, proposing)[0]
    cache.prune(0)
    print(f"and {proposed / timed(ours, plain)[0]:.2f}× on unseen images", flush=True)
    cache.prune(0)
    sweep, captions = timed(ours, *eight)
    [unguided] = ours(zero)
    print(f"ours: {cold:.2f} s an image, and {warm:.2f} s with the image's features cached", flush=True)
    print(f"8 alphas: {sweep / cold:.2f}× one, with {len(set().union(*captions))} distinct captions", flush=True)
    for batch in batches:
        seconds, captions = timed(theirs, batch)
        same = sum(a == b for a, b in zip(captions, unguided, strict=True))
        print(
            f"generate, {batch} a call: {seconds:.2f} s an image; ours is {seconds / cold:.2f}× faster, or "
            f"{seconds / warm:.2f}× cached; {same} of {len(images)} captions equal ours at alpha 0",
            flush=True,
        )
    print(f"{sum(len(text.split()) for text in unguided) / len(images):.0f} words a caption")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--images", type=int, default=16)
    parser.add_argument("--batches", default="1,4,16")
    parser.add_argument("--precision", default="fp32", help="of both sides")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        main(
            given.data,
            given.images,
            list(map(int, given.batches.split(","))),
            SMOLVLM.format(given.precision),
            harness.Cache(Path(folder)),
        )
