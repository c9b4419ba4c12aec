"""The CheXbert model: BERT, with a head for each observation on the state of its first token."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import harness
from harness import toolkit

from ..clinical.observations import OBSERVATIONS
from ..runtime.batching import Batcher
from ..runtime.models import ModelMetric, for_inference, loading, refuse_missing

if TYPE_CHECKING:
    import numpy as np


LIMIT = 512
Tokens = tuple[int, ...]
_HEAD_WIDTH = 64


@dataclass(frozen=True)
class Reading:
    """What CheXbert makes of one text."""

    classes: bytes
    """Blank, positive, negative or uncertain, for each observation."""
    direction: "np.ndarray"
    """Its embedding, of length 1."""
    was_cut: bool


class Labeller:
    """Reads each distinct text once, and keeps the result in the workspace's cache."""

    def __init__(self, metric: ModelMetric, vocabulary: str) -> None:
        from tokenizers.implementations import BertWordPieceTokenizer

        self._metric = metric
        self._batcher = Batcher(metric, *self.identity(metric), pads=False)
        path = harness.locate(vocabulary)
        with loading(path):
            self._tokenizer = BertWordPieceTokenizer(str(path), lowercase=True)

    @staticmethod
    def identity(metric: ModelMetric) -> tuple:
        return "chexbert", metric.checkpoint_digests["model"], metric.checkpoint_digests["tokens"], metric.options.dtype

    def read(self, texts: Sequence[str], label: str) -> list[Reading]:
        """`label` is what the progress bar says."""
        whole = {text: self._tokenizer.encode(" ".join(text.split())).ids for text in dict.fromkeys(texts)}
        # A text that is cut still ends with the closing token.
        kept = {text: (*ids[:-1][: LIMIT - 1], ids[-1]) for text, ids in whole.items()}
        outputs = self._batcher.outputs(kept.values(), self._forward, len, label)
        readings = {}
        for text, tokens in kept.items():
            classes, direction = outputs[tokens][: len(OBSERVATIONS)], outputs[tokens][len(OBSERVATIONS) :]
            readings[text] = Reading(bytes(map(int, classes)), direction, len(whole[text]) > LIMIT)
        return [readings[text] for text in texts]

    def _forward(self, texts: list[Tokens]) -> list["np.ndarray"]:
        """For each text, its 14 classes followed by its embedding."""
        import torch

        from ..semantic.packed import encode_end_to_end

        states = encode_end_to_end(self._model["bert"], texts, self._metric.device)
        first_states = torch.stack([each[0] for each in states.split([len(text) for text in texts])])
        classes = torch.stack([head(first_states).argmax(dim=1) for head in self._model["linear_heads"]], dim=1)
        directions = torch.nn.functional.normalize(first_states.float(), dim=1)
        return list(torch.cat([classes, directions], dim=1).cpu().numpy())

    @cached_property
    def _model(self) -> Any:
        path = harness.locate(self._metric.options.model)
        with loading(path):
            stored = toolkit.read_weights(path)
            weights = stored.get("model_state_dict", stored)
            weights = {name.removeprefix("module."): tensor for name, tensor in weights.items()}
            model = _untrained_model(weights)
            refuse_missing(model.load_state_dict(weights, strict=False).missing_keys, path)
        return for_inference(model, self._metric)


def _untrained_model(weights: dict[str, Any]) -> Any:
    """The file holds no configuration, so the sizes are those of its weights."""
    import torch
    from transformers import BertConfig, BertModel

    from ..semantic.packed import ATTENTION

    vocabulary, width = weights["bert.embeddings.word_embeddings.weight"].shape
    config = BertConfig(
        vocab_size=vocabulary,
        hidden_size=width,
        num_hidden_layers=sum(name.endswith("attention.self.query.weight") for name in weights),
        num_attention_heads=width // _HEAD_WIDTH,
        intermediate_size=len(weights["bert.encoder.layer.0.intermediate.dense.weight"]),
        attn_implementation=ATTENTION,
    )
    heads = [torch.nn.Linear(width, 2 if name == "no finding" else 4) for name in OBSERVATIONS]
    bert = BertModel(config, add_pooling_layer=False)
    return torch.nn.ModuleDict({"bert": bert, "linear_heads": torch.nn.ModuleList(heads)})
