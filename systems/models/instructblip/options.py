"""The options of the fine-tuned InstructBLIP."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

import harness

from ..options import LanguageTrainingOptions


class NetworkOptions(LanguageTrainingOptions):
    """Which InstructBLIP to start from, and how to train it."""

    base: harness.Checkpoint | None = None
    """The InstructBLIP to fine-tune. Without one, a small one is assembled from vision and language."""
    vision: harness.Checkpoint | None = "facebook/dinov2-small"
    language: harness.Checkpoint | None = "google/flan-t5-small"
    image_size: int = Field(112, ge=14, le=1024)
    """Of the assembled model, as are queries and qformer_layers."""
    queries: int = Field(8, ge=1)
    qformer_layers: int = Field(2, ge=1)
    qformer_start: Annotated[Literal["image", "random"], harness.Added("random")] = "image"
    """image starts a new Q-Former so that it passes the image's mean feature on. A random one nearly blocks it."""
    freeze_encoder: Annotated[bool, harness.Added(False)] = True
    """Leave the language model's encoder and word embeddings as they are."""
    frozen_decoder_tensors: Annotated[int, harness.Added(0)] = Field(0, ge=0)
    """Leave the first so many weight tensors of the language model's decoder as they are."""
    frozen_qformer_tensors: Annotated[int, harness.Added(0)] = Field(0, ge=0)
    """The same for the Q-Former."""
    dropout: Annotated[bool, harness.Added(True)] = False
    """Train with the checkpoints' dropout. Without it a short training gets further, and each step is quicker."""
    keep: Annotated[Literal["best", "last"], harness.Added("best")] = "last"
    """Train every epoch and keep the last, or keep the one with the lowest validation loss."""
    max_words: int = Field(45, ge=1)
    """Longer captions are left out of training."""
    prompt: str = Field("Describe the image.", min_length=1)
    learning_rate: float = Field(5e-4, gt=0)
    schedule: Literal["constant", "plateau", "linear"] = "linear"
    predict_precision: Annotated[Literal["fp32", "bf16"], harness.Added("fp32"), harness.PredictOnly()] = "fp32"
    """bf16 halves the memory of prediction and changes some captions. It retrains nothing."""

    @model_validator(mode="after")
    def _has_a_start(self) -> Self:
        if not self.base and not (self.vision and self.language):
            raise ValueError("set base, or both vision and language")
        return self
