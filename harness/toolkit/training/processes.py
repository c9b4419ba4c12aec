"""The processes of `accelerate launch`, and batch normalization over all of them."""

from collections.abc import Callable, Iterable
from datetime import timedelta
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from ...launch import rank, world_size

# The others wait while the first writes a checkpoint, which can outlast NCCL's ten minutes. If one dies, the launcher
# stops the rest, so nothing relies on this limit.
_LONGEST_WAIT = timedelta(days=1)


def is_first_process() -> bool:
    """Whether this process is the one of a launch that writes files."""
    return rank() == 0


class Processes:
    """Without a launcher there is one, and nothing is exchanged."""

    def __init__(self, device: torch.device) -> None:
        self.rank, self.count, self._launch = 0, 1, None
        if world_size() > 1:
            from accelerate import PartialState

            self._launch = PartialState(cpu=device.type == "cpu", timeout=_LONGEST_WAIT)
            self.rank, self.count = self._launch.process_index, self._launch.num_processes

    def sum(self, tensor: torch.Tensor) -> torch.Tensor:
        """Gradients flow through it, to every process."""
        return _Sum.apply(tensor) if self._launch else tensor

    def copy_from_first(self, tensors: Iterable[torch.Tensor]) -> None:
        for tensor in tensors if self._launch else []:
            shared = tensor.detach().contiguous()
            torch.distributed.broadcast(shared, 0)
            tensor.detach().copy_(shared)

    def wait(self) -> None:
        if self._launch:
            self._launch.wait_for_everyone()


class _Sum(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, tensor: torch.Tensor) -> torch.Tensor:
        total = tensor.clone(memory_format=torch.contiguous_format)
        torch.distributed.all_reduce(total)
        return total

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> torch.Tensor:
        return _Sum.apply(gradient)


def normalizes_batches(model: torch.nn.Module) -> bool:
    """Whether an example's output depends on the others in its batch."""
    kinds = torch.nn.BatchNorm1d, torch.nn.BatchNorm2d, torch.nn.BatchNorm3d
    return any(isinstance(module, kinds) and module.training for module in model.modules())


class SharedBatchNorm(TorchFunctionMode):
    """Inside it, batch normalization takes its statistics from the examples of all processes.

    torch's `SyncBatchNorm` needs a GPU, and converting to it drops the activations that timm puts into these layers.
    """

    def __init__(self, processes: Processes) -> None:
        self._sum = processes.sum

    def __torch_function__(self, function: Callable, types: object, given: tuple = (), named: Any = None) -> Any:
        if function is torch.nn.functional.batch_norm and named["training"]:
            return self._normalize(*given, **named)
        return function(*given, **named or {})

    def _normalize(
        self,
        inputs: torch.Tensor,
        running_mean: torch.Tensor | None,
        running_var: torch.Tensor | None,
        weight: torch.Tensor | None,
        bias: torch.Tensor | None,
        training: bool,
        momentum: float,
        eps: float,
    ) -> torch.Tensor:
        others, shape = [0, *range(2, inputs.ndim)], (-1, *[1] * (inputs.ndim - 2))
        sums = inputs.float().sum(others)
        totals = self._sum(torch.cat([sums, sums.new_full([1], inputs[:, 0].numel())]))
        count = totals[-1].detach()
        mean = totals[:-1] / count
        centred = inputs - mean.view(shape)
        variance = self._sum((centred * centred).sum(others)) / count
        if running_mean is not None and running_var is not None:
            running_mean.lerp_(mean.detach(), momentum)
            running_var.lerp_(variance.detach() * count / (count - 1), momentum)
        outputs = centred * ((variance + eps).rsqrt() * (1 if weight is None else weight)).view(shape)
        return (outputs if bias is None else outputs + bias.view(shape)).to(inputs.dtype)
