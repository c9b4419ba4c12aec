"""The fine-tuned model behind `vlm`. It has no decoding options, so a change to those retrains nothing."""

import harness

from ...prompts.context import context_parts, prompts
from ..chat import chat_corrections
from .options import NetworkOptions, check_libraries, has_coarse_weights


class VlmModel(harness.Part):
    """What fine-tuning changed in a vlm's language model."""

    name = "vlm_model"
    version = "1"
    distributed = True
    Options = NetworkOptions

    def builds_on(self) -> dict[str, str]:
        return context_parts(self.options)

    def check(self) -> None:
        check_libraries(self.options)

    def corrections(self) -> list[str]:
        options = self.options
        of_the_prompt = [name for name in chat_corrections(options.model, self.cache, True) if name == "thinking"]
        if options.adapter and has_coarse_weights(options):
            return [*of_the_prompt, "trained-on-adapter"]
        return of_the_prompt

    def learns_from(self) -> tuple[str, ...]:
        return ("images", "captions")

    def fit(self, data: harness.Training) -> dict[str, list[float]]:
        from .network import Network
        from .tuning import fine_tune

        splits = [data.train, data.valid]
        texts = [prompts(self, self.options, split.images) for split in splits]
        return {"validation_losses": fine_tune(Network(self, self.options), self, splits, texts)}

    def load(self) -> None:
        from .network import Network
        from .tuning import restore

        self.network = Network(self, self.options)
        restore(self.network, self.folder)
