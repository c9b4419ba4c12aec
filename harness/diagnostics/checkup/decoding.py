"""Our search, with and without guidance, beside transformers' `generate`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np
import torch

from ...plugins.system import Prediction, Prompt
from ...toolkit.precision import exact_float32
from ...toolkit.search.batch import caption
from ...toolkit.search.penalties import Guide, Target, TargetPenalty
from . import models
from .measuring import Result, half_precisions, measured

# Rounding can flip a near-tie between two beams, while a fault changes nearly every caption.
_LEAST_EQUAL = 0.75


def check_decoding(
    name: str, model: Any, inputs: dict[str, torch.Tensor], tokens: int, device: str
) -> Iterator[Result]:
    """It leaves the model in half precision."""
    vocabulary, images = model.config.get_text_config().vocab_size, len(inputs["input_ids"])
    prompt = Prompt(model, models.tokenizer(vocabulary), inputs, max_tokens=tokens)
    # The first call of each kernel is slow.
    _generate(replace(prompt, min_tokens=2, max_tokens=2))
    caption(replace(prompt, min_tokens=2, max_tokens=2), [None])

    with exact_float32():
        expected, plain_cost = measured(device, partial(_generate, prompt))
    report = partial(Result, reference="generate in fp32", reference_cost=plain_cost)

    def equal(found: Sequence[Prediction]) -> int:
        return sum(each.value == text for each, text in zip(found, expected, strict=True))

    [unguided], cost = measured(device, partial(caption, prompt, [None]))
    detail = f"{equal(unguided)} of {images} captions equal those of generate"
    yield report(f"decoding with {name}", equal(unguided) >= _LEAST_EQUAL * images, detail, cost)

    penalty = _penalty(vocabulary, images)
    [zero] = caption(prompt, [Guide(penalty, 0, True, {})])
    [guided], cost = measured(device, partial(caption, prompt, [Guide(penalty, 0.9, True, {})]))
    before, after = (fmean(each.stats["penalty"] for each in run) for run in (zero, guided))
    detail = (
        f"at α = 0, {equal(zero)} of {images} are equal; α = 0.9 takes the penalty from {before:.4f} to {after:.4f}"
    )
    yield report(f"guided decoding with {name}", equal(zero) >= _LEAST_EQUAL * images and after < before, detail, cost)

    first = caption(replace(prompt, min_tokens=1, max_tokens=1), [None])[0]
    for precision, dtype in half_precisions(device).items():
        model.to(dtype)
        halved = replace(prompt, inputs={k: v.to(dtype) if v.is_floating_point() else v for k, v in inputs.items()})
        [found], cost = measured(device, partial(caption, halved, [None]))
        # Whole captions drift apart in half precision, so the verdict rests on the first step.
        begun = caption(replace(halved, min_tokens=1, max_tokens=1), [None])[0]
        close = sum(ours.value in (exact.value, *exact.alternatives) for ours, exact in zip(begun, first, strict=True))
        detail = f"{close} of {images} first words are among fp32's best five, and {equal(found)} captions are equal"
        yield report(f"decoding with {name} in {precision}", close >= _LEAST_EQUAL * images, detail, cost)


def _generate(prompt: Prompt) -> list[str]:
    tokens = prompt.model.generate(
        **prompt.inputs, num_beams=prompt.beams, min_new_tokens=prompt.min_tokens, max_new_tokens=prompt.max_tokens
    )
    start = 0 if prompt.model.config.is_encoder_decoder else prompt.inputs["input_ids"].shape[1]
    return [text.strip() for text in prompt.tokenizer.batch_decode(tokens[:, start:], skip_special_tokens=True)]


def _penalty(vocabulary: int, images: int) -> TargetPenalty:
    """Three tags an image, each like a few words."""
    words = {word: row for row, word in enumerate(models.words(vocabulary))}
    targets = [Target([(3 * image + tag, 1.0) for tag in range(3)], 1.0) for image in range(images)]
    return TargetPenalty("check", words, lambda tag: np.random.default_rng(tag).random(vocabulary) ** 30, targets)
