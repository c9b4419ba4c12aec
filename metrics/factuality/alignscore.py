"""AlignScore (Zha et al., 2023) in its mode nli_sp."""

import os
import sys
from collections import OrderedDict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

import harness

from ..runtime.batching import Batcher, parts
from ..runtime.models import (
    ModelMetric,
    ModelOptions,
    cut_note,
    for_inference,
    if_present,
    load_tokenizer,
    loading,
    padded,
    read_config,
    refuse_missing,
    share,
)
from ..text import reward_both_empty

if TYPE_CHECKING:
    import numpy as np

Tokens = tuple[int, ...]

WORDS_A_CHUNK = 350
LIMIT = 512
# The organizers' batch size. One overlong claim changes how its whole batch is cut.
_TRUNCATION_GROUP = 32
_PUNKT = "tokenizers/punkt_tab/english/"


def _has_sentence_splitter() -> bool:
    # Importing NLTK takes a second or two, so look in its usual places first.
    usual = [*os.environ.get("NLTK_DATA", "").split(os.pathsep), "~/nltk_data", f"{sys.prefix}/nltk_data"]
    if any(os.path.isdir(os.path.join(os.path.expanduser(folder), _PUNKT)) for folder in usual if folder):
        return True
    import nltk

    try:
        return bool(nltk.data.find(_PUNKT))
    except LookupError:
        return False


def _read_lightning_weights(path: Path) -> dict[str, Any]:
    """The weights of a PyTorch Lightning checkpoint. Any other object in it is read as a plain dictionary."""
    import torch

    stand_ins: list[Any] = [(OrderedDict, name) for name in torch.serialization.get_unsafe_globals_in_checkpoint(path)]
    with torch.serialization.safe_globals(stand_ins):
        return torch.load(path, map_location="cpu", weights_only=True, mmap=True)["state_dict"]


class AlignScore(ModelMetric):
    """How far the reference supports each sentence of the raw candidate."""

    name = "alignscore"
    version = "1"
    separable = True

    class Options(ModelOptions):
        model: harness.Checkpoint = "yzha/AlignScore/AlignScore-base.ckpt"
        encoder: harness.Checkpoint = "FacebookAI/roberta-base"
        """The model that it was trained from, for its configuration and tokenizer."""

    def check(self) -> None:
        harness.require("nltk")
        if not _has_sentence_splitter():
            raise harness.Unavailable("NLTK's sentence splitter is missing. Run: python -m nltk.downloader punkt_tab")
        if (path := if_present(self.options.model)) and not path.is_file():
            raise harness.Unavailable(f"{path} is a folder. Give the file, such as AlignScore-base.ckpt.")
        if (path := if_present(self.options.encoder)) and read_config(path / "config.json").get(
            "model_type"
        ) != "roberta":
            raise harness.Unavailable(f"{path} is not a RoBERTa. Give the one that the checkpoint was trained from.")

    def score(self, candidates: Sequence[str], references: harness.Split) -> harness.Scores:
        identity = (self.name, self.checkpoint_digests["model"], self.checkpoint_digests["encoder"], self.options.dtype)
        batcher = share(self, identity, lambda: Batcher(self, *identity))
        values, any_cut = [], False
        for part, label in parts(len(candidates), self.name):
            grids = list(map(self._grid, references.captions[part], candidates[part]))
            any_cut |= any(was_cut for _, was_cut in grids)
            inputs = (tokens for claims, _ in grids for claim in claims for tokens in claim)
            support = batcher.outputs(inputs, self._forward, len, label)
            for claims, _ in grids:
                best = [max(support[tokens].item() for tokens in claim) for claim in claims]
                values.append(fmean(best) if best else 0.0)
        notes = [cut_note(LIMIT)] if any_cut else []
        return harness.Scores(reward_both_empty(values, candidates, references.captions), notes=notes)

    def _grid(self, reference: str, candidate: str) -> tuple[list[list[Tokens]], bool]:
        """For each sentence of the candidate, its input with each chunk of the reference; and whether any was cut."""
        from nltk import sent_tokenize

        sentences, claims = sent_tokenize(reference), sent_tokenize(candidate)
        if not (sentences and claims):
            return [], False
        size = max(len(sentences) // (len(reference.split()) // WORDS_A_CHUNK + 1), 1)
        chunks = [" ".join(sentences[start : start + size]) for start in range(0, len(sentences), size)]
        pairs = [(chunk, claim) for chunk in chunks for claim in claims]
        encodings = []
        for start in range(0, len(pairs), _TRUNCATION_GROUP):
            firsts, seconds = map(list, zip(*pairs[start : start + _TRUNCATION_GROUP], strict=True))
            try:
                encodings += self._tokenizer(firsts, seconds, truncation="only_first", max_length=LIMIT).encodings
            except Exception:  # tokenizers raises a bare Exception when a claim alone is too long
                encodings += self._tokenizer(firsts, seconds, truncation=True, max_length=LIMIT).encodings
        inputs = [tuple(encoding.ids) for encoding in encodings]
        grid = [inputs[index :: len(claims)] for index in range(len(claims))]
        return grid, any(encoding.overflowing for encoding in encodings)

    @cached_property
    def _tokenizer(self) -> Any:
        return load_tokenizer(harness.locate(self.options.encoder))

    @property
    def _model(self) -> Any:
        return share(self, (self.name, repr(self.checkpoint_digests), self.options.dtype), self._load_model)

    def _load_model(self) -> Any:
        path = harness.locate(self.options.model)
        with loading(path):
            import torch
            from transformers import RobertaConfig, RobertaModel

            weights = _read_lightning_weights(path)
            config = RobertaConfig.from_pretrained(harness.locate(self.options.encoder), trust_remote_code=False)
            own = {name.removeprefix("base_model."): w for name, w in weights.items() if name.startswith("base_model.")}
            encoder, report = RobertaModel.from_pretrained(
                None,
                trust_remote_code=False,
                config=config,
                state_dict=own,
                dtype=torch.float32,
                output_loading_info=True,
            )
            head = torch.nn.Linear(config.hidden_size, 3)
            head.load_state_dict({"weight": weights["tri_layer.weight"], "bias": weights["tri_layer.bias"]})
        refuse_missing(list(report["missing_keys"]), path)
        return for_inference(torch.nn.ModuleDict({"encoder": encoder, "head": head}), self)

    def _forward(self, inputs: list[Tokens]) -> list["np.ndarray"]:
        ids, mask = padded(inputs, self._tokenizer.pad_token_id, self.device)
        logits = self._model.head(self._model.encoder(input_ids=ids, attention_mask=mask).pooler_output)
        # The classes are aligned, neutral and contradicted.
        return list(logits.float().softmax(dim=-1)[:, :1].cpu().numpy())
