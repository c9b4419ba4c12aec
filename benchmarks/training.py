"""Training steps and frozen encoders beside another release, in processor time on one thread.

Usage: python benchmarks/training.py DATA --baseline PYTHON [--only captioner,siglip] [--steps 6]

PYTHON is an interpreter that has the other release, such as commit 0cf881e, installed. Each release works in a process
of its own, and they take turns on the same batches. The share is of the best float32 matrix rate that this run
measures. For training it counts only the language model's products for real tokens. The synthesizer's inputs are
simulated from DATA's captions.

`--onednn` takes the path of an AMD processor with AVX-512. On an Intel one, MKL_ENABLE_INSTRUCTIONS=AVX2 slows the
default as much.
"""

import argparse
import csv
import inspect
import json
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

Step = Callable[[int], float]
"""Does the step with this number, and gives the operations that it needs."""

ENCODERS = {
    "siglip": ("google/siglip-base-patch16-224", "native"),
    "resnet": ("timm/resnet18.a1_in1k", "gem"),
    "efficientnet": ("timm/efficientnet_b0.ra_in1k", "gem"),
}
BATCH = 16


def timed(work: Callable[..., Any], *arguments: object) -> tuple[float, Any]:
    start = time.process_time()
    result = work(*arguments)
    return time.process_time() - start, result


def captions_of(data: Path, max_words: int) -> list[str]:
    with (data / "train_captions.csv").open(encoding="utf-8", newline="") as file:
        return [row["Caption"] for row in csv.DictReader(file) if len(row["Caption"].split()) <= max_words]


def training_step(model: Any, t5: Any, examples: Any, options: Any, input_tokens: Callable[[int], int]) -> Step:
    import numpy as np
    import torch

    from harness.systems.models.language_training import language_trainer

    per_token = {"input": 0, "target": 0}
    for name, layer in t5.named_modules():
        if isinstance(layer, torch.nn.Linear):
            reads_input = name.startswith("encoder") or name.endswith(("EncDecAttention.k", "EncDecAttention.v"))
            products = 3 if layer.weight.requires_grad else 2
            per_token["input" if reads_input else "target"] += 2 * products * layer.weight.numel()
    trainer = language_trainer(model.train(), options, "cpu")
    batches = trainer._batches(examples.sizes, np.random.default_rng(0))

    def step(number: int) -> float:
        trainer._update(examples, rows := batches[number], options.learning_rate)
        return sum(per_token["input"] * input_tokens(row) + per_token["target"] * examples.sizes[row] for row in rows)

    return step


def captioner(data: Path, scratch: Path) -> Step:
    import torch

    from harness.systems.models.instructblip.compact import assemble
    from harness.systems.models.instructblip.network import Network
    from harness.systems.models.instructblip.options import NetworkOptions
    from harness.systems.models.language_training import caption_examples, without_dropout

    options = NetworkOptions()
    part: Any = SimpleNamespace(device="cpu", source_digest="", checkpoint_digests={"base": "any"})
    network = Network(part, options, *assemble(options))
    for weight in network._frozen_weights():
        weight.requires_grad_(False)
    without_dropout(network.model)
    t5, features = network.model.language_model, torch.randn(BATCH, 65, 384)
    examples = caption_examples(
        t5,
        network.processor.tokenizer,
        captions_of(data, options.max_words),
        options.max_target_tokens,
        lambda rows: network.language_inputs(features[: len(rows)]),
    )
    return training_step(network.model, t5, examples, options, lambda row: options.queries + network._prompt.shape[1])


def synthesizer(data: Path, scratch: Path) -> Step:
    import harness
    from harness.systems.models.rewriter import RewriterModel

    part = RewriterModel()
    part.options, part._device = RewriterModel.Options(), lambda: "cpu"
    part._open(harness.locate(part.options.base))
    captions, chance = captions_of(data, part.options.max_words), random.Random(0)
    drafts = chance.choices(captions_of(data, 20), k=len(captions))
    # Thresholds from 0.75 to 0.95 leave an image all five neighbours, a few, or none.
    similar = [chance.sample(captions, chance.choice([0, 0, 1, 5, 5])) for _ in captions]
    texts = [" Similar: ".join([f"Improve the caption: {a}", *b]) for a, b in zip(drafts, similar, strict=True)]
    lengths = part.encode(texts)["attention_mask"].sum(1).tolist()
    return training_step(part.model, part.model, part._examples(texts, captions), part.options, lengths.__getitem__)


def encoder(data: Path, scratch: Path, checkpoint: str, pooling: str) -> Step:
    import torch
    from torch.utils.flop_counter import FlopCounterMode

    import harness
    from harness.data.dataset import open_dataset
    from harness.systems.encoders.encoder import FrozenEncoder, open_encoder

    try:
        from harness.store.workspace import Workspace
    except ImportError:
        from harness.workspace import Workspace  # type: ignore[no-redef,import-not-found]

    images = open_dataset(data, Workspace(scratch)).split("test").images
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        open_encoder(checkpoint, 224, pooling).eval().requires_grad_(False)(images, [0])
    cache = harness.Cache(scratch / "features", cap=0)
    part: Any = SimpleNamespace(version="1", cache=cache, device="cpu", checkpoint_digests={"encoder": checkpoint})
    precision = ["fp32"] if "precision" in inspect.signature(FrozenEncoder).parameters else []
    frozen = FrozenEncoder(part, checkpoint, 224, pooling, *precision)

    def step(number: int) -> float:
        count = BATCH if number else 1
        frozen.features(images[number * BATCH : number * BATCH + count])
        return count * counter.get_total_flops()

    return step


def matrix_rates() -> dict[str, float]:
    import torch

    inputs, weight = torch.randn(2, 1024, 1024)
    packed = torch.ops.mkldnn._reorder_linear_weight(weight, 1024)
    products = {
        "default": lambda: inputs @ weight.T,
        "oneDNN": lambda: torch.ops.mkldnn._linear_pointwise(inputs, packed, None, "none", [], ""),
    }
    return {name: 2 * 1024**3 / min(timed(work)[0] for _ in range(4)) for name, work in products.items()}


def serve(name: str, data: Path, with_onednn: bool) -> None:
    """Does a step for each number that it reads."""
    from harness.execution.machine import use_huge_pages

    use_huge_pages()
    import torch

    torch.set_num_threads(1)
    torch.manual_seed(0)
    if with_onednn:
        from harness.toolkit import packing

        packing.default_products_are_slow = lambda: True  # type: ignore[assignment]
    with tempfile.TemporaryDirectory() as scratch:
        trainings = {"captioner": captioner, "synthesizer": synthesizer}
        step = trainings.get(name, encoder)(data, Path(scratch), *ENCODERS.get(name, ()))  # type: ignore[operator]
        for line in sys.stdin:
            seconds, operations = timed(step, int(line))
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
            print(json.dumps([seconds, operations, peak, matrix_rates()]), flush=True)


def compare(name: str, arguments: argparse.Namespace) -> None:
    serving = [__file__, str(arguments.data), "--serve", name]
    commands = {"baseline": [arguments.baseline, *serving], "this": [sys.executable, *serving]}
    commands["this"] += ["--onednn"] if arguments.onednn else []
    environment = os.environ | {"OMP_NUM_THREADS": "1", "TRANSFORMERS_VERBOSITY": "error"}
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "env": environment}
    workers: dict[str, Any] = {side: subprocess.Popen(command, **pipes) for side, command in commands.items()}
    steps: dict[str, list[Any]] = {side: [] for side in workers}
    for number in range(arguments.steps + 1):
        for side, worker in workers.items():
            print(number, file=worker.stdin, flush=True)
            steps[side].append(json.loads(worker.stdout.readline()))
    for worker in workers.values():
        worker.communicate()
    rates = {kind: max(step[3][kind] for step in steps["this"]) for kind in ("default", "oneDNN")}
    print(f"{name} (matrix rate: {', '.join(f'{rate / 1e9:.0f} GFLOP/s by {kind}' for kind, rate in rates.items())})")
    # The first step loads and allocates.
    seconds = {side: sum(step[0] for step in each[1:]) for side, each in steps.items()}
    for side, each in steps.items():
        share = sum(step[1] for step in each[1:]) / seconds[side] / max(rates.values())
        print(f"  {side}: {seconds[side] / arguments.steps:.2f} s a batch, {share:.0%} of it, {each[-1][2]:.2f} GB")
    print(f"  {seconds['baseline'] / seconds['this']:.2f} times as fast", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--baseline", default=sys.executable)
    parser.add_argument("--only", default=",".join(["captioner", "synthesizer", *ENCODERS]))
    parser.add_argument("--steps", type=int, default=6)
    parser.add_argument("--onednn", action="store_true")
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.serve:
        serve(given.serve, given.data, given.onednn)
    else:
        for workload in given.only.split(","):
            compare(workload, given)
