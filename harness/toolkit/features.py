"""The outputs of a frozen image encoder, computed once an image."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
import torch
from PIL.Image import Image

from ..console import progress, warn
from ..data.images import Images, note_first_only
from ..disk.cache import SHARE_OF_ONE_TABLE, Cache
from ..launch import rank, world_size
from .precision import exact_float32

T = TypeVar("T")

_BATCH = 16
_IN_MEMORY_BYTES = 1_000_000_000


def open_images(images: Images, positions: Sequence[int], prepare: Callable[[Image], T]) -> list[T]:
    """Decode and prepare the images at these positions, in threads."""
    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(lambda position: prepare(images[position]), positions))


class _DecodedAhead(Images):
    """The same images, of which some are being decoded already."""

    def __init__(self, images: Images, ahead: dict[int, Future]) -> None:
        vars(self).update(vars(images))
        self._ahead = ahead

    def __getitem__(self, index: Any) -> Any:
        started = self._ahead.pop(index, None) if isinstance(index, int) else None
        return started.result() if started else super().__getitem__(index)


class FrozenFeatures:
    """Index it with positions in `images`, or a slice, to get their features from the cache or from `encode`.

    `encode(images, positions)` gives a tensor with a row a position. `key` must name the encoder's weights and how
    images are prepared for it. Of a study it encodes the first image; to get them all, give it `images.unstacked`.
    """

    def __init__(
        self, cache: Cache, key: str, images: Images, encode: Callable[[Images, list[int]], torch.Tensor]
    ) -> None:
        self._table, self._images, self._encode = cache.table(f"features:{key}"), images, encode
        self._cap, self._digests = cache.cap, images.digests
        self._held: dict[int, np.ndarray] = {}
        if any(len(views) > 1 for views in images.view_digests):
            note_first_only(images)

    def prepare(self) -> "FrozenFeatures":
        """Encode everything now, or as much as the cache holds, under a progress bar."""
        count = len(self._digests)
        # The processes of a launch start at different places, and so find most of the work done.
        first = count * rank() // world_size()
        with progress(f"Encoding {self._images.split} images", count) as advance:
            for rows in self._batches([*range(first, count), *range(first)]):
                advance(len(rows))
                if self._table.is_full and not self._held:
                    break
        return self

    def __getitem__(self, positions: Sequence[int] | slice) -> torch.Tensor:
        positions = range(len(self._digests))[positions] if isinstance(positions, slice) else positions
        found = {at: row for rows in self._batches(list(dict.fromkeys(positions))) for at, row in rows.items()}
        return torch.from_numpy(np.stack([found[at] for at in positions]))

    def _batches(self, positions: list[int]) -> Iterator[dict[int, np.ndarray]]:
        """While one batch is in the encoder, threads decode the images of the next."""
        batches = [positions[start : start + _BATCH] for start in range(0, len(positions), _BATCH)]
        with ThreadPoolExecutor(8) as pool:

            def begin(batch: list[int]) -> tuple[dict[int, np.ndarray], dict[int, Future]]:
                rows = self._stored(batch)
                return rows, {at: pool.submit(self._images.__getitem__, at) for at in batch if at not in rows}

            following = begin(batches[0] if batches else [])
            for batch in [*batches[1:], []]:
                (rows, decoding), following = following, begin(batch)
                rows |= self._encoded(decoding) if decoding else {}
                if rows and next(iter(rows.values())).nbytes * len(self._digests) < _IN_MEMORY_BYTES:
                    self._held |= rows
                yield rows

    def _stored(self, batch: list[int]) -> dict[int, np.ndarray]:
        held = {at: self._held[at] for at in batch if at in self._held}
        rows = self._table.get([self._digests[at] for at in batch if at not in held])
        return {at: rows[self._digests[at]] for at in batch if self._digests[at] in rows} | held

    def _encoded(self, decoding: dict[int, Future]) -> dict[int, np.ndarray]:
        batch, was_full = list(decoding), self._table.is_full
        with torch.no_grad(), exact_float32():
            encoded = self._encode(_DecodedAhead(self._images, decoding), batch).float().cpu().numpy()
        for at, row in zip(batch, encoded, strict=True):
            self._table.put(self._digests[at], row)
        if self._table.is_full and not was_full and self._cap:
            needed = encoded[0].nbytes * len(self._images.whole)
            warn(
                f"The feature cache is full: one encoder may fill {SHARE_OF_ONE_TABLE:.0%} of HARNESS_CACHE_GB, which "
                f"is {self._cap / 1e9:g}, and the {self._images.split} images alone need {needed / 1e9:.2g} GB. "
                "The rest are encoded again at each use. To keep them, set HARNESS_CACHE_GB to "
                f"{math.ceil((needed / SHARE_OF_ONE_TABLE + self._cap) / 1e9)}."
            )
        return dict(zip(batch, encoded, strict=True))
