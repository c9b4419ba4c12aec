"""float32 linear layers on oneDNN, which is much faster than torch's default on some CPUs, AMD's above all."""

import platform

import torch

_TYPICAL_ROWS = 1024


class PackedLinear(torch.nn.Module):
    def __init__(self, linear: torch.nn.Linear) -> None:
        super().__init__()
        self.weight = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach().contiguous(), _TYPICAL_ROWS)
        self.bias = linear.bias

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return torch.ops.mkldnn._linear_pointwise(inputs.contiguous(), self.weight, self.bias, "none", [], "")


def pack_linear_layers(model: torch.nn.Module) -> None:
    if not _is_supported():
        return
    for parent in list(model.modules()):
        for name, child in list(parent.named_children()):
            if type(child) is torch.nn.Linear:
                setattr(parent, name, PackedLinear(child))


@torch.no_grad()
def _is_supported() -> bool:
    """The operators are private to torch, so try them before relying on them."""
    if platform.machine().lower() not in ("x86_64", "amd64") or not torch.backends.mkldnn.is_available():
        return False
    with torch.random.fork_rng(devices=[]):
        linear, inputs = torch.nn.Linear(64, 48), torch.randn(2, 5, 64)
    try:
        return torch.allclose(PackedLinear(linear)(inputs), linear(inputs), atol=1e-5)
    except (AttributeError, RuntimeError):
        return False
