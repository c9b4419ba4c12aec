"""A T5 decoder step that keeps one copy of each image's cross-attention keys and values, however many beams it has."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch.nn.functional import gelu, scaled_dot_product_attention

from ..packing import multiply, packed_slices
from .any_model import BaseDecoder, top

_VOCABULARY_SLICE = 4096


def _linear(layer: Any, states: torch.Tensor) -> torch.Tensor:
    packed = packed_slices(layer, len(layer.weight))
    if packed:
        return multiply(states, packed[0])
    # 4-bit weights are bytes.
    return layer(states.to(layer.weight.dtype) if layer.weight.is_floating_point() else states)


def _clamped(states: torch.Tensor) -> torch.Tensor:
    """T5's activations overflow float16. These are the limits that transformers holds them to."""
    if states.dtype != torch.float16:
        return states
    limit = torch.finfo(states.dtype).max - 1000 * states.isinf().any()
    return states.clamp(-limit, limit)


class T5Decoder(BaseDecoder):
    """Each prefix owns a slot of the self-attention cache. Its first child inherits the slot, so only forks copy."""

    def __init__(
        self, model: Any, input_ids: torch.Tensor, processors: Sequence[Callable], arguments: dict[str, Any]
    ) -> None:
        super().__init__(input_ids, processors)
        self._model, self._blocks = model, [block.layer for block in model.decoder.block]
        self._heads, self._width = model.config.num_heads, model.config.d_kv
        encoded, mask = arguments["encoder_outputs"][0], arguments.get("attention_mask")
        self._cross = [
            [self._by_head(project(encoded)).contiguous() for project in (attention.k, attention.v)]
            for attention in (block[1].EncDecAttention for block in self._blocks)
        ]
        self._cross_mask = None if mask is None or mask.all() else mask.bool()[:, None, None, :]
        self._images = self._slots = np.arange(len(encoded))
        self._cache = self._cross[0][0].new_empty(len(self._blocks), 2, len(encoded), self._heads, 0, self._width)
        self._bias = self._logits = encoded.new_empty(0)

    def _by_head(self, states: torch.Tensor) -> torch.Tensor:
        return states.view(len(states), -1, self._heads, self._width).transpose(1, 2)

    def reorder(self, parents: np.ndarray) -> None:
        count, sources = len(parents), self._slots[parents]
        inherits = (np.diff(parents, prepend=-1) != 0) & (sources < count)
        self._slots = sources.copy()
        self._slots[~inherits] = np.setdiff1d(np.arange(count), sources[inherits])
        self._make_room(count)
        copied_from, copied_to = self.tensor(sources[~inherits]), self.tensor(self._slots[~inherits])
        for cache in self._cache[..., : self.input_ids.shape[1], :].flatten(0, 1):
            cache.index_copy_(0, copied_to, cache.index_select(0, copied_from))

        present, self._images = np.unique(self._images[parents], return_inverse=True)
        if len(present) < len(self._cross[0][0]):
            rows = self.tensor(present)
            self._cross = [[tensor[rows] for tensor in pair] for pair in self._cross]
            self._cross_mask = None if self._cross_mask is None else self._cross_mask[rows]

    def _make_room(self, slots: int) -> None:
        layers, _, held, heads, positions, width = self._cache.shape
        length = self.input_ids.shape[1]
        if slots <= held and length <= positions:
            return
        used = min(held, max(slots, int(self._slots.max()) + 1)) if length > positions else held
        room = (used if slots <= used else slots * 3 // 2, positions if length <= positions else 2 * positions + 32)
        grown = self._cache.new_empty(layers, 2, room[0], heads, room[1], width)
        filled = min(length, positions)
        grown[:, :, :used, :, :filled] = self._cache[:, :, :used, :, :filled]
        self._cache = grown
        if room[1] > positions:
            # The last query's row holds the bias of every distance.
            self._bias = self._blocks[0][0].SelfAttention.compute_bias(room[1], room[1])[:, :, -1:].contiguous()

    def _states(self) -> torch.Tensor:
        """The last hidden state of each prefix."""
        count, length = self.input_ids.shape
        self._make_room(count)
        by_slot = np.argsort(self._slots)
        # For cross-attention an image's prefixes become the query positions of one sequence.
        place = np.arange(count) - np.searchsorted(self._images, self._images)
        most = int(place.max()) + 1
        seats = self.tensor((self._images * most + place)[by_slot])
        bias = self._bias[..., -length:].contiguous()
        states = self._model.decoder.embed_tokens(self.input_ids[self.tensor(by_slot), -1])
        seated = self._cache.new_zeros(len(self._cross[0][0]) * most, self._heads * self._width)
        for (own, across, forward), cache, cross in zip(self._blocks, self._cache, self._cross, strict=True):
            attention, normed = own.SelfAttention, own.layer_norm(states)
            keys, values = cache[:, :count, :, :length]
            keys[:, :, -1] = _linear(attention.k, normed).view(count, self._heads, -1)
            values[:, :, -1] = _linear(attention.v, normed).view(count, self._heads, -1)
            queries = self._by_head(_linear(attention.q, normed))
            seen = scaled_dot_product_attention(queries, keys, values, bias, scale=1.0)
            states = _clamped(states + _linear(attention.o, seen.reshape(count, -1)))

            attention = across.EncDecAttention
            seated[seats] = _linear(attention.q, across.layer_norm(states))
            queries = self._by_head(seated.view(-1, most, seated.shape[1]))
            seen = scaled_dot_product_attention(queries, cross[0], cross[1], self._cross_mask, scale=1.0)
            states = _clamped(states + _linear(attention.o, seen.transpose(1, 2).reshape(len(seated), -1)[seats]))
            states = _clamped(states + self._feed_forward(forward.DenseReluDense, forward.layer_norm(states)))
        states = self._model.decoder.final_layer_norm(states)[self.tensor(self._slots)]
        return states * self._model.config.d_model**-0.5 if self._model.config.scale_decoder_outputs else states

    def _feed_forward(self, dense: Any, states: torch.Tensor) -> torch.Tensor:
        if self._model.config.feed_forward_proj != "gated-gelu":
            return dense(states)
        gate = gelu(_linear(dense.wi_0, states), approximate="tanh")
        return _linear(dense.wo, gate.mul_(_linear(dense.wi_1, states)))

    def logits(self) -> torch.Tensor:
        return self._model.lm_head(self._states())

    def best_tokens(self, count: int, banned: Sequence[int], ngram: int) -> tuple[np.ndarray, np.ndarray]:
        slices = None if self.processors else packed_slices(self._model.lm_head, _VOCABULARY_SLICE)
        if not slices:
            return super().best_tokens(count, banned, ngram)
        # A slice of the vocabulary at a time, so that the logits are read while they are still in the CPU's cache.
        states, sums = self._states(), []
        rows, width = len(states), len(self._model.lm_head.weight)
        if len(self._logits) < rows:
            self._logits = states.new_empty(rows * 3 // 2, width)
        scores = self._logits[:rows]
        for packed, columns in zip(slices, scores.split(_VOCABULARY_SLICE, dim=1), strict=True):
            logits = multiply(states, packed)
            columns.copy_(logits)
            peak = logits.amax(1, keepdim=True)
            sums.append(logits.sub_(peak).exp_().sum(1, keepdim=True).log_().add_(peak))
        self.forbid(scores, banned, ngram)
        log_sums = torch.cat(sums, dim=1).logsumexp(1, keepdim=True)
        self.last_step = scores, log_sums
        values, tokens = top(scores, count)
        return (values - log_sums).double().numpy(), tokens.numpy()
