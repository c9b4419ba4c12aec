"""What a check reports, and how its work is timed."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import torch

from ...memory import free_device_memory

T = TypeVar("T")


@dataclass(frozen=True)
class Cost:
    """The time and the memory that some work took."""

    seconds: float
    peak_gb: float | None
    """Of tensors on a CUDA device, weights included. torch keeps no such count for other devices."""

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s" + ("" if self.peak_gb is None else f" and {self.peak_gb:.2f} GB")


@dataclass(frozen=True)
class Result:
    """The outcome of one check, with its cost beside that of the plain way."""

    name: str
    passed: bool
    detail: str
    cost: Cost | None = None
    reference: str | None = None
    reference_cost: Cost | None = None


def measured(device: str, work: Callable[[], T]) -> tuple[T, Cost]:
    """`work` must end by reading its result on the CPU, which waits for the device."""
    is_cuda = device.startswith("cuda")
    if is_cuda:
        free_device_memory()
        torch.cuda.synchronize(device)
        torch.cuda.reset_peak_memory_stats(device)
    start = time.perf_counter()
    result = work()
    return result, Cost(time.perf_counter() - start, torch.cuda.max_memory_allocated(device) / 1e9 if is_cuda else None)


def half_precisions(device: str) -> dict[str, torch.dtype]:
    """Those that the device can compute in, by their option's name."""
    has_bf16 = not device.startswith("cuda") or torch.cuda.is_bf16_supported()
    return ({"bf16": torch.bfloat16} if has_bf16 else {}) | {"fp16": torch.float16}
