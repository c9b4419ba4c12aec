"""The fine-tuned InstructBLIP. It has no decoding options, so a change to those retrains nothing."""

from typing import Any

import harness

from .options import NetworkOptions

# The compact defaults suit a small new model on few images. A whole InstructBLIP trains as the papers describe.
AS_DESCRIBED = {
    "qformer_start": "random",
    "freeze_encoder": False,
    "dropout": True,
    "keep": "best",
    "max_words": 90,
}
PAPER_SIZE = AS_DESCRIBED | {
    "base": "Salesforce/instructblip-flan-t5-xl",
    # The instruction that both papers used (Plavos 2024, section 5.1.3).
    "prompt": "You are an experienced radiologist. You are being given radiology images along with a short medical "
    "diagnosis. Generate a descriptive caption that highlights the location, nature, and severity of the "
    "abnormality of the radiology image.",
    "learning_rate": 5e-6,
    "schedule": "constant",
    "epochs": 40,
    "train_batch": 4,
}


class InstructBlipModel(harness.Part):
    """The weights of instructblip, fine-tuned with the image encoder frozen."""

    name = "instructblip_model"
    version = "1"
    distributed = True
    paper = PAPER_SIZE
    Options = NetworkOptions

    def learns_from(self) -> tuple[str, ...]:
        return ("images", "captions") if self.options.epochs else ()

    def uses_seed(self) -> bool:
        return bool(self.options.epochs or not self.options.base)

    def fit(self, data: harness.Training) -> dict[str, list[float]]:
        options = self.options
        if options.base and not options.epochs:
            return {"validation_losses": []}
        import torch

        from .compact import assemble
        from .network import Network, load_folder

        torch.manual_seed(options.seed)
        network = Network(
            self, options, *(load_folder(harness.locate(options.base)) if options.base else assemble(options))
        )
        losses = network.train(data) if options.epochs else []
        network.save()
        return {"validation_losses": losses}

    def load(self) -> None:
        from .network import Network, load_folder

        base = self.options.base
        folder = harness.locate(base) if base and not self.options.epochs else self.folder / "model"
        self._network = Network(self, self.options, *load_folder(folder, self.options.predict_precision))

    def language_inputs(self, images: harness.Images) -> tuple[Any, Any, dict[str, Any]]:
        """The language model, its tokenizer, and its inputs for these images."""
        import torch

        network = self._network
        with torch.no_grad():
            inputs = network.language_inputs(network.features(images)[range(len(images))])
        return network.model.language_model, network.processor.tokenizer, inputs
