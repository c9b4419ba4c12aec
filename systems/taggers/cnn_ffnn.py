"""The papers' main tagger: a trained network whose probabilities are cut at a threshold."""

from dataclasses import replace
from typing import TYPE_CHECKING

import harness

from ..models.cnn.options import NetworkOptions
from ..models.cnn.part import CnnModel, network_of
from .final_fit import held_out_stats, uses_final_fit
from .probabilistic import Thresholded, ThresholdOptions

if TYPE_CHECKING:
    import numpy as np


class CnnFfnn(Thresholded):
    """A CNN with GeM pooling and one sigmoid a concept, cut at a tuned threshold."""

    name = "cnn_ffnn"
    version = "1"
    paper = CnnModel.paper

    class Options(ThresholdOptions, NetworkOptions):
        pass

    def builds_on(self) -> dict[str, str]:
        final = {"final": network_of(self.options, final_fit=True)} if self.options.final_fit else {}
        return {"network": network_of(self.options, final_fit=False)} | final

    def scores(self, images: harness.Images) -> tuple["np.ndarray", list[str]]:
        network = self.parts["final" if uses_final_fit(self.options.final_fit, images) else "network"].model_as(
            CnnModel
        )
        return network.probabilities(images), network.concepts

    def predict(self, images: harness.Images) -> list[harness.Prediction]:
        stats = held_out_stats(self.options.final_fit, images)
        return [replace(prediction, stats=stats) for prediction in super().predict(images)]

    def embed(self, images: harness.Images) -> "np.ndarray":
        """One vector an image, for the systems that look for neighbours."""
        return self.parts["network"].model_as(CnnModel).embed(images)
