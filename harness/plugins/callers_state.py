"""Leaving the caller's process as it was, so that evaluating in the middle of a training changes nothing in it."""

import random
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from operator import attrgetter
from typing import Any

# The older switches come first, since setting one also sets some of the newer.
_TORCH_SWITCHES = (
    "cuda.matmul.allow_tf32",
    "cudnn.allow_tf32",
    "cudnn.benchmark",
    "cudnn.deterministic",
    "fp32_precision",
    "cuda.matmul.fp32_precision",
    "cudnn.conv.fp32_precision",
    "cudnn.rnn.fp32_precision",
    "mkldnn.matmul.fp32_precision",
    "mkldnn.conv.fp32_precision",
)
Setting = tuple[Callable[[], Any], Callable[[Any], object]]
"""How to read something, and how to set it."""


@contextmanager
def restoring_state() -> Iterator[None]:
    """Put back the random generators and, if torch is in use, its threads and precision."""
    import numpy

    with ExitStack() as stack:
        stack.callback(random.setstate, random.getstate())
        stack.callback(numpy.random.set_state, numpy.random.get_state())
        if torch := sys.modules.get("torch"):
            stack.callback(torch.set_rng_state, torch.get_rng_state())
            if torch.cuda.is_initialized():
                stack.callback(torch.cuda.set_rng_state_all, torch.cuda.get_rng_state_all())
            if torch.backends.mps.is_available():
                stack.callback(torch.mps.set_rng_state, torch.mps.get_rng_state())
            for read, write in reversed(_settings_of(torch)):
                # torch refuses to read an older switch once a newer one was set.
                with suppress(RuntimeError):
                    stack.callback(_put_back, read, write, read())
        yield


def _settings_of(torch: Any) -> list[Setting]:
    settings: list[Setting] = [
        (torch.get_num_threads, torch.set_num_threads),
        (torch.get_default_dtype, torch.set_default_dtype),
        (torch.is_grad_enabled, torch.set_grad_enabled),
        (torch.are_deterministic_algorithms_enabled, torch.use_deterministic_algorithms),
        (torch.get_float32_matmul_precision, torch.set_float32_matmul_precision),
    ]
    for switch in _TORCH_SWITCHES:
        path, _, name = f"backends.{switch}".rpartition(".")
        owner = attrgetter(path)(torch)
        settings.append((partial(getattr, owner, name), partial(setattr, owner, name)))
    return settings


def _put_back(read: Callable[[], Any], write: Callable[[Any], object], value: object) -> None:
    with suppress(RuntimeError):
        if read() == value:
            return
    write(value)


@contextmanager
def inference(networks: Sequence[Any]) -> Iterator[None]:
    """Without gradients, and with these torch modules in evaluation mode. Each layer then gets its own mode back."""
    if not (torch := sys.modules.get("torch")):
        yield
        return
    modes = {layer: layer.training for network in networks for layer in network.modules()}
    try:
        for network in networks:
            network.eval()
        with torch.no_grad():
            yield
    finally:
        # train() first, since some layers do more in it than set the flag.
        for network in networks:
            network.train(modes[network])
        for layer, was_training in modes.items():
            layer.training = was_training
