"""What the captioners that run a beam search have in common."""

from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

from pydantic import Field, model_validator

import harness

if TYPE_CHECKING:
    from .penalty import Guide


class SearchOptions(harness.Options):
    beams: int = Field(5, ge=1, le=100)
    min_tokens: int = Field(5, ge=0)
    max_tokens: int = Field(120, ge=1, le=2000)
    length_penalty: float = Field(1.0, ge=-10, le=10)
    """A caption's log-probability is divided by its length to this power. More makes captions longer."""
    no_repeat_ngram: int = Field(3, ge=0)
    """Forbid a run of this many tokens to occur twice, or small models loop. 0 forbids nothing, as in the papers."""

    @model_validator(mode="after")
    def _lengths_in_order(self) -> Self:
        if self.min_tokens > self.max_tokens:
            raise ValueError("min_tokens cannot exceed max_tokens")
        return self

    def search(self, model: Any, tokenizer: Any, inputs: Mapping[str, Any]) -> harness.Prompt:
        return harness.Prompt(model, tokenizer, inputs, **self.model_dump(include=set(SearchOptions.model_fields)))


class Searching(harness.Captioner):
    """A captioner and all the guided systems on top of it share one search."""

    def captioner(self) -> harness.Captioner:
        return self

    def guide(self, images: harness.Images) -> "Guide | None":
        return None

    def shares_work(self) -> Hashable:
        return "search", self.key

    def predict(self, images: harness.Images) -> Sequence[harness.Prediction]:
        return self.predict_together([self], images)[0]

    def predict_together(self, systems: Sequence[Any], images: harness.Images) -> list[list[harness.Prediction]]:
        from .decoding import caption

        guides = [system.guide(images) for system in systems]
        return caption(self.captioner().prompt(images), guides)
