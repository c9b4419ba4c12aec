"""From images and prompts to the inputs of the model that writes, the same in training and prediction."""

from collections.abc import Sequence
from typing import Any

from PIL.Image import Image

import harness

from ..chat import Chat, as_list, question
from .adapters import GIVEN, Adapters
from .loading import open_model
from .options import NetworkOptions, has_half_weights
from .sizing import processor_settings, tiles_an_image
from .vision import Example, VisionCache


class Network:
    """A vision-language model with its processor, its adapters and its cached image features."""

    def __init__(self, part: harness.Part, options: NetworkOptions) -> None:
        self.model, self.processor = open_model(options, part.device)
        self.options, self._cache = options, part.cache
        self.adapters = Adapters(self.model, options)
        if options.adapter:
            self.adapters.load(harness.locate(options.adapter), GIVEN)
        self.is_blip = self.model.config.model_type == "blip"
        self.chat = Chat(self.processor) if getattr(self.processor, "chat_template", None) else None
        self._settings = processor_settings(self.processor, self.model.config, options)
        weights = [part.checkpoint_digests[name] for name in ("model", "adapter")]
        key = [part.source_digest, weights, self._settings, self.model.dtype, options.four_bit]
        key += ["unmerged"] if options.adapter and has_half_weights(options) else []
        self._vision = VisionCache(self.model, self.processor.tokenizer.pad_token_id, part.cache, repr(key))
        self._told_of_tiles, self._told_of_studies = options.tiling is not None, False

    @property
    def writer(self) -> Any:
        """What takes `inputs`. BLIP as a whole accepts only pixels."""
        return self.model.text_decoder if self.is_blip else self.model

    @property
    def end_tokens(self) -> list[int]:
        """Those that the checkpoint declares. Fine-tuning ends a caption with one of them."""
        ends = self.model.config.text_config.sep_token_id if self.is_blip else self.model.generation_config.eos_token_id
        return as_list(self.processor.tokenizer.eos_token_id if ends is None else ends)

    @property
    def ending(self) -> dict[str, list[int]]:
        """For `generate`, where its own settings would miss an end."""
        more = self.chat.ends_beyond(self.model.generation_config.eos_token_id) if self.chat else []
        return {"eos_token_id": list(dict.fromkeys(self.end_tokens + more))} if more or self.is_blip else {}

    def prepare(self, images: harness.Images, positions: Sequence[int], prompts: Sequence[str]) -> None:
        """Fill the cache ahead of training."""
        with harness.progress(f"Encoding {images.split} images", len(positions)) as advance:
            for example in self._examples(images, positions, prompts):
                size = self._vision.size_of(example) * len(positions)
                if size > self._cache.cap:
                    harness.warn(
                        f"The features of {images.split} need {size / 1e9:.1f} GB, more than the cache holds, so each "
                        "epoch computes them again. Raise HARNESS_CACHE_GB, or lower image_size."
                    )
                    return
                advance(1)

    def inputs(self, images: harness.Images, positions: Sequence[int], prompts: Sequence[str]) -> dict[str, Any]:
        """Padded on the left."""
        inputs = self._vision.inputs(self._examples(images, positions, prompts))
        inputs = inputs or self.process([self._views(images, at) for at in positions], prompts)
        if self.is_blip:
            # BLIP writes after its own start token and the prompt, without the prompt's end token.
            tokens, mask = inputs["input_ids"][:, :-1], inputs["attention_mask"][:, :-1]
            start = (mask.cumsum(1) == 1) & mask.bool()
            tokens = tokens.masked_fill(start, self.model.config.text_config.bos_token_id)
            return {
                "input_ids": tokens,
                "attention_mask": mask,
                "encoder_hidden_states": inputs["encoder_hidden_states"],
            }
        return inputs

    def process(self, studies: list[list[Image]], prompts: Sequence[str]) -> dict[str, Any]:
        """The processor's output, with pixels."""
        settings = {"padding": True, **self._settings}
        if self.chat:
            inputs = self.processor.apply_chat_template(
                [[question(prompt, views)] for views, prompt in zip(studies, prompts, strict=True)],
                add_generation_prompt=True,
                tokenize=True,
                return_dict=True,
                return_tensors="pt",
                processor_kwargs=settings,
            )
        else:
            images = [image for [image] in studies]
            inputs = self.processor(images=images, text=list(prompts), return_tensors="pt", **settings)
        if not self._told_of_tiles and "pixel_values" in inputs:
            self._told_of_tiles = True
            if (tiles := tiles_an_image(inputs["pixel_values"], sum(map(len, studies)))) > 1:
                harness.warn(
                    f"The model cuts an image into {tiles} tiles, which costs about {tiles} times as much: "
                    "minutes an image on a CPU. Set tiling=false, or tiling=true to keep them without this warning."
                )
        return dict(inputs.to(self.model.device, self.model.dtype))

    def _views(self, images: harness.Images, at: int) -> list[Image]:
        return images.views(at)[: None if self.chat else 1]

    def _examples(self, images: harness.Images, positions: Sequence[int], prompts: Sequence[str]) -> list[Example]:
        def example(at: int, prompt: str) -> Example:
            digests = images.view_digests[at][: None if self.chat else 1]
            return Example(digests, prompt, lambda: self.process([self._views(images, at)], [prompt]))

        if not (self.chat or self._told_of_studies) and any(images.view_digests[at][1:] for at in positions):
            self._told_of_studies = True
            harness.warn(f"{self.options.model} has no chat template, so it sees only the first image of each study.")
        return [example(*each) for each in zip(positions, prompts, strict=True)]
