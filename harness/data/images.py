"""Images, found by id and read only when asked for."""

import io
import os
import warnings
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, overload

from ..console import progress
from ..errors import InputError
from ..store.disk import digest, digest_bytes
from ..store.workspace import Workspace

if TYPE_CHECKING:
    from PIL import Image

SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".webp", ".gif")
MAX_PIXELS = 200_000_000
_MAX_BYTES = 2_000_000_000


class ImageSource:
    """A folder or a zip file of images, each named after its id."""

    def __init__(self, path: Path, workspace: Workspace) -> None:
        self.path = path
        self.workspace = workspace

    @cached_property
    def names(self) -> dict[str, str]:
        listed = os.listdir(self.path) if self.path.is_dir() else self._archive().namelist()
        found: dict[str, str] = {}
        for name in sorted(listed):
            file = PurePosixPath(name)
            if file.suffix.lower() in SUFFIXES and not file.name.startswith("."):
                if file.stem in found:
                    raise InputError(f"{self.path} holds both {found[file.stem]} and {name}. Remove one of them.")
                found[file.stem] = name
        return found

    def digests(self, ids: Sequence[str]) -> list[str]:
        missing = [image_id for image_id in ids if image_id not in self.names]
        if missing:
            raise InputError(
                f"{self.path} has no image for {len(missing)} of the ids: {', '.join(missing[:10])}"
                f"{' …' if len(missing) > 10 else ''}. Add the images, or remove their rows from the label files."
            )
        if self.path.is_dir():
            try:
                return self.workspace.fingerprints.of([os.path.join(self.path, self.names[i]) for i in ids])
            except OSError as error:
                raise InputError(f"{error.filename} cannot be read ({error.strerror}). Replace the file.") from None
        return [self._member_digests[image_id] for image_id in ids]

    @cached_property
    def _member_digests(self) -> dict[str, str]:
        """Equal to the digests of the unpacked files, so unpacking a dataset reruns nothing."""
        key = f"zip-members:{self.workspace.fingerprints.of([self.path])[0]}"
        remembered = self.workspace.cache.get(key)
        if remembered is not None:
            return dict(zip(self.names, remembered.decode().split(), strict=True))
        found = {}
        with progress(f"Reading {self.path.name}", len(self.names)) as advance:
            for image_id in self.names:
                found[image_id] = digest_bytes(self._read(image_id))
                advance(1)
        self.workspace.cache.put(key, " ".join(found.values()).encode())
        return found

    def open(self, image_id: str) -> "Image.Image":
        if image_id not in self.names:
            raise InputError(f"{self.path} has no image for {image_id}. Add it, or remove its rows from the labels.")
        return decode(self._read(image_id), str(self.path / self.names[image_id]))

    def _read(self, image_id: str) -> bytes:
        name = self.names[image_id]
        try:
            if self.path.is_dir():
                return (self.path / name).read_bytes()
            archive = self._archive()
            if archive.getinfo(name).file_size > _MAX_BYTES:
                raise InputError(f"{self.path / name} is over 2 GB unzipped. Scale it down.")
            return archive.read(name)
        except (OSError, zipfile.BadZipFile, zlib.error, RuntimeError) as error:
            raise InputError(f"{self.path / name} cannot be read ({error}). Replace the file.") from None

    def _archive(self) -> zipfile.ZipFile:
        try:
            return _open_archive(self.path, self.path.stat().st_mtime_ns, os.getpid())
        except (OSError, zipfile.BadZipFile) as error:
            raise InputError(f"{self.path} cannot be read ({error}). Download it again.") from None


@lru_cache(maxsize=8)
def _open_archive(path: Path, modified: int, process: int) -> zipfile.ZipFile:
    return zipfile.ZipFile(path)


def decode(content: bytes, where: str) -> "Image.Image":
    """The picture as a viewer shows it: upright 8-bit RGB, with transparency over black."""
    from PIL import Image, ImageOps

    pillow_limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            image: Image.Image = Image.open(io.BytesIO(content))
            if image.width * image.height > MAX_PIXELS:
                raise InputError(f"{where} is {image.width} × {image.height}, over 200 megapixels. Scale it down.")
            image = ImageOps.exif_transpose(image)
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        reason = "not an image" if isinstance(error, Image.UnidentifiedImageError) else error
        raise InputError(f"{where} is damaged ({reason}). Replace it, or remove its rows from the labels.") from None
    finally:
        Image.MAX_IMAGE_PIXELS = pillow_limit
    if image.mode.startswith(("I", "F")):
        image = _stretch_to_bytes(image)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA"))
    return image.convert("RGB")


def _stretch_to_bytes(image: "Image.Image") -> "Image.Image":
    """Scanners fill 10 to 16 of the bits, and Pillow would clip everything above 255 to white."""
    import numpy as np
    from PIL import Image

    values = np.nan_to_num(np.asarray(image, dtype=np.float32))
    low, high = min(values.min(), 0), values.max()
    return Image.fromarray(np.rint((values - low) * (255 / (high - low or 1))).astype(np.uint8))


class Images(Sequence["Image.Image"]):
    """A sequence of RGB Pillow images, read on access. It holds no labels."""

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
        """The content digest of each image, for cache keys."""
        if self._whole is not None:
            return [self._whole._digest_by_id[image_id] for image_id in self.ids]
        return self._source.digests(self.ids)

    def __len__(self) -> int:
        return len(self.ids)

    @overload
    def __getitem__(self, index: int) -> "Image.Image": ...
    @overload
    def __getitem__(self, index: slice) -> "Images": ...
    def __getitem__(self, index: int | slice) -> "Image.Image | Images":
        if isinstance(index, slice):
            return self._batch(self.ids[index])
        return self._source.open(self.ids[index])

    def __iter__(self) -> Iterator["Image.Image"]:
        return map(self._source.open, self.ids)

    def _batch(self, ids: Sequence[str]) -> "Images":
        return Images(ids, self.split, self._source, self.whole)

    @cached_property
    def _digest_by_id(self) -> dict[str, str]:
        return dict(zip(self.ids, self.digests, strict=True))

    @cached_property
    def _digest(self) -> str:
        return digest(self.ids, self.digests)


def check_images(images: Images) -> None:
    """Decode every image now, so that a damaged one is named before the long work starts."""
    cache, key = images._source.workspace.cache, f"images-checked:{images._digest}"
    if cache.get(key) is not None:
        return
    problems = []
    with progress(f"Checking {images.split} images", len(images)) as advance:
        for image_id in images.ids:
            try:
                images._source.open(image_id)
            except InputError as error:
                problems.append(str(error))
            advance(1)
    if problems:
        more = [f"… and {len(problems) - 10} more; `harness data info` lists them."] if len(problems) > 10 else []
        raise InputError("\n".join(problems[:10] + more))

    cache.put(key, b"")
