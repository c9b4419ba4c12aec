"""The papers' captioner."""

from pydantic import Field

import harness
from harness import toolkit

from ..models.instructblip.options import NetworkOptions
from ..models.instructblip.part import AS_DESCRIBED, PAPER_SIZE, InstructBlipModel
from ..models.options import options_for

_DEFAULTS = NetworkOptions.model_fields


class InstructBlip(toolkit.Searching):
    """InstructBLIP, fine-tuned with the image encoder frozen, under plain beam search."""

    name = "instructblip"
    version = "1"
    paper = PAPER_SIZE | {"no_repeat_ngram": 0, "beams": 5}

    class Options(toolkit.SearchOptions, NetworkOptions):
        beams: int = Field(2, ge=1, le=100)
        """The papers use 5, with which a small model finds the same few long formulas for every image."""
        checkpoint: str | None = None
        """Your own fine-tuned InstructBLIP folder, used without training. Give the prompt that it learned with."""
        # Plain text here: the part below fetches only the checkpoints that it needs.
        base: str | None = None
        """The InstructBLIP to fine-tune. Without one, a small one is assembled from vision and language."""
        vision: str | None = _DEFAULTS["vision"].default
        language: str | None = _DEFAULTS["language"].default

    def builds_on(self) -> dict[str, str]:
        options = options_for(InstructBlipModel, self.options)
        if self.options.checkpoint:
            kept = self.options.model_dump(include={"prompt", "predict_precision"})
            # Nothing is trained, so these values only hold the key steady when a default changes.
            options = AS_DESCRIBED | kept | {"base": self.options.checkpoint, "epochs": 0, "learning_rate": 1e-3}
        if options["base"]:
            options |= {"vision": None, "language": None}
        return {"model": harness.spec(InstructBlipModel.name, **options)}

    def uses_seed(self) -> bool:
        return not self.options.checkpoint

    def prompt(self, images: harness.Images) -> harness.Prompt:
        return self.options.search(*self.parts["model"].model_as(InstructBlipModel).language_inputs(images))
