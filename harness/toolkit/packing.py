"""Linear layers on oneDNN, which is much faster than torch's default on some CPUs."""

import platform
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

import torch

_TYPICAL_ROWS = 1024
_ROWS_OF_A_STEP = 128
_MOST_WEIGHTS_COPIED = 600_000_000
# Relative and absolute.
_TOLERANCES = {torch.float32: (1e-5, 1e-4), torch.bfloat16: (1e-2, 1e-2)}
_packed: "weakref.WeakKeyDictionary[torch.nn.Module, tuple[tuple, list[torch.Tensor]]]" = weakref.WeakKeyDictionary()


def pack(weight: torch.Tensor, rows: int) -> torch.Tensor:
    """The weight in the layout that suits inputs of about that many rows."""
    return torch.ops.mkldnn._reorder_linear_weight(weight.detach().contiguous(), rows)


def multiply(inputs: torch.Tensor, packed: torch.Tensor, bias: torch.Tensor | None = None) -> torch.Tensor:
    """`inputs @ packed.T + bias`. A weight that is not packed will do too, and is laid out anew in each call."""
    return torch.ops.mkldnn._linear_pointwise(inputs.contiguous(), packed, bias, "none", [], "")


@cache
def can_pack(dtype: torch.dtype = torch.float32) -> bool:
    """The operators are private to torch, so try them before relying on them."""
    if dtype not in _TOLERANCES:
        return False
    if platform.machine().lower() not in ("x86_64", "amd64") or not torch.backends.mkldnn.is_available():
        return False
    weight, inputs = torch.linspace(-1, 1, 48 * 64).view(48, 64), torch.linspace(0, 1, 640).view(2, 5, 64)
    weight, inputs, bias = weight.to(dtype), inputs.to(dtype), weight[:, 0].to(dtype, copy=True)
    try:
        ours = multiply(inputs, pack(weight, 128), bias).float()
        return torch.allclose(ours, inputs.float() @ weight.float().T + bias, *_TOLERANCES[dtype])
    except (AttributeError, RuntimeError):
        return False


@cache
def default_products_are_slow() -> bool:
    """torch multiplies with Intel's MKL, which leaves AVX-512 unused on AMD's processors. Elsewhere it is at the limit.

    It is told by the processor, since a timing could choose differently, and so round differently, from run to run.
    """
    described = Path("/proc/cpuinfo")
    is_amd = "AuthenticAMD" in (described.read_text("utf-8") if described.exists() else platform.processor())
    return is_amd and torch.backends.cpu.get_cpu_capability() == "AVX512"


def packed_slices(layer: Any, rows: int, also_half: bool = False) -> list[torch.Tensor] | None:
    """The weights in oneDNN's layout, which suits the few rows of a decoding step better than BLAS does."""
    weight = layer.weight
    usable = type(layer) is torch.nn.Linear and layer.bias is None and (also_half or weight.dtype == torch.float32)
    if not (usable and weight.is_cpu and can_pack(weight.dtype) and not weight.is_inference()):
        return None
    version = (weight.data_ptr(), weight._version)
    if layer not in _packed or _packed[layer][0] != version:
        _packed[layer] = version, [pack(piece, _ROWS_OF_A_STEP) for piece in weight.split(rows)]
    return _packed[layer][1]


@contextmanager
def packed_linear_layers(*modules: torch.nn.Module) -> Iterator[None]:
    """For a while, multiply with packed copies of the weights, unless they would take too much memory."""
    layers: list[Any] = [each for module in modules for each in module.modules() if type(each) is torch.nn.Linear]
    is_small = sum(layer.weight.numel() for layer in layers) <= _MOST_WEIGHTS_COPIED
    changed = []
    try:
        for layer in layers if is_small else []:
            if "forward" not in vars(layer) and (packed := packed_slices(layer, len(layer.weight), also_half=True)):
                layer.forward = partial(multiply, packed=packed[0])
                changed.append(layer)
        yield
    finally:
        for layer in changed:
            del layer.forward


class PackedLinear(torch.nn.Module):
    """A linear layer that holds its weight only in oneDNN's layout."""

    def __init__(self, linear: torch.nn.Linear) -> None:
        super().__init__()
        self.packed, self.bias = pack(linear.weight, _TYPICAL_ROWS), linear.bias
        self.in_features, self.out_features = linear.in_features, linear.out_features

    @property
    def weight(self) -> torch.Tensor:
        """For a model that multiplies by a layer's weight itself, as timm's BEiT, EVA and Swin V2 do."""
        return self.packed.to_dense()

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return multiply(inputs, self.packed, self.bias)


def pack_linear_layers(model: torch.nn.Module, large_batches: bool = False) -> None:
    """Speed up a float32 or bfloat16 model on a CPU, in place and for inference only. Without oneDNN, do nothing.

    With `large_batches`, of thousands of rows, it packs only on the processors where that still gains time.
    """
    if large_batches and not default_products_are_slow():
        return
    for parent in list(model.modules()):
        for name, child in list(parent.named_children()):
            if type(child) is torch.nn.Linear and child.weight.is_cpu and can_pack(child.weight.dtype):
                setattr(parent, name, PackedLinear(child))
