"""A decoder-only model's step, with an image's prefixes in one cache that holds each of their tokens once.

The model runs its own `forward`. Only its attention is ours, through transformers' `AttentionInterface`.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch.nn.functional import pad, scaled_dot_product_attention
from transformers import AttentionInterface, DynamicCache

from ..packing import packed_linear_layers
from .any_model import BaseDecoder

# Language models with plain causal attention, and the models around them that add nothing after the prompt.
# tests/toolkit/test_decoder_only.py compares each with `generate`.
LANGUAGE_MODELS = {"llama", "mistral", "qwen2", "qwen3", "gemma", "gemma3_text"}
LANGUAGE_MODELS |= {"qwen2_vl_text", "qwen2_5_vl_text", "qwen3_vl_text"}
VISION_MODELS = {"idefics3", "smolvlm", "llava", "gemma3", "paligemma", "qwen2_vl", "qwen2_5_vl", "qwen3_vl"}
_ATTENTION = "harness_shared"
_GROWTH = 64


def can_share(model: Any, input_ids: torch.Tensor, arguments: dict[str, Any], max_tokens: int) -> bool:
    """Whether the architecture is known, lies on one device, and sees the whole prompt until the last token."""
    text, embedded = model.config.get_text_config(), arguments.get("inputs_embeds")
    length = (input_ids if embedded is None else embedded).shape[1] + max_tokens
    return (
        text.model_type in LANGUAGE_MODELS
        and model.config.model_type in LANGUAGE_MODELS | VISION_MODELS
        and length <= (getattr(text, "sliding_window", None) or length)
        and len({weight.device for weight in model.parameters()}) == 1
    )


class SharedDecoder(BaseDecoder):
    """Each image has a row of places for keys and values, and each prefix knows which places are its tokens.

    A fork therefore copies nothing, and a place that no prefix sees any more is used again.
    """

    def __init__(
        self, model: Any, input_ids: torch.Tensor, processors: Sequence[Callable], arguments: dict[str, Any]
    ) -> None:
        super().__init__(input_ids, processors)
        self._model, cache = model, DynamicCache()
        inputs = model.prepare_inputs_for_generation(input_ids, is_first_iteration=True, **arguments | {"cache": cache})
        with packed_linear_layers(model.get_decoder(), model.get_output_embeddings()):
            self._first: torch.Tensor | None = model(**inputs, return_dict=True).logits[:, -1]
        # For each layer: keys and values, images, heads, places, width.
        self._cache = [torch.stack([layer.keys, layer.values]) for layer in cache.layers]
        images, places, mask = len(input_ids), self._cache[0].shape[3], arguments.get("attention_mask")
        self._images = np.arange(images)
        self._sees = np.ones((images, places), bool) if mask is None else mask.bool().cpu().numpy()
        # Models with rotary positions in several dimensions put those first.
        positions = inputs["position_ids"][..., -1:]
        self._positions = positions.expand(*positions.shape[:-2], images, 1)

        decoder = model.get_decoder()
        # The choice of attention is kept in the configuration, and has a setter but no getter.
        self.undo.callback(vars(decoder.config).update, dict(vars(decoder.config)))
        decoder.set_attn_implementation(_ATTENTION)
        self.undo.enter_context(packed_linear_layers(decoder, model.get_output_embeddings()))

    def reorder(self, parents: np.ndarray) -> None:
        self._sees, self._positions = self._sees[parents], self._positions[..., self.tensor(parents), :] + 1
        present, self._images = np.unique(self._images[parents], return_inverse=True)
        if len(present) < self._cache[0].shape[1]:
            for layer, cache in enumerate(self._cache):
                self._cache[layer] = cache[:, self.tensor(present)]

    def logits(self) -> torch.Tensor:
        if self._first is not None:
            first, self._first = self._first, None
            return first
        self._seat()
        inputs = {"input_ids": self.input_ids[:, -1:], "position_ids": self._positions}
        return self._model(**inputs, use_cache=False, return_dict=True, shared_decoder=self).logits[:, -1]

    def _seat(self) -> None:
        """Give each prefix's new token a free place, and make an image's prefixes the queries of one sequence."""
        images, count = self._images, len(self._images)
        starts = np.flatnonzero(np.diff(images, prepend=-1))
        seats = np.arange(count) - starts[images]
        most = int(seats.max()) + 1
        if np.logical_or.reduceat(self._sees, starts).sum(1).max() + most > self._sees.shape[1]:
            self._sees = np.pad(self._sees, [(0, 0), (0, most + _GROWTH)])
            for layer, cache in enumerate(self._cache):
                self._cache[layer] = pad(cache, (0, 0, 0, most + _GROWTH))
        places = np.logical_or.reduceat(self._sees, starts).argsort(axis=1, kind="stable")[images, seats]
        self._sees[np.arange(count), places] = True
        used = int(np.flatnonzero(self._sees.any(0))[-1]) + 1
        # An empty seat sees everything, since a query that sees nothing gives NaN on some devices.
        bias = np.zeros((len(starts), 1, most, used), np.float32)
        bias[images, 0, seats] = np.where(self._sees[:, :used], 0, -np.inf)
        config = self._model.config.get_text_config()
        group = config.num_attention_heads // self._cache[0].shape[2]
        self._bias = self.tensor(bias).to(self._cache[0].dtype).repeat_interleave(group, dim=2)
        self._seating = self.tensor(images), self.tensor(seats), self.tensor(places), most

    def attend(
        self, layer: int, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, scale: float | None
    ) -> torch.Tensor:
        """The inputs are (prefixes, heads, 1, width), and the result is (prefixes, 1, heads, width)."""
        (images, seats, places, most), count = self._seating, len(query)
        keys, values = self._cache[layer][..., : self._bias.shape[-1], :]
        keys[images, :, places], values[images, :, places] = key[:, :, 0], value[:, :, 0]
        # The query heads that share a key head become further queries, so that no key is repeated for them.
        heads, width = key.shape[1], key.shape[3]
        seated = query.new_zeros(len(keys), heads, most, query.shape[1] // heads, width)
        seated[images, :, seats] = query.reshape(count, heads, -1, width)
        seen = scaled_dot_product_attention(seated.flatten(2, 3), keys, values, self._bias, scale=scale)
        return seen.unflatten(2, (most, -1))[images, :, seats].reshape(count, 1, -1, width)


def _attention(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: None,
    *,
    shared_decoder: SharedDecoder,
    scaling: float | None = None,
    **_: object,
) -> tuple[torch.Tensor, None]:
    return shared_decoder.attend(module.layer_idx, query, key, value, scaling), None


AttentionInterface.register(_ATTENTION, _attention)
