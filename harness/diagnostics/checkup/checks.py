"""Every check in turn. One that fails does not stop the others."""

import os
from collections.abc import Callable, Iterator
from functools import partial

import torch

from ...memory import free_device_memory
from . import models
from .decoding import check_decoding
from .measuring import Result
from .scoring import check_bertscore, check_neighbours
from .training import check_captioner, check_tagger


def run_checks(size: models.Size, device: str) -> Iterator[Result]:
    """Each result as soon as it is known."""

    def train(name: str, build: Callable) -> Iterator[Result]:
        model, inputs = build(size, device)
        return check_captioner(name, model, inputs, device)

    def decode(name: str, build: Callable) -> Iterator[Result]:
        model, inputs = build(size, device)
        return check_decoding(name, model, inputs, size.tokens, device)

    checks: dict[str, Callable[[], Iterator[Result]]] = {f"training {size.tagger}": partial(check_tagger, size, device)}
    for name, build in zip(size.names, (models.t5, models.chat_model), strict=False):
        checks[f"training {name}"] = partial(train, name, build)
        checks[f"decoding with {name}"] = partial(decode, name, build)
    checks["BERTScore"] = partial(check_bertscore, size, device)
    checks["neighbour search"] = partial(check_neighbours, size, device)
    for name, check in checks.items():
        torch.manual_seed(0)
        try:
            yield from check()
        except Exception as error:  # whatever a driver or a library raises is a finding
            if os.environ.get("HARNESS_DEBUG"):
                raise
            yield Result(name, False, f"{type(error).__name__}: {' '.join(str(error).split())[:400]}")
        free_device_memory()
