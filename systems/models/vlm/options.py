"""The options of a vision-language model."""

from typing import Literal, Self

from pydantic import Field, model_validator

import harness

from ...prompts.context import ContextOptions
from ..options import LanguageTrainingOptions


class ModelOptions(harness.Options):
    """Which model it is, and how images are prepared for it."""

    model: harness.Checkpoint
    """A transformers image-text-to-text model: a folder, or its name on the hub."""
    adapter: harness.Checkpoint | None = None
    """Your own LoRA adapter for this model, as peft saves it."""
    image_size: int | None = Field(None, ge=14, le=4096)
    """The side of an image or tile in pixels. By default the model's own."""
    tiling: bool | None = None
    """Whether an image is also cut into tiles, each as costly as the image. By default as the model does."""
    four_bit: bool = False
    """Hold the frozen weights in 4 bits, through bitsandbytes. It is meant for CUDA."""


class NetworkOptions(LanguageTrainingOptions, ContextOptions, ModelOptions):
    """The model, its prompt and its fine-tuning."""

    epochs: int = Field(0, ge=0)
    """Fine-tune the language model for at most this many. 0 uses the model as it is."""
    lora: int = Field(16, ge=0)
    """The rank of LoRA adapters on the language model. 0 trains all its weights."""
    learning_rate: float = Field(2e-4, gt=0)
    schedule: Literal["constant", "plateau", "linear"] = "linear"
    train_batch: int = Field(8, ge=1)
    """Examples an update, over all GPUs. What does not fit in memory is accumulated."""
    precision: Literal["fp32", "bf16", "fp16"] = "fp32"
    """Of the frozen weights and the arithmetic. On a CPU, bf16 is quick only with AVX512-BF16 or AMX."""
    gradient_checkpointing: bool = False
    """Compute activations again in the backward pass: much less memory, and a slower step."""

    @model_validator(mode="after")
    def _four_bits_stay_frozen(self) -> Self:
        if self.four_bit and self.epochs and not self.lora:
            raise ValueError("4-bit weights cannot be trained. Set lora=16")
        return self


def has_half_weights(options: NetworkOptions) -> bool:
    """Updates are too small for half precision, so weights that are trained stay fp32."""
    return options.precision != "fp32" and not (options.epochs and not options.lora)


def has_coarse_weights(options: NetworkOptions) -> bool:
    """Whether an adapter would be rounded away if it were merged into the weights."""
    return options.four_bit or has_half_weights(options)


def check_libraries(options: NetworkOptions) -> None:
    """Raise `Unavailable` if the options need an extra that is not installed."""
    if options.four_bit:
        harness.require("bitsandbytes")
