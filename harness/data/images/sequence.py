"""Images, found by id and read only when asked for."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, overload

from ...console import progress, warn_once
from ...disk.writing import digest, digest_bytes
from ...errors import InputError
from ..files.problems import some
from .pictures import decode
from .sources import ImageSource

if TYPE_CHECKING:
    from PIL import Image

_readers: list[str] = []


class Images(Sequence["Image.Image"]):
    """A sequence of RGB Pillow images, read on access. It holds no labels.

    Where an example is a study of several images, indexing gives the first, and `views` gives them all.
    """

    def __init__(self, ids: Sequence[str], split: str, source: ImageSource, whole: "Images | None" = None) -> None:
        self.ids = tuple(ids)
        self.split = split
        self._source = source
        self._whole = whole

    @property
    def whole(self) -> "Images":
        """All the images being predicted, of which this is a batch."""
        return self if self._whole is None else self._whole

    @cached_property
    def digests(self) -> list[str]:
        """The content digest of each image, for cache keys. Of a study, it is the first image's."""
        return [views[0] for views in self.view_digests]

    @cached_property
    def view_digests(self) -> list[list[str]]:
        """The content digests of all the images of each example."""
        if self._whole is not None:
            return [self._whole._digests_by_id[image_id] for image_id in self.ids]
        views = list(map(self._source.views_of, self.ids))
        found = iter(self._source.digests([view for each in views for view in each]))
        return [[next(found) for _ in each] for each in views]

    def views(self, index: int) -> list["Image.Image"]:
        """All the images of one example, in the dataset's order."""
        return list(map(self._source.open, self._source.views_of(self.ids[index])))

    @cached_property
    def unstacked(self) -> "Images":
        """The images of all the examples in order, each as its own entry. `view_digests` tells whose they are."""
        if (files := self._source.without_studies) is self._source:
            return self
        views = [view for image_id in self.ids for view in self._source.views_of(image_id)]
        images = Images(views, self.split, files, None if self._whole is None else self._whole.unstacked)
        images.view_digests = [[content] for each in self.view_digests for content in each]
        return images

    def __len__(self) -> int:
        return len(self.ids)

    @overload
    def __getitem__(self, index: int) -> "Image.Image": ...
    @overload
    def __getitem__(self, index: slice) -> "Images": ...
    def __getitem__(self, index: int | slice) -> "Image.Image | Images":
        if isinstance(index, slice):
            return batch_of(self, self.ids[index])
        return self._first(self.ids[index])

    def __iter__(self) -> Iterator["Image.Image"]:
        return map(self._first, self.ids)

    def _first(self, image_id: str) -> "Image.Image":
        first, *others = self._source.views_of(image_id)
        if others:
            note_first_only(self)
        return self._source.open(first)

    @cached_property
    def _digests_by_id(self) -> dict[str, list[str]]:
        return dict(zip(self.ids, self.view_digests, strict=True))

    @cached_property
    def _digest(self) -> str:
        has_studies = any(len(views) > 1 for views in self.view_digests)
        return digest(self.ids, self.view_digests if has_studies else self.digests)


@contextmanager
def read_by(name: str) -> Iterator[None]:
    """Names the plug-in that reads images inside this block."""
    _readers.append(name)
    try:
        yield
    finally:
        _readers.pop()


# Functions, not methods, so that they stay out of the public API.
def batch_of(images: Images, ids: Sequence[str]) -> Images:
    """Some of the images, which still know the whole."""
    return Images(ids, images.split, images._source, images.whole)


def note_first_only(images: Images) -> None:
    """Say that the plug-in at work leaves out the other images of a study."""
    if _readers:
        warn_once(f"{_readers[-1]} sees only the first image of each study.", images._source.told)


def images_digest(images: Images) -> str:
    """Of the ids, their order and the content."""
    return images._digest


@dataclass
class Inspection:
    """What decoding some images showed."""

    digests: list[tuple[str, str]] = field(default_factory=list)
    """Of each image that decodes, with its example's id."""
    problems: list[str] = field(default_factory=list)
    frames: list[str] = field(default_factory=list)
    """Each DICOM file of several frames, with the one that is used."""


def inspect_images(source: ImageSource, ids: Sequence[str], split: str) -> Inspection:
    """Decode every image of these examples, in threads."""
    from concurrent.futures import ThreadPoolExecutor

    def inspect(image_id: str) -> Inspection:
        own = Inspection()
        for view in source.views_of(image_id):
            try:
                content = source.read(view)
                decode(content, source.place(view), own.frames.append)
                own.digests.append((digest_bytes(content), image_id))
            except InputError as error:
                own.problems.append(str(error))
        return own

    found = Inspection()
    with progress(f"Checking {split} images", len(ids)) as advance:
        pool = ThreadPoolExecutor(min(8, os.cpu_count() or 1))
        try:
            for each in pool.map(inspect, ids):
                found.digests += each.digests
                found.problems += each.problems
                found.frames += each.frames
                advance(1)
        finally:
            pool.shutdown(cancel_futures=True)
    return found


def check_images(images: Images) -> None:
    """Decode every image now, so that a damaged one is named before the long work starts."""
    cache, key = images._source.workspace.cache, f"images-checked:{images._digest}"
    if (remark := cache.get(key)) is None:
        found = inspect_images(images._source, images.ids, images.split)
        if problems := found.problems:
            more = [f"… and {len(problems) - 10} more; `harness data info` lists them."] if len(problems) > 10 else []
            raise InputError("\n".join(problems[:10] + more))
        remark = os.fsencode(some(found.frames, 3))
        cache.put(key, remark)
    if remark:
        warn_once(f"Of several DICOM frames, the middle one is used: {os.fsdecode(remark)}.", images._source.told)
