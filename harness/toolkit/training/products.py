"""Training's matrix products through oneDNN, on the processors where torch's default is the slower one."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch

from ..packing import can_pack, default_products_are_slow, multiply

# With fewer, laying the weights out for oneDNN takes longer than it saves.
_FEWEST_ROWS = 128


@contextmanager
def faster_products(model: torch.nn.Module) -> Iterator[None]:
    """Inside it, the model's float32 linear layers on a CPU use oneDNN, forward and backward, if that is faster."""
    is_faster = default_products_are_slow() and can_pack()
    layers = [each for each in model.modules() if type(each) is torch.nn.Linear and "forward" not in vars(each)]
    changed: list[Any] = layers if is_faster else []
    for layer in changed:
        layer.forward = partial(_forward, layer)
    try:
        yield
    finally:
        for layer in changed:
            del layer.forward


def _forward(layer: torch.nn.Linear, inputs: torch.Tensor) -> torch.Tensor:
    is_plain = inputs.is_cpu and inputs.dtype == layer.weight.dtype == torch.float32 and not inputs.is_nested
    if not is_plain or torch.is_autocast_enabled("cpu") or inputs.shape[:-1].numel() < _FEWEST_ROWS:
        return torch.nn.Linear.forward(layer, inputs)
    return _Linear.apply(inputs, layer.weight, layer.bias)


class _Linear(torch.autograd.Function):
    """`inputs @ weight.T + bias`. Its gradients are products of the same form, so they have gradients too."""

    @staticmethod
    def forward(context: Any, inputs: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
        needs_inputs, needs_weight, _ = context.needs_input_grad
        context.save_for_backward(inputs if needs_weight else None, weight if needs_inputs else None)
        return multiply(inputs, weight, bias)

    @staticmethod
    def backward(context: Any, outer: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        inputs, weight = context.saved_tensors
        rows = outer.flatten(0, -2)
        of_inputs = None if weight is None else _Linear.apply(outer, weight.T, None)
        of_weight = None if inputs is None else _Linear.apply(rows.T, inputs.flatten(0, -2).T, None)
        return of_inputs, of_weight, rows.sum(0) if context.needs_input_grad[2] else None
