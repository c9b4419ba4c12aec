"""The options of the tagger's network."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveInt, model_validator

import harness
from harness import toolkit

Pooling = Literal["gem", "mean", "native"]


class NetworkOptions(toolkit.TrainingOptions):
    """The encoder, the head on top of it, and their training."""

    encoder: harness.Checkpoint = "timm/resnet18.a1_in1k"
    """A timm, transformers or open_clip model, on the hub or in a folder."""
    finetune: bool = False
    """Train the encoder too."""
    image_size: int = Field(224, ge=32, le=2048)
    pooling: Pooling = "gem"
    """GeM drops negative activations, so a vision transformer needs mean, or native: its own image embedding."""
    standardize: bool = False
    """Give each pooled channel mean 0 and variance 1 on the training images, before training starts."""
    hidden: list[PositiveInt] = []
    """The widths of the head's hidden layers."""
    dropout: float = Field(0.0, ge=0, lt=1)
    epochs: int = Field(100, ge=0)
    schedule: Literal["constant", "plateau", "linear"] = "plateau"
    loss: Annotated[Literal["cross_entropy", "asymmetric"], harness.Added("cross_entropy")] = "cross_entropy"
    """asymmetric gives little weight to the absent concepts that the network already finds unlikely."""
    augment: Annotated[bool, harness.Added(False)] = False
    """Turn, crop and relight the training images at random."""
    copies: Annotated[int, harness.Added(2)] = Field(2, ge=1, le=100)
    """With augment and a frozen encoder: how many augmented copies of each image are encoded and cached."""
    final_fit: Annotated[bool, harness.Added(False)] = False
    """Then train again on train and valid together, for the epochs that the first fit chose."""
    encoder_precision: Annotated[Literal["fp32", "bf16"], harness.Added("fp32")] = "fp32"
    """Of a frozen encoder. bf16 is faster on a GPU or a CPU that has it, and changes the features slightly."""

    @model_validator(mode="after")
    def _is_frozen(self) -> Self:
        if self.finetune and self.encoder_precision != "fp32":
            raise ValueError("encoder_precision is for a frozen encoder. To train one in bf16, set precision=bf16")
        return self
