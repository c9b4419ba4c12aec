"""The frozen vision tower's output, computed once an image and handed to the model in place of pixels."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import torch
from safetensors.torch import load, save
from torch.nn.utils.rnn import pad_sequence
from transformers.modeling_outputs import BaseModelOutputWithPooling

import harness
from harness import toolkit

Tensors = dict[str, torch.Tensor]

_KNOWN_OUTPUTS = {"last_hidden_state", "pooler_output", "hidden_states", "attentions", "deepstack_features"}
# Their towers never run in a training step, where packed weights would not do.
_PACKED_TOWERS = {"idefics3", "smolvlm", "llava", "gemma3", "qwen3_vl", "blip"}


@dataclass
class _Features(BaseModelOutputWithPooling):
    deepstack_features: list[list[torch.Tensor]] | None = None


@dataclass(frozen=True)
class Example:
    """The images and the prompt of one example, which are decoded only if something of it is not cached."""

    digests: Sequence[str]
    prompt: str
    process: Callable[[], Mapping[str, Any]]
    """Decodes the images, and gives the processor's output for this example alone."""


class VisionCache:
    """An example's features, and its prompt's tokens, which depend on the images' sizes. With both, none is decoded.

    Not `toolkit.FrozenFeatures`, since the number of tokens can differ from image to image.
    """

    def __init__(self, model: Any, pad_token: int, cache: harness.Cache, key: str) -> None:
        self._model, self._pad_token, self._cache, self._key = model, pad_token, cache, key
        self._is_blip = model.config.model_type == "blip"
        self._works = self._is_blip or (
            "mm_encoder_outputs" in inspect.signature(model.forward).parameters
            and hasattr(model.base_model, "get_image_features")
        )
        self._is_to_pack = model.config.model_type in _PACKED_TOWERS

    def size_of(self, example: Example) -> int:
        """Make sure that it is stored, and give its bytes."""
        return sum(tensor.nbytes for tensors in self._of(example) for tensor in tensors.values())

    def inputs(self, examples: Sequence[Example]) -> dict[str, Any] | None:
        """What the processor gives for the batch, with features in place of pixels. None if the model needs pixels."""
        tokens, features = zip(*map(self._of, examples), strict=True)
        if not self._works or (inputs := self._joined(tokens)) is None:
            return None
        columns = {name: [each[name].to(self._model.device) for each in features] for name in features[0]}
        if self._is_blip:
            return inputs | {"encoder_hidden_states": torch.cat(columns["stacked"])}
        pooled = torch.cat(columns["stacked"]) if "stacked" in columns else columns["listed"]
        deep = [columns[f"deep.{layer}"] for layer in range(len(columns) - 1)]
        return inputs | {
            "mm_encoder_outputs": {"image": _Features(pooler_output=pooled, deepstack_features=deep or None)}
        }

    def _joined(self, examples: Sequence[Tensors]) -> dict[str, Any] | None:
        joined = {}
        for name in examples[0]:
            values = [each[name] for each in examples]
            if all(each[name].shape[:2] == each["input_ids"].shape for each in examples):
                padding = self._pad_token if name == "input_ids" else 0
                joined[name] = pad_sequence([value[0] for value in values], True, padding, padding_side="left")
            elif len({value.shape[1:] for value in values}) == 1:
                joined[name] = torch.cat(values)
            else:
                return None
        return {name: value.to(self._model.device) for name, value in joined.items()}

    def _of(self, example: Example) -> tuple[Tensors, Tensors]:
        images, process = "+".join(example.digests), cache(example.process)
        features = self._remembered("vision", images, lambda: self._encode(process()))
        return self._remembered("prompt", f"{images}:{example.prompt}", lambda: self._tokens(process())), features

    def _remembered(self, kind: str, name: str, make: Callable[[], Tensors]) -> Tensors:
        if not self._works:
            return {}
        table = self._cache.table(f"{kind}-table:{self._key}")
        if (packed := table.get([name]).get(name)) is not None:
            return load(packed.tobytes())
        tensors = {key: tensor.to("cpu", copy=True).contiguous() for key, tensor in make().items()}
        self._works = bool(tensors)
        if tensors:
            table.put(name, np.frombuffer(save(tensors), np.uint8))
        return tensors

    @staticmethod
    def _tokens(inputs: Mapping[str, Any]) -> Tensors:
        rest = {name: value for name, value in inputs.items() if not name.startswith("pixel_")}
        return rest if all(map(torch.is_tensor, rest.values())) else {}

    def _encode(self, inputs: Mapping[str, Any]) -> Tensors:
        model, training = self._model, self._model.training
        if self._is_to_pack:
            self._is_to_pack = False
            tower = next(each for each in model.modules() if getattr(each, "config", 0) is model.config.vision_config)
            if all(weight.is_cpu and weight.is_floating_point() for weight in tower.parameters()):
                toolkit.pack_linear_layers(tower)
        model.eval()
        try:
            with torch.no_grad(), torch.autocast(model.device.type, enabled=False):
                return self._run_tower(inputs)
        finally:
            model.train(training)

    def _run_tower(self, inputs: Mapping[str, Any]) -> Tensors:
        if self._is_blip:
            resized = inputs["pixel_values"].shape[-1] != self._model.config.vision_config.image_size
            return {"stacked": self._model.vision_model(inputs["pixel_values"], interpolate_pos_encoding=resized)[0]}
        encode = self._model.base_model.get_image_features
        output = encode(**{name: inputs[name] for name in inspect.signature(encode).parameters if name in inputs})
        pooled = getattr(output, "pooler_output", None)
        # An output that we could not put together again is left to the model.
        if pooled is None or output.keys() - _KNOWN_OUTPUTS:
            return {}
        layers = output.get("deepstack_features") or []
        deep = {f"deep.{layer}": torch.cat(list(each)) for layer, each in enumerate(layers)}
        return deep | ({"stacked": pooled} if torch.is_tensor(pooled) else {"listed": torch.cat(list(pooled))})
