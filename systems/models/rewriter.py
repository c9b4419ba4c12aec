"""The T5 behind `rephraser` and `synthesizer`, trained to write the gold caption from a draft."""

import random
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypedDict

from pydantic import Field

import harness
from harness import toolkit

from ..neighbours.image_index import ImageIndex, index_of, names_in_pool
from .options import LanguageTrainingOptions

if TYPE_CHECKING:
    import numpy as np

Neighbours = tuple["np.ndarray", "np.ndarray"] | None

_THRESHOLDS = (0.75, 0.8, 0.85, 0.9, 0.95)


class RewriterOptions(LanguageTrainingOptions):
    """What a rewriter's weights depend on."""

    draft: harness.CaptionerRef = "instructblip"
    """A captioner, or stored(…) with its captions for train, valid and the split to predict."""
    base: harness.Checkpoint = "google/flan-t5-small"
    max_input_tokens: int = Field(160, ge=8)
    epochs: int = Field(1, ge=0)
    learning_rate: float = Field(5e-4, gt=0)
    schedule: Literal["constant", "plateau", "linear"] = "linear"


class NeighbourCaptionOptions(harness.Options):
    """Which neighbours' captions the synthesizer reads beside the draft."""

    k: int = Field(5, ge=0)
    """At most this many neighbours' captions go with the draft."""
    threshold: Annotated[float, Field(ge=-1, le=1)] | Literal["auto"] = "auto"
    """The cosine that a neighbour must exceed. auto trains on a mix of 0.75 to 0.95 and picks by validation loss."""
    tagger: harness.TaggerRef = "cnn_ffnn"
    """Whose embeddings find the neighbours."""


def input_texts(
    drafts: Sequence[harness.Prediction], neighbours: Neighbours, pool: Sequence[str], thresholds: Sequence[float]
) -> list[str]:
    """`neighbours` is what the image index gives, or None for drafts alone."""
    if neighbours is None:
        return [f"Improve the caption: {draft.value}" for draft in drafts]
    return [
        " ".join([f"Improve the caption: {draft.value}", *(f"Similar: {pool[row]}" for row in rows[cosines > least])])
        for draft, rows, cosines, least in zip(drafts, *neighbours, thresholds, strict=True)
    ]


class Trained(TypedDict):
    """Each epoch's validation loss, and the cosine that was chosen for neighbours."""

    validation_losses: list[float]
    threshold: float


class RewriterModel(harness.Part):
    """The weights of rephraser and synthesizer."""

    name = "rewriter_model"
    version = "1"
    distributed = True

    class Options(NeighbourCaptionOptions, RewriterOptions):
        tagger: harness.TaggerRef | None = "cnn_ffnn"  # type: ignore[assignment]

    def builds_on(self) -> dict[str, str]:
        options = self.options
        return {"draft": options.draft} | ({"index": index_of(str(options.tagger))} if options.k else {})

    def learns_from(self) -> tuple[str, ...]:
        return ("images", "captions")

    def fit(self, data: harness.Training) -> Trained:
        import torch

        from .language_training import language_trainer, merge_lora, with_lora

        options, train, valid = self.options, data.train, data.valid
        # Without neighbours the threshold is never used.
        tried: Sequence[float] = (
            _THRESHOLDS[: None if options.k else 1] if options.threshold == "auto" else [options.threshold]
        )
        sources = {split.name: self._sources(split.images, names_in_pool(train)) for split in (train, valid)}

        def examples(split: harness.Split, thresholds: Sequence[float]) -> "toolkit.Examples":
            drawn = random.Random(options.seed).choices(thresholds, k=len(split))
            drafts, neighbours = sources[split.name]
            return self._examples(input_texts(drafts, neighbours, train.captions, drawn), split.captions)

        torch.manual_seed(options.seed)
        self._open(harness.locate(options.base))
        adapted = with_lora(self.model, options.lora)
        trainer = language_trainer(self.model, options, self.device)
        losses = trainer.fit(examples(train, tried), examples(valid, tried), self.scratch, "the rewriter")
        by_threshold = [trainer.mean_loss(examples(valid, [each])) for each in tried] if len(tried) > 1 else [0.0]
        merge_lora(adapted)
        if toolkit.Trainer.is_first_process():
            self.model.save_pretrained(self.folder / "model")
            self.tokenizer.save_pretrained(self.folder / "model")
        return {"validation_losses": losses, "threshold": tried[by_threshold.index(min(by_threshold))]}

    def load(self) -> None:
        self._open(self.folder / "model")

    def encode(self, texts: list[str]) -> dict[str, Any]:
        limit = self.options.max_input_tokens
        encoded = self.tokenizer(texts, padding=True, truncation=True, max_length=limit, return_tensors="pt")
        return {name: encoded[name].to(self.device) for name in ("input_ids", "attention_mask")}

    def _sources(self, images: harness.Images, pool: list[str]) -> tuple[list[harness.Prediction], Neighbours]:
        drafts, k = self.parts["draft"].predict(images), self.options.k
        return drafts, self.parts["index"].model_as(ImageIndex).neighbours(images, k, pool) if k else None

    def _open(self, folder: Path) -> None:
        import torch
        from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

        with toolkit.without_remote_code(folder):
            self.model = AutoModelForSeq2SeqLM.from_pretrained(folder, dtype=torch.float32).to(self.device).eval()
            self.tokenizer = AutoTokenizer.from_pretrained(folder)

    def _examples(self, texts: list[str], captions: list[str]) -> "toolkit.Examples":
        from .language_training import caption_examples, short_enough

        kept = short_enough(captions, self.options.max_words)
        targets = [captions[index] for index in kept]
        return caption_examples(
            self.model,
            self.tokenizer,
            targets,
            self.options.max_target_tokens,
            lambda rows: self.encode([texts[kept[row]] for row in rows]),
        )
