"""Running a transformers model one token at a time, on a set of prefixes that grows and shrinks."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch

_BLOCK = 64


class BaseDecoder:
    """`processors` are transformers' own, for what a checkpoint's generation settings ask for.

    Leaving `undo` takes back what a decoder changed in its model.
    """

    def __init__(self, input_ids: torch.Tensor, processors: Sequence[Callable]) -> None:
        self.input_ids, self.processors = input_ids, processors
        self.undo = ExitStack()

    def logits(self) -> torch.Tensor:
        raise NotImplementedError

    def reorder(self, parents: np.ndarray) -> None:
        raise NotImplementedError

    def extend(self, parents: np.ndarray, tokens: np.ndarray) -> None:
        self.reorder(parents)
        self.input_ids = torch.cat([self.input_ids[self.tensor(parents)], self.tensor(tokens)[:, None]], dim=1)

    def tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(array).to(self.input_ids.device)

    def log_probs(self, banned: Sequence[int], ngram: int) -> torch.Tensor:
        scores = self.logits()
        scores = scores.log_softmax(-1, dtype=torch.promote_types(scores.dtype, torch.float32))
        for processor in self.processors:
            scores = processor(self.input_ids, scores)
        self.forbid(scores, banned, ngram)
        return scores

    def best_tokens(self, count: int, banned: Sequence[int], ngram: int) -> tuple[np.ndarray, np.ndarray]:
        scores = self.log_probs(banned, ngram)
        self.last_step = scores, scores.new_zeros(len(scores), 1)
        values, tokens = top(scores, count)
        return values.cpu().double().numpy(), tokens.cpu().numpy()

    def log_probs_of(self, prefixes: np.ndarray, tokens: np.ndarray) -> np.ndarray:
        """Of these continuations, in the step that `best_tokens` has just taken."""
        (scores, log_sums), rows = self.last_step, self.tensor(prefixes)
        return (scores[rows, self.tensor(tokens)] - log_sums[rows, 0]).cpu().double().numpy()

    def forbid(self, scores: torch.Tensor, banned: Sequence[int], ngram: int) -> None:
        scores[:, list(banned)] = -torch.inf
        length = self.input_ids.shape[1]
        if 0 < ngram <= length:
            runs = self.input_ids.unfold(1, ngram, 1)
            begun = (runs[:, :, :-1] == self.input_ids[:, None, length - ngram + 1 :]).all(2)
            rows, starts = begun.nonzero(as_tuple=True)
            scores[rows, runs[rows, starts, -1]] = -torch.inf


def top(scores: torch.Tensor, count: int) -> tuple[torch.Tensor, torch.Tensor]:
    """`topk`, faster on a CPU: the best values lie in the blocks with the best maxima."""
    rows, width = scores.shape
    if width % _BLOCK or width < 4 * _BLOCK * count or scores.device.type != "cpu":
        return scores.topk(min(count, width))
    blocks = scores.view(rows, -1, _BLOCK).amax(2).topk(count, sorted=False).indices
    columns = (blocks[:, :, None] * _BLOCK + torch.arange(_BLOCK)).view(rows, -1)
    values, places = scores.gather(1, columns).topk(count)
    return values, columns.gather(1, places)


class AnyDecoder(BaseDecoder):
    """Any model that transformers can beam-search, driven through its `prepare_inputs_for_generation`."""

    _PER_TOKEN = ("attention_mask", "position_ids", "token_type_ids", "encoder_hidden_states")

    def __init__(
        self,
        model: Any,
        input_ids: torch.Tensor,
        processors: Sequence[Callable],
        config: Any,
        arguments: dict[str, Any],
    ) -> None:
        super().__init__(input_ids, processors)
        self._model, self._arguments, self._started = model, arguments, False

    def logits(self) -> torch.Tensor:
        step = {"next_sequence_length": 1} if self._started else {"is_first_iteration": True}
        inputs = self._model.prepare_inputs_for_generation(self.input_ids, **step, **self._arguments)
        outputs, self._started = self._model(**inputs, return_dict=True), True
        if "cache" in outputs:
            self._arguments["cache"] = outputs["cache"]
        self._add_a_token()
        return outputs.logits[:, -1]

    def _add_a_token(self) -> None:
        """Lengthen the inputs that have a value for each token."""
        config, arguments = self._model.config, self._arguments
        side = "decoder_" if config.is_encoder_decoder else ""
        # None repeats the last value. In PaliGemma, type 1 marks the answer.
        values = {f"{side}attention_mask": 1, "mm_token_type_ids": 0, "cross_attention_mask": None}
        for name, value in (values | {"token_type_ids": 1 if config.model_type == "paligemma" else None}).items():
            if (given := arguments.get(name)) is not None:
                last = given[:, -1:]
                arguments[name] = torch.cat([given, last if value is None else torch.full_like(last, value)], dim=1)
        if (positions := arguments.get(f"{side}position_ids")) is not None:
            arguments[f"{side}position_ids"] = torch.cat([positions, positions[..., -1:] + 1], dim=-1)

    def reorder(self, parents: np.ndarray) -> None:
        rows, arguments = self.tensor(parents), self._arguments
        for name, value in arguments.items():
            if hasattr(value, "reorder_cache"):
                value.reorder_cache(rows)
            elif name == "encoder_outputs":
                arguments[name] = type(value)(last_hidden_state=value.last_hidden_state[rows])
            elif name.endswith(self._PER_TOKEN) and torch.is_tensor(value) and not name.startswith("pixel"):
                # Models with rotary positions in several dimensions put those first.
                arguments[name] = value[:, rows] if name == "position_ids" and value.ndim == 3 else value[rows]
