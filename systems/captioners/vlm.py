"""The captioner for any image-text-to-text model of transformers."""

from typing import Annotated

from pydantic import Field

import harness
from harness import toolkit

from ..models.chat import chat_corrections
from ..models.options import options_for
from ..models.vlm.options import NetworkOptions, check_libraries, has_half_weights
from ..models.vlm.part import VlmModel
from ..prompts.context import check_context, context_parts, prompts


class Vlm(toolkit.Searching):
    """Any transformers image-text-to-text checkpoint: prompted as it is, or fine-tuned for some epochs."""

    name = "vlm"
    version = "1"
    batch_size = 16

    class Options(NetworkOptions, toolkit.SearchOptions):
        no_repeat_ngram: int = Field(0, ge=0)
        """Forbid a run of this many tokens to occur twice, the prompt included. 0 forbids nothing."""
        predict_tags: Annotated[harness.TaggerRef | None, harness.Added(None)] = None
        """A tagger that takes the place of `tags` when predicting. It retrains nothing."""

    @property
    def _context(self) -> "Vlm.Options":
        return self.options.model_copy(update={"tags": self.options.predict_tags or self.options.tags})

    def builds_on(self) -> dict[str, str]:
        trained = {"model": harness.spec(VlmModel.name, **options_for(VlmModel, self.options))}
        return context_parts(self._context) | (trained if self.options.epochs else {})

    def uses_seed(self) -> bool:
        return bool(self.options.epochs)

    def check(self) -> None:
        if self.options.predict_tags and not self.options.tags:
            raise harness.InputError("predict_tags replaces tags, so give tags too.")
        check_context(self.options)
        check_libraries(self.options)

    def corrections(self) -> list[str]:
        options = self.options
        was_rounded_away = (options.adapter or options.epochs) and has_half_weights(options) and not options.four_bit
        of_the_chat = chat_corrections(options.model, self.cache, True)
        return [*of_the_chat, "lora-in-half-precision"] if was_rounded_away else of_the_chat

    def load(self) -> None:
        from ..models.vlm.network import Network

        trained = self.parts.get("model")
        self._network = trained.model_as(VlmModel).network if trained else Network(self, self.options)

    def prompt(self, images: harness.Images) -> harness.Prompt:
        network = self._network
        inputs = network.inputs(images, range(len(images)), prompts(self, self._context, images))
        return self.options.search(network.writer, network.processor.tokenizer, inputs | network.ending)
