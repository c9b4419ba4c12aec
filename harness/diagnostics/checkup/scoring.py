"""BERTScore and the neighbour search on the device, beside plain forms on the CPU."""

import random
import tempfile
from collections.abc import Iterator
from statistics import fmean
from typing import Any

import numpy as np
import torch
import transformers as hf

from ...execution.lists import score_lists
from ...execution.settings import Settings
from ...toolkit.neighbours import NeighbourIndex
from . import models
from .measuring import Result, measured

_TOLERANCE = 1e-5


def check_bertscore(size: models.Size, device: str) -> Iterator[Result]:
    config = hf.AutoConfig.for_model(**size.encoder, pad_token_id=models.PAD)
    model, tokenizer = (
        hf.AutoModel.from_config(config, trust_remote_code=False).eval(),
        models.tokenizer(config.vocab_size),
    )
    chance, words = random.Random(0), models.words(200)
    texts = [" ".join(chance.choices(words, k=chance.randint(3, size.tokens))) for _ in range(2 * size.images)]
    lists = {"candidates": texts[::2], "references": texts[1::2]}
    expected, plain_cost = measured(
        "cpu", lambda: fmean(_f1(model, tokenizer, pair) for pair in zip(*lists.values(), strict=True))
    )
    with tempfile.TemporaryDirectory() as folder:
        model.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        options = {"bertscore": {"model": folder, "layer": config.num_hidden_layers}}
        settings = Settings(metrics=["bertscore"], set=options, device=device)
        scores, cost = measured(device, lambda: score_lists("captions", lists, settings, []))
    error = abs(scores["bertscore"] - expected)
    detail = f"the mean of {size.images} pairs differs by {error:.1e}; our time includes loading the model"
    yield Result(f"BERTScore on {size.names[2]}", error < _TOLERANCE, detail, cost, "fp32 on the CPU", plain_cost)


@torch.no_grad()
def _f1(model: Any, tokenizer: Any, pair: tuple[str, ...]) -> float:
    ours, theirs = (
        torch.nn.functional.normalize(model(tokenizer(text, return_tensors="pt").input_ids)[0][0]) for text in pair
    )
    cosines = ours @ theirs.T
    precision, recall = cosines.amax(1)[1:-1].mean(), cosines.amax(0)[1:-1].mean()
    return (2 * precision * recall / (precision + recall)).item()


def check_neighbours(size: models.Size, device: str) -> Iterator[Result]:
    vectors = np.random.default_rng(0).standard_normal((size.pool, 1280), dtype=np.float32)
    ids, count = list(map(str, range(size.pool))), size.pool // 50
    # Any name but "cpu" takes the path through torch.
    plain, ours = (NeighbourIndex(vectors, ids, each) for each in ("cpu", "cpu:0" if device == "cpu" else device))
    (_, expected), plain_cost = measured("cpu", lambda: plain.search(vectors[:count], 50, ids[:count]))
    (_, found), cost = measured(device, lambda: ours.search(vectors[:count], 50, ids[:count]))
    error = float(abs(found - expected).max())
    detail = f"the cosines of {count:,} images' 50 nearest among {size.pool:,} differ by at most {error:.1e}"
    yield Result("neighbour search", error < _TOLERANCE, detail, cost, "numpy", plain_cost)
