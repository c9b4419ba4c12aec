"""A text encoder's token vectors at one layer, and the greedy matching that BERTScore does on them."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import Field, model_validator

import harness

from ..runtime.batching import Batcher, part_label
from ..runtime.models import (
    ModelMetric,
    ModelOptions,
    for_inference,
    load_tokenizer,
    loading,
    padded,
    read_config,
    refuse_missing,
    warn_of_slow_bfloat16,
)

if TYPE_CHECKING:
    import numpy as np

Tokens = tuple[int, ...]

# The tokens whose vectors are in memory at a time: 400 MB for DeBERTa-xlarge.
WINDOW_TOKENS = 100_000
_NO_STATED_LIMIT = 10**9
# Their attention can be replaced, and they know a token's place only by its position id. DeBERTa is neither.
_PACKABLE = ("bert", "roberta", "xlm-roberta")


class EncoderOptions(ModelOptions):
    model: harness.Checkpoint = "microsoft/deberta-xlarge-mnli"
    layer: int = Field(40, ge=1)
    """The layer whose token vectors are compared."""
    precision: Annotated[Literal["fp32", "bf16"], harness.Added("fp32")] = "fp32"
    """bf16 multiplies in bfloat16 and keeps the rest in float32. Only fp32 gives the organizers' scores."""

    @model_validator(mode="after")
    def _one_precision(self) -> Self:
        if self.precision == "bf16" and self.dtype != "float32":
            raise ValueError(f"precision=bf16 and dtype={self.dtype} exclude each other. Leave one out")
        return self


class EncoderMetric(ModelMetric):
    Options = EncoderOptions


def check_encoder(folder: Path, layer: int, metric: str) -> None:
    config = read_config(folder / "config.json")
    if "auto_map" in config:
        # Refuses it now, before any inference, if transformers has no code of its own for the architecture.
        _load_config(folder)
    if config.get("is_encoder_decoder"):
        raise harness.Unavailable(f"{folder} is an encoder-decoder. Give an encoder such as BERT, RoBERTa or DeBERTa.")
    depth = config.get("num_hidden_layers", config.get("n_layers"))
    if isinstance(depth, int) and layer > depth:
        raise harness.Unavailable(
            f"{folder} has {depth} layers, so there is no layer {layer}. Choose one with --set {metric}.layer=N."
        )


def _load_config(folder: Path) -> Any:
    with loading(folder):
        from transformers import AutoConfig

        return AutoConfig.from_pretrained(folder, trust_remote_code=False)


class Encoder:
    """A checkpoint's tokenizer and token vectors. The model is loaded only for a text that the cache lacks."""

    def __init__(self, metric: EncoderMetric) -> None:
        self._metric = metric
        self._folder = harness.locate(metric.options.model)
        check_encoder(self._folder, metric.options.layer, metric.name)
        self._config = _load_config(self._folder)
        self._packs = self._config.model_type in _PACKABLE and not self._config.is_decoder
        self._batcher = Batcher(metric, *self.identity(metric), pads=not self._packs)
        self.tokenizer = load_tokenizer(self._folder)

    @staticmethod
    def identity(metric: EncoderMetric) -> tuple:
        arithmetic = metric.options.dtype if metric.options.precision == "fp32" else "bf16 products"
        return "token vectors", metric.checkpoint_digests["model"], metric.options.layer, arithmetic

    @property
    def takes_prefix_space(self) -> bool:
        """bert-score under transformers 4 put a space before the text for these models alone."""
        return self._config.model_type in ("roberta", "gpt2")

    @cached_property
    def limit(self) -> int | None:
        """The most tokens of a text. DeBERTa's positions are relative, and it states no limit."""
        if self.tokenizer.model_max_length < _NO_STATED_LIMIT:
            return self.tokenizer.model_max_length
        if not getattr(self._config, "position_biased_input", True):
            return None
        positions = getattr(self._config, "max_position_embeddings", None)
        return positions - 2 if positions and "roberta" in self._config.model_type else positions

    def tokenize(self, texts: Sequence[str]) -> Iterator[tuple[Tokens, list[tuple[int, int]], bool]]:
        """Each text's tokens, their character spans, and whether the text was cut."""
        for start in range(0, len(texts), 1000):
            batch = self.tokenizer(
                list(texts[start : start + 1000]), truncation=bool(self.limit), max_length=self.limit
            )
            for encoding in batch.encodings:
                yield tuple(encoding.ids), encoding.offsets, bool(encoding.overflowing)

    def match(self, pairs: Sequence[tuple[Tokens, Tokens]]) -> Iterator[tuple[int, "np.ndarray", "np.ndarray"]]:
        """For each pair, in any order: its index, and for each side every token's best cosine with the other side."""
        windows = list(_windows(pairs))
        for number, window in enumerate(windows, 1):
            label = part_label(self._metric.name, number, len(windows))
            texts = (text for index in window for text in pairs[index])
            vectors = self._batcher.outputs(texts, self._encode, len, label)
            for index in window:
                candidate, reference = pairs[index]
                cosines = vectors[candidate] @ vectors[reference].T
                yield index, cosines.max(axis=1), cosines.max(axis=0)
            del vectors

    @cached_property
    def _model(self) -> Any:
        with loading(self._folder):
            import torch
            from transformers import AutoModel

            from ..runtime.mixed_precision import lower_linear_layers
            from .packed import ATTENTION

            # The layers above the one used are neither loaded nor run.
            model, report = AutoModel.from_pretrained(
                self._folder,
                trust_remote_code=False,
                num_hidden_layers=self._metric.options.layer,
                dtype=torch.float32,
                attn_implementation=ATTENTION if self._packs else None,
                output_loading_info=True,
            )
        refuse_missing([name for name in report["missing_keys"] if not name.startswith("pooler.")], self._folder)
        if self._metric.options.precision == "fp32":
            return for_inference(model, self._metric)
        warn_of_slow_bfloat16(self._metric)
        model = for_inference(model, self._metric, pack=False)
        lower_linear_layers(model)
        return model

    def _encode(self, texts: list[Tokens]) -> list["np.ndarray"]:
        from .packed import encode_end_to_end

        if self._packs:
            states = encode_end_to_end(self._model, texts, self._metric.device).float()
        else:
            ids, mask = padded(texts, self.tokenizer.pad_token_id or 0, self._metric.device)
            states = self._model(input_ids=ids, attention_mask=mask)[0][mask.bool()].float()
        vectors = (states / states.norm(dim=-1, keepdim=True)).cpu()
        return [rows.numpy().copy() for rows in vectors.split(list(map(len, texts)))]


def _windows(pairs: Sequence[tuple[Tokens, Tokens]]) -> Iterator[list[int]]:
    """Groups of pairs that fit in memory. Equal candidates stay together, so they are encoded once even uncached."""
    window: list[int] = []
    texts: set[Tokens] = set()
    size = 0
    for index in sorted(range(len(pairs)), key=lambda index: (len(pairs[index][0]), pairs[index])):
        if size >= WINDOW_TOKENS:
            yield window
            window, texts, size = [], set(), 0
        window.append(index)
        size += sum(map(len, set(pairs[index]) - texts))
        texts.update(pairs[index])
    if window:
        yield window
