"""What the options of the trained parts share."""

from typing import Annotated, Literal

from pydantic import Field

import harness
from harness import toolkit


class LanguageTrainingOptions(toolkit.TrainingOptions):
    """How a language model is fine-tuned on captions."""

    max_words: int = Field(90, ge=1)
    """Longer captions are left out of training."""
    lora: int = Field(0, ge=0)
    """The rank of LoRA adapters on the language model. 0 trains all its weights."""
    max_target_tokens: Annotated[int, harness.Added(512)] = Field(512, ge=2)
    """Training captions are cut to this many tokens."""
    keep: Annotated[Literal["best", "last"], harness.Added("best")] = "best"
    """Keep the epoch with the lowest validation loss, or train every epoch and keep the last."""


def options_for(part: type[harness.Part], options: harness.Options) -> dict[str, object]:
    """Those of a system's options that belong to the part that it builds on."""
    return options.model_dump(include=set(part.Options.model_fields))
