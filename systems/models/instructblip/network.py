"""InstructBLIP, taken apart so that the frozen vision tower's outputs can be cached."""

from itertools import islice
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, InstructBlipForConditionalGeneration, InstructBlipProcessor

import harness
from harness import toolkit

from ..language_training import (
    DTYPES,
    caption_examples,
    language_trainer,
    merge_lora,
    short_enough,
    with_lora,
    without_dropout,
)
from .compact import pass_image_on
from .options import NetworkOptions

_IMAGES_FOR_STATISTICS = 2000


def load_folder(folder: Path, precision: str = "fp32") -> tuple[Any, Any]:
    """A saved InstructBLIP and its processor. An incomplete one is refused."""
    try:
        with toolkit.without_remote_code(folder):
            if AutoConfig.from_pretrained(folder).model_type != "instructblip":
                raise ValueError("its config.json describes another kind of model")
            if not (folder / "qformer_tokenizer").is_dir():
                raise ValueError("it lacks qformer_tokenizer/")
            processor = InstructBlipProcessor.from_pretrained(folder)
        model, report = InstructBlipForConditionalGeneration.from_pretrained(
            folder, dtype=DTYPES[precision], output_loading_info=True
        )
        if report["missing_keys"]:
            raise ValueError(f"it lacks weights such as {min(report['missing_keys'])}")
    except (OSError, ValueError) as error:
        raise harness.InputError(
            f"{folder} is not an InstructBLIP folder ({error}). Save both model and processor with save_pretrained."
        ) from error
    return model, processor


class Network:
    """An InstructBLIP on the part's device, ready to be trained or to give its language model's inputs."""

    def __init__(self, part: harness.Part, options: NetworkOptions, model: Any, processor: Any) -> None:
        self.part, self.model, self.processor = part, model.to(part.device).eval(), processor
        self.options, digests = options, part.checkpoint_digests
        self._key = f"{part.source_digest}:{digests['base'] or digests['vision']}:{options.image_size}"
        self._dtype = DTYPES[options.predict_precision]
        self._key += "" if self._dtype == torch.float32 else f":{options.predict_precision}"
        self._prompt, self._qformer_prompt = (
            tokenizer(options.prompt, return_tensors="pt").input_ids.to(part.device)
            for tokenizer in (processor.tokenizer, processor.qformer_tokenizer)
        )

    def features(self, images: harness.Images) -> toolkit.FrozenFeatures:
        return toolkit.FrozenFeatures(self.part.cache, self._key, images, self._encode)

    def _encode(self, images: harness.Images, positions: list[int]) -> torch.Tensor:
        prepare = self.processor.image_processor
        pixels = torch.cat(
            toolkit.open_images(images, positions, lambda image: prepare(image, return_tensors="pt").pixel_values)
        )
        return self.model.vision_model.eval()(pixels.to(self.model.device, self._dtype)).last_hidden_state

    def language_inputs(self, features: torch.Tensor) -> dict[str, torch.Tensor]:
        """The image's tokens followed by the instruction, as the language model takes them."""
        model, count = self.model, len(features)
        queries, instruction = model.query_tokens.expand(count, -1, -1), self._qformer_prompt.expand(count, -1)
        features = features.to(model.device, self._dtype)
        seen = model.qformer(
            input_ids=instruction,
            attention_mask=instruction.new_ones(count, queries.shape[1] + instruction.shape[1]),
            query_embeds=queries.to(self._dtype),
            encoder_hidden_states=features,
            encoder_attention_mask=instruction.new_ones(features.shape[:2]),
        ).last_hidden_state[:, : queries.shape[1]]
        words = model.language_model.get_input_embeddings()(self._prompt).expand(count, -1, -1)
        embeddings = torch.cat([model.language_projection(seen).to(words.dtype), words], dim=1)
        return {"inputs_embeds": embeddings, "attention_mask": instruction.new_ones(embeddings.shape[:2])}

    def train(self, data: harness.Training) -> list[float]:
        options, scratch = self.options, self.part.scratch
        if not self.model.language_model.config.is_encoder_decoder:
            raise harness.InputError(f"{options.base} has a decoder-only language model. Fine-tune a FLAN-T5 variant.")
        if options.qformer_start == "image" and not options.base:
            pass_image_on(self.model.qformer, self._mean_features(data.train.images))
        frozen = self._frozen_weights()
        adapted = with_lora(self.model.language_model, options.lora)
        for weight in frozen:
            weight.requires_grad_(False)
        if not options.dropout:
            without_dropout(self.model)
        trainer = language_trainer(self.model, options, self.part.device)
        losses = trainer.fit(self._examples(data.train), self._examples(data.valid), scratch, "the captioner")
        merge_lora(adapted)
        return losses

    def save(self) -> None:
        if toolkit.Trainer.is_first_process():
            self.model.save_pretrained(self.part.folder / "model")
            self.processor.save_pretrained(self.part.folder / "model")

    def _frozen_weights(self) -> list[torch.nn.Parameter]:
        options, language = self.options, self.model.language_model
        return [
            *self.model.vision_model.parameters(),
            *(language.encoder.parameters() if options.freeze_encoder else []),
            *islice(language.decoder.parameters(), options.frozen_decoder_tensors),
            *islice(self.model.qformer.parameters(), options.frozen_qformer_tensors),
        ]

    def _mean_features(self, images: harness.Images) -> torch.Tensor:
        """Over each image's patches, for an even sample of the images."""
        features = self.features(images).prepare()
        sample = range(0, len(images), -(-len(images) // _IMAGES_FOR_STATISTICS))
        return torch.cat([features[sample[at : at + 64]].mean(1) for at in range(0, len(sample), 64)])

    def _examples(self, split: harness.Split) -> toolkit.Examples:
        kept = short_enough(split.captions, self.options.max_words)
        features = self.features(split.images).prepare()
        return caption_examples(
            self.model.language_model,
            self.processor.tokenizer,
            [split.captions[index] for index in kept],
            self.options.max_target_tokens,
            lambda rows: self.language_inputs(features[[kept[row] for row in rows]]),
        )
