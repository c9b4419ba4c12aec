"""A few steps of the trainer, beside a plain loop in float32."""

import math
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import torch

from ...toolkit.precision import exact_float32
from ...toolkit.training.options import TrainingOptions
from ...toolkit.training.trainer import Examples, Trainer
from .measuring import Result, half_precisions, measured
from .models import FIRST_WORD, Size

# fp16 skips its first steps, halving its scale each time until the gradients are finite.
_STEPS = {"fp32": 4, "bf16": 4, "fp16": 20}
_RATE = 1e-4
# This keeps a checkpoint under 4 GB.
_MOST_TRAINED = 300_000_000
# The least and the most that the loss may fall, as shares of its fall in the plain loop.
_FALLS = {"fp32": (0.95, 1.05), "bf16": (0.7, 1.3), "fp16": (0.7, math.inf)}

Loss = Callable[[int], torch.Tensor]
"""The mean loss of the first so many examples of one batch."""


def check_tagger(size: Size, device: str) -> Iterator[Result]:
    import timm

    model = timm.create_model(size.tagger, num_classes=2000).to(device)
    pixels = torch.randn(size.images, 3, size.pixels, size.pixels, device=device)
    wanted = (torch.rand(size.images, 2000, device=device) < 0.01).float()

    def loss(count: int) -> torch.Tensor:
        return torch.nn.functional.binary_cross_entropy_with_logits(model(pixels[:count]).float(), wanted[:count])

    return _check(size.tagger, model, loss, size.images, device)


def check_captioner(name: str, model: Any, inputs: dict[str, torch.Tensor], device: str) -> Iterator[Result]:
    ids = inputs["input_ids"]
    labels = ids.masked_fill(ids < FIRST_WORD, -100)

    def loss(count: int) -> torch.Tensor:
        first = {key: tensor[:count] for key, tensor in (inputs | {"labels": labels}).items()}
        return model(**first, use_cache=False).loss

    return _check(name, model, loss, len(ids), device)


def _check(name: str, model: torch.nn.Module, loss: Loss, batch: int, device: str) -> Iterator[Result]:
    """Every step takes the same batch, so the order of the examples plays no part."""
    trained = _last_weights(model)
    start = {key: tensor.to("cpu", copy=True) for key, tensor in [*trained.items(), *model.named_buffers()]}

    def current() -> float:
        with torch.no_grad(), exact_float32():
            model.train()
            return loss(batch).item()

    def plain() -> None:
        optimizer = torch.optim.AdamW(trained.values(), _RATE, weight_decay=0)
        with exact_float32():
            for _ in range(_STEPS["fp32"]):
                loss(batch).backward()
                optimizer.step()
                optimizer.zero_grad()
        current()

    def ours(precision: Any) -> None:
        options = TrainingOptions(epochs=1, train_batch=batch, learning_rate=_RATE, precision=precision)
        examples = Examples(lambda rows: loss(len(rows)) * len(rows), [1] * batch * _STEPS[precision])
        with tempfile.TemporaryDirectory() as scratch:
            trainer = Trainer(model, options, device, keep_last=True)
            trainer.fit(examples, Examples(examples.loss, []), Path(scratch), name)

    def outcome(work: Callable[[], None]) -> tuple[float, Any]:
        try:
            cost = measured(device, work)[1]
            return current(), cost
        finally:
            model.load_state_dict(start, strict=False)
            model.eval()

    before = current()
    expected, plain_cost = outcome(plain)
    count = sum(weight.numel() for weight in trained.values())
    for precision in ["fp32", *half_precisions(device)]:
        after, cost = outcome(partial(ours, precision))
        least, most = _FALLS[precision]
        passed = least * (before - expected) < before - after < most * (before - expected)
        detail = f"{_STEPS[precision]} steps on {count:,} weights take the loss from {before:.4f} to {after:.4f}"
        yield Result(
            f"training {name} in {precision}",
            passed,
            f"{detail}, and the plain loop's to {expected:.4f}",
            cost,
            f"{_STEPS['fp32']} plain fp32 steps, without a checkpoint",
            plain_cost,
        )


def _last_weights(model: torch.nn.Module) -> dict[str, torch.nn.Parameter]:
    """Freeze the model but for its last weights, and return those."""
    room = _MOST_TRAINED
    for weight in reversed([weight for weight in model.parameters() if weight.requires_grad]):
        room -= weight.numel()
        weight.requires_grad_(room >= 0)
    return {name: weight for name, weight in model.named_parameters() if weight.requires_grad}
