"""The options of everything that is trained by gradient descent."""

from typing import Literal

from pydantic import Field

from ...plugins.options import Options


class TrainingOptions(Options):
    """The options that `Trainer` reads. Subclass it as your `Options`."""

    epochs: int = Field(3, ge=0)
    """At most this many. The epoch with the lowest validation loss is kept."""
    patience: int = Field(3, ge=1)
    """Stop after this many epochs without a lower validation loss."""
    learning_rate: float = Field(1e-3, gt=0)
    schedule: Literal["constant", "plateau", "linear"] = "constant"
    """plateau divides the rate by 10 after an epoch without progress; linear warms up, then falls to zero."""
    weight_decay: float = Field(0.0, ge=0)
    train_batch: int = Field(16, ge=1)
    """Examples an update, over all GPUs. What does not fit in memory is accumulated."""
    precision: Literal["fp32", "bf16", "fp16"] = "fp32"
    """Mixed precision in training. Weights and predictions stay fp32."""
    seed: int = Field(0, ge=0, lt=2**32)
