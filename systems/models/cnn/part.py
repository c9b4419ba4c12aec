"""The trained network behind `cnn_ffnn` and the neighbour systems."""

from typing import TYPE_CHECKING, TypedDict

import harness
from harness import toolkit

from ..options import options_for
from .options import NetworkOptions

if TYPE_CHECKING:
    import numpy as np


class Trained(TypedDict):
    """What is stored beside the weights: the concept of each output, the head's input width, and the losses."""

    concepts: list[str]
    channels: int
    validation_losses: list[float]


class CnnModel(harness.Part):
    """The weights of cnn_ffnn: an encoder, GeM pooling and a sigmoid head."""

    name = "cnn_model"
    version = "1"
    distributed = True
    paper = {"encoder": "timm/efficientnet_b0.ra_in1k", "finetune": True}
    Options = NetworkOptions

    def learns_from(self) -> tuple[str, ...]:
        return ("images", "concepts")

    def builds_on(self) -> dict[str, str]:
        return {"first": network_of(self.options, final_fit=False)} if self.options.final_fit else {}

    def fit(self, data: harness.Training) -> Trained:
        import numpy as np
        import torch

        from .network import Network
        from .objective import examples

        options = self.options
        splits = [data.train, data.valid] if options.final_fit else [data.train]
        # Before the seed is set, since loading the first fit draws random numbers.
        losses = self.parts["first"].model.state["validation_losses"] if options.final_fit else []
        labels = [row for split in splits for row in split.concepts]
        concepts = sorted({concept for row in labels for concept in row})
        torch.manual_seed(options.seed)
        network = Network(self, options, len(concepts)).to(self.device).eval()
        with torch.no_grad():
            channels = network.reader(data.train.images[:1])([0]).values.shape[1]
            # Seeded again, so that the head starts the same whatever the encoder drew.
            torch.manual_seed(options.seed)
            network.add_head(channels)
            share = torch.from_numpy(toolkit.multi_hot(labels, concepts).mean(0))
            network.head[-1].get_parameter("bias").copy_(torch.logit(share, eps=1e-4))
            if options.standardize:
                pooled = torch.from_numpy(np.concatenate([network.over(each.images, network.embed) for each in splits]))
                network.get_buffer("centre").copy_(pooled.mean(0))
                network.get_buffer("spread").copy_(pooled.std(0) + 0.1 * pooled.std(0).mean() + 1e-6)
        trainer = toolkit.Trainer(network, options, self.device)
        train = examples(network, splits, concepts, options.augment)
        if options.final_fit:
            trainer.repeat(train, losses, self.scratch, "the tagger on train and valid")
        else:
            losses = trainer.fit(train, examples(network, [data.valid], concepts), self.scratch, "the tagger")
        trainer.save(self.folder / "network.safetensors")
        return {"concepts": concepts, "channels": channels, "validation_losses": losses}

    def load(self) -> None:
        from safetensors.torch import load_file

        from .network import Network

        self.concepts: list[str] = self.state["concepts"]
        self._network = Network(self, self.options, len(self.concepts))
        self._network.add_head(self.state["channels"])
        self._network.load_state_dict(load_file(self.folder / "network.safetensors"))

    def embed(self, images: harness.Images) -> "np.ndarray":
        return self._network.over(images, self._network.embed)

    def probabilities(self, images: harness.Images) -> "np.ndarray":
        import numpy as np

        scores = self._network.over(images, lambda maps: self._network(maps).sigmoid())
        if self.options.loss == "asymmetric":
            # That loss leaves every concept a sizeable probability, and each would be stored with the run.
            np.put_along_axis(scores, np.argsort(-scores, kind="stable")[:, toolkit.MAX_CONCEPTS :], 0, axis=1)
        return scores


def network_of(options: NetworkOptions, final_fit: bool) -> str:
    """The expression of the trained network that these options ask for."""
    return harness.spec(CnnModel.name, **options_for(CnnModel, options) | {"final_fit": final_fit})
