"""Image encoders from timm, transformers and open_clip behind one interface, and their cached features."""

import json
import random
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import nn

import harness
from harness import toolkit

from .augmentation import augmented
from .checkpoint import library_of, open_clip_weights

_IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
# Stands for the code of every part at version 1 in the keys of its features, so that they all find the same ones.
_SHARED_FEATURES = "da61f8d32e87d25b57690bc4a6de290308f4c04735ff9be1630c5c0f125b3db7"
_NEGLIGIBLE = 1e-18
# With more, a layer's output passes 32 MB, and the system maps and clears that memory anew in every layer.
_IMAGES_AT_ONCE_ON_A_CPU = 8


class Encoder(nn.Module):
    """Gives (images, channels, positions). With `native`, the one position is the model's own image embedding."""

    backbone: Any

    def __init__(self, folder: Path, size: int, native: bool) -> None:
        super().__init__()
        self.size, self.native = size, native
        statistics = _IMAGENET | self.load(folder)
        self.mean, self.std = (torch.tensor(statistics[name]).view(3, 1, 1) for name in ("mean", "std"))

    def load(self, folder: Path) -> dict[str, Any]:
        """Set `backbone`, and return the `mean` and `std` of the pixels that it was trained on."""
        raise NotImplementedError

    def maps(self, pixels: torch.Tensor) -> torch.Tensor:
        """As (images, positions, channels) or (images, channels, height, width)."""
        raise NotImplementedError

    def embedding(self, pixels: torch.Tensor) -> torch.Tensor:
        raise NotImplementedError

    def forward(self, images: harness.Images, positions: list[int], seeds: Sequence[int | str] = ()) -> torch.Tensor:
        """With `seeds`, each image is augmented by its own."""
        square = (self.size, self.size)
        pictures = toolkit.open_images(images, positions, lambda image: image.resize(square, Image.Resampling.BICUBIC))
        if seeds:
            pictures = [augmented(picture, random.Random(seed)) for picture, seed in zip(pictures, seeds, strict=True)]
        device, dtype = next((weight.device, weight.dtype) for weight in self.parameters())
        pixels = torch.from_numpy(np.stack(list(map(np.asarray, pictures)))).to(device).permute(0, 3, 1, 2) / 255
        pixels = ((pixels - self.mean.to(device)) / self.std.to(device)).to(dtype)
        if self.native:
            return self.embedding(pixels).flatten(1).unsqueeze(2)
        maps = self.maps(pixels)
        if maps.ndim == 3 or getattr(self.backbone, "output_fmt", None) == "NHWC":
            maps = maps.movedim(-1, 1)
        return maps.flatten(2)


class _Timm(Encoder):
    def load(self, folder: Path) -> dict[str, Any]:
        import timm

        name = f"local-dir:{folder}"
        try:
            self.backbone = timm.create_model(name, pretrained=True, num_classes=0, img_size=self.size)
        except TypeError:  # only transformers are built for one size
            self.backbone = timm.create_model(name, pretrained=True, num_classes=0)
        # They add nothing to an output, but a CPU is slow with their products: DenseNet-121 takes six times as long.
        for weight in filter(torch.is_floating_point, self.backbone.state_dict().values()):
            weight.masked_fill_(weight.abs() < _NEGLIGIBLE, 0)
        return self.backbone.pretrained_cfg

    def maps(self, pixels: torch.Tensor) -> torch.Tensor:
        return self.backbone.forward_features(pixels)

    def embedding(self, pixels: torch.Tensor) -> torch.Tensor:
        return self.backbone(pixels)


class _Transformers(Encoder):
    def load(self, folder: Path) -> dict[str, Any]:
        from transformers import AutoModel

        with toolkit.without_remote_code(folder):
            model, report = AutoModel.from_pretrained(folder, dtype=torch.float32, output_loading_info=True)
        # A classifier's checkpoint lacks the pooler, and transformers fills it with random numbers.
        self._pooler_is_trained = not any("pooler" in name for name in report["missing_keys"])
        # Of SigLIP, CLIP and their like, the text tower is dropped.
        has_two_towers = hasattr(model, "vision_model") and hasattr(model, "text_model")
        self.backbone = model.vision_model if has_two_towers else model
        self.projection = getattr(model, "visual_projection", nn.Identity()) if self.native else nn.Identity()
        self._keywords = {"interpolate_pos_encoding": True} if has_two_towers else {}
        described = folder / "preprocessor_config.json"
        given = json.loads(described.read_bytes()) if described.exists() else {}
        return {name: given.get(f"image_{name}", default) for name, default in _IMAGENET.items()}

    def maps(self, pixels: torch.Tensor) -> torch.Tensor:
        return self.backbone(pixels, **self._keywords).last_hidden_state

    def embedding(self, pixels: torch.Tensor) -> torch.Tensor:
        pooled = getattr(self.backbone(pixels, **self._keywords), "pooler_output", None)
        if pooled is None or not self._pooler_is_trained:
            raise harness.InputError("This encoder has no trained image embedding of its own. Use pooling=mean.")
        return self.projection(pooled)


class _OpenClip(Encoder):
    def load(self, folder: Path) -> dict[str, Any]:
        import open_clip

        config = json.loads((folder / "open_clip_config.json").read_bytes())
        model, vision = config["model_cfg"], config["model_cfg"]["vision_cfg"] | {"timm_model_pretrained": False}
        trained_at = vision.get("image_size", 224)
        if trained_at not in (self.size, [self.size] * 2):
            raise harness.InputError(f"This open_clip encoder takes images of one size. Set image_size={trained_at}.")
        # A stand-in for the text tower, since building BiomedCLIP's would fetch another repository.
        text = {"vocab_size": 1, "width": 1, "heads": 1, "layers": 1}
        self.backbone = open_clip.CLIP(model["embed_dim"], vision, text, model.get("quick_gelu", False)).visual
        stored = open_clip.factory.load_state_dict(str(open_clip_weights(folder)))
        self.backbone.load_state_dict(
            {name.removeprefix("visual."): weight for name, weight in stored.items() if name.startswith("visual.")}
        )
        usual = {"mean": open_clip.OPENAI_DATASET_MEAN, "std": open_clip.OPENAI_DATASET_STD}
        return usual | config.get("preprocess_cfg", {})

    def maps(self, pixels: torch.Tensor) -> torch.Tensor:
        found = self.backbone.forward_intermediates(
            pixels, indices=1, normalize_intermediates=True, intermediates_only=True
        )
        return found["image_intermediates"][-1]

    def embedding(self, pixels: torch.Tensor) -> torch.Tensor:
        return self.backbone(pixels)


def open_encoder(checkpoint: str, size: int, pooling: str = "gem") -> Encoder:
    """The checkpoint as an encoder of square images with this side, on the CPU."""
    folder = harness.locate(checkpoint)
    kind = {"timm": _Timm, "transformers": _Transformers, "open_clip": _OpenClip}[library_of(checkpoint, folder)]
    return kind(folder, size, pooling == "native")


def mean_by_study(rows: torch.Tensor, counts: Sequence[int]) -> torch.Tensor:
    """From a row an image to a row an example, each of which has `counts` images."""
    return rows if len(rows) == len(counts) else torch.stack([each.mean(0) for each in rows.split(list(counts))])


class FrozenEncoder:
    """A part's `encoder` option, loaded only for an image whose features are not cached."""

    def __init__(self, part: harness.Part, checkpoint: str, size: int, pooling: str, precision: str) -> None:
        code = _SHARED_FEATURES if part.version == "1" else part.source_digest
        self._cache, self._device = part.cache, part.device
        self._checkpoint, self._size, self._pooling = checkpoint, size, pooling
        self._key = f"{code}:{part.checkpoint_digests['encoder']}:{size}:{pooling}"
        self._dtype = torch.bfloat16 if precision == "bf16" else torch.float32
        self._key += "" if precision == "fp32" else f":{precision}"

    @cached_property
    def _encoder(self) -> Encoder:
        # Building it draws random numbers, and whether it is built depends on the cache.
        with torch.random.fork_rng(devices=[]):
            encoder = open_encoder(self._checkpoint, self._size, self._pooling).eval().to(self._device, self._dtype)
        # The pixels arrive with their channels last, and other weights would be laid out again in each call.
        for layer in encoder.modules():
            if isinstance(layer, nn.Conv2d):
                layer.to(memory_format=torch.channels_last)
        toolkit.pack_linear_layers(encoder, large_batches=True)
        return encoder

    def embeddings(self, images: harness.Images) -> torch.Tensor:
        """A vector an example: the mean over its images."""
        return mean_by_study(self.features(images.unstacked)[:].flatten(1), list(map(len, images.view_digests)))

    def features(self, images: harness.Images, copy: int = 0) -> toolkit.FrozenFeatures:
        """Copy 0 is the image itself. Every other is a fixed augmentation of it."""
        return toolkit.FrozenFeatures(
            self._cache, f"{self._key}:{copy}" if copy else self._key, images, self._encode(copy)
        ).prepare()

    def _encode(self, copy: int) -> Callable[[harness.Images, list[int]], torch.Tensor]:
        def encode(images: harness.Images, positions: list[int]) -> torch.Tensor:
            seeds = [f"{images.digests[position]}:{copy}" for position in positions] if copy else []
            size = _IMAGES_AT_ONCE_ON_A_CPU if self._device == "cpu" else len(positions)
            pieces = [slice(start, start + size) for start in range(0, len(positions), size)]
            maps = torch.cat([self._encoder(images, positions[piece], seeds[piece]) for piece in pieces]).float()
            return maps if self._pooling == "gem" else maps.mean(2, keepdim=True)

        return encode
