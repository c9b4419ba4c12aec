"""An image encoder, GeM pooling and a head with one sigmoid a concept."""

from collections.abc import Callable
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

import harness

from ...encoders.encoder import FrozenEncoder, mean_by_study, open_encoder
from .options import NetworkOptions


class Maps(NamedTuple):
    """The encoder's outputs for a batch of examples."""

    values: torch.Tensor
    """A row an image."""
    counts: list[int]
    """How many of the images each example has."""


class Network(nn.Module):
    """A frozen encoder is no submodule: it is neither trained nor saved, and loads only for an uncached image."""

    def __init__(self, part: harness.Part, options: NetworkOptions, concepts: int) -> None:
        super().__init__()
        self.options, self.device = options, part.device
        described = options.encoder, options.image_size, options.pooling
        self.frozen = FrozenEncoder(part, *described, options.encoder_precision)
        self.tuned = open_encoder(*described) if options.finetune else None
        self.power = nn.Parameter(torch.tensor(3.0), requires_grad=options.pooling == "gem")
        self.concepts = concepts

    def add_head(self, channels: int) -> None:
        layers: list[nn.Module] = [nn.Dropout(self.options.dropout)]
        self.channels = channels
        for width in self.options.hidden:
            layers += [nn.Linear(channels, width), nn.ReLU(), nn.Dropout(self.options.dropout)]
            channels = width
        self.head = nn.Sequential(*layers, nn.Linear(channels, self.concepts))
        self.register_buffer("centre", torch.zeros(self.channels))
        self.register_buffer("spread", torch.ones(self.channels))
        self.to(self.device)

    def reader(self, images: harness.Images, augment: bool = False) -> Callable[[list[int]], Maps]:
        """From positions in `images` to their feature maps. Augmentation draws on torch's random numbers."""
        counts = list(map(len, images.view_digests))
        starts, read_images = list(accumulate(counts, initial=0)), self._image_reader(images.unstacked, augment)

        def read(positions: list[int]) -> Maps:
            views = [view for at in positions for view in range(starts[at], starts[at + 1])]
            return Maps(read_images(views), [counts[at] for at in positions])

        return read

    def _image_reader(self, images: harness.Images, augment: bool) -> Callable[[list[int]], torch.Tensor]:
        if (tuned := self.tuned) is not None:
            return lambda positions: tuned(images, positions, _draw(2**62, positions) if augment else ())
        if not augment:
            features = self.frozen.features(images)
            return lambda positions: features[positions].to(self.device)
        copies = [self.frozen.features(images, copy) for copy in range(1 + self.options.copies)]
        return lambda positions: torch.cat(
            [copies[copy][[position]] for position, copy in zip(positions, _draw(len(copies), positions), strict=True)]
        ).to(self.device)

    def embed(self, maps: Maps) -> torch.Tensor:
        values = maps.values.float()
        if self.options.pooling == "gem":
            pooled = (values.clamp(min=1e-6).log() * self.power).exp().mean(2).pow(1 / self.power)
        else:
            pooled = values.mean(2)
        return (mean_by_study(pooled, maps.counts) - self.centre) / self.spread  # type: ignore[operator]

    def forward(self, maps: Maps) -> torch.Tensor:
        return self.head(self.embed(maps))

    @torch.no_grad()
    def over(self, images: harness.Images, compute: Callable[[Maps], torch.Tensor]) -> np.ndarray:
        self.eval()
        read, rows = self.reader(images), []
        with harness.progress(f"Embedding {images.split} images", len(images)) as advance:
            for start in range(0, len(images), 32):
                rows.append(compute(read(list(range(start, min(start + 32, len(images)))))).cpu().numpy())
                advance(len(rows[-1]))
        return np.concatenate(rows)


def _draw(bound: int, positions: list[int]) -> list[int]:
    return torch.randint(bound, [len(positions)]).tolist()
