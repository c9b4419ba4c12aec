"""Images, found by id and read only when asked for."""

import io
import os
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, overload

from ..console import progress
from ..errors import InputError
from ..files.text import ARCHIVE_ERRORS
from ..store.disk import digest, digest_bytes
from ..store.workspace import Workspace

if TYPE_CHECKING:
    from PIL import Image

SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".webp", ".gif")
_FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP", "GIF")
MAX_PIXELS = 200_000_000
_MAX_BYTES = 2_000_000_000


def id_of_file(name: str) -> str | None:
    """None for anything but an image, such as the ._ files that macOS leaves. Windows zips may use backslashes."""
    stem, suffix = os.path.splitext(name.replace("\\", "/").rpartition("/")[2])
    return stem if suffix.lower() in SUFFIXES and not stem.startswith(".") else None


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
            image_id = id_of_file(name)
            if image_id and found.setdefault(image_id, name) != name:
                raise InputError(f"{self.path} holds both {found[image_id]} and {name}. Remove one of them.")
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
                return self.workspace.fingerprints.of([self.place(image_id) for image_id in ids])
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
                found[image_id] = digest_bytes(self.read(image_id))
                advance(1)
        self.workspace.cache.put(key, " ".join(found.values()).encode())
        return found

    def open(self, image_id: str) -> "Image.Image":
        return decode(self.read(image_id), self.place(image_id))

    def place(self, image_id: str) -> str:
        return os.path.join(self.path, self.names[image_id])

    def read(self, image_id: str) -> bytes:
        if image_id not in self.names:
            raise InputError(f"{self.path} has no image for {image_id}. Add it, or remove its rows from the labels.")
        name = self.names[image_id]
        try:
            if self.path.is_dir():
                return (self.path / name).read_bytes()
            archive = self._archive()
            if archive.getinfo(name).file_size > _MAX_BYTES:
                raise InputError(f"{self.path / name} is over 2 GB unzipped. Scale it down.")
            return archive.read(name)
        except ARCHIVE_ERRORS as error:
            raise InputError(f"{self.path / name} cannot be read ({error}). Replace the file.") from None

    def _archive(self) -> zipfile.ZipFile:
        try:
            return _open_archive(self.path, self.path.stat().st_mtime_ns, os.getpid())
        except ARCHIVE_ERRORS as error:
            raise InputError(f"{self.path} cannot be read ({error}). Download it again.") from None


@lru_cache(maxsize=8)
def _open_archive(path: Path, modified: int, process: int) -> zipfile.ZipFile:
    return zipfile.ZipFile(path)


@contextmanager
def _our_own_limit() -> Iterator[None]:
    """Lift Pillow's size limit, which is below ours, and silence its remarks about metadata."""
    from PIL import Image

    pillow_limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="PIL")
            yield
    finally:
        Image.MAX_IMAGE_PIXELS = pillow_limit


def decode(content: bytes, where: str) -> "Image.Image":
    """The picture as a viewer shows it: upright 8-bit RGB, with transparency over black."""
    from PIL import Image, ImageOps

    try:
        with _our_own_limit():
            image: Image.Image = Image.open(io.BytesIO(content), formats=_FORMATS)
            if image.width * image.height > MAX_PIXELS:
                raise InputError(f"{where} is {image.width} × {image.height}, over 200 megapixels. Scale it down.")
            image = ImageOps.exif_transpose(image)
            if image.mode.startswith(("I", "F")):
                image = _stretch_to_bytes(image)
            if image.has_transparency_data:
                image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA"))
            return image.convert("RGB")
    except (InputError, MemoryError):
        raise
    except Exception as error:  # Pillow's decoders raise nearly every type on a damaged file.
        reason = "not an image" if isinstance(error, Image.UnidentifiedImageError) else error
        raise InputError(f"{where} is damaged ({reason}). Replace it, or remove its rows from the labels.") from None


def _stretch_to_bytes(image: "Image.Image") -> "Image.Image":
    """Scanners fill 10 to 16 of the bits, and Pillow would clip everything above 255 to white."""
    import numpy as np
    from PIL import Image

    values = np.nan_to_num(np.asarray(image, dtype=np.float32), posinf=0, neginf=0)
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


def inspect_images(source: ImageSource, ids: Sequence[str], split: str) -> tuple[dict[str, str], list[str]]:
    """The content digest of each image that decodes, and what is wrong with each of the others."""
    from concurrent.futures import ThreadPoolExecutor

    def inspect(image_id: str) -> str | InputError:
        try:
            content = source.read(image_id)
            decode(content, source.place(image_id))
        except InputError as error:
            # A fresh one, because the traceback would keep the file's bytes.
            return InputError(str(error))
        return digest_bytes(content)

    digests, problems = {}, []
    # Entered around the threads, so that theirs restore it to the same state in whatever order they finish.
    with _our_own_limit(), progress(f"Checking {split} images", len(ids)) as advance:
        pool = ThreadPoolExecutor(min(8, os.cpu_count() or 1))
        try:
            for image_id, found in zip(ids, pool.map(inspect, ids), strict=True):
                if isinstance(found, str):
                    digests[image_id] = found
                else:
                    problems.append(str(found))
                advance(1)
        finally:
            pool.shutdown(cancel_futures=True)
    return digests, problems


def check_images(images: Images) -> None:
    """Decode every image now, so that a damaged one is named before the long work starts."""
    cache, key = images._source.workspace.cache, f"images-checked:{images._digest}"
    if cache.get(key) is not None:
        return
    _, problems = inspect_images(images._source, images.ids, images.split)
    if problems:
        more = [f"… and {len(problems) - 10} more; `harness data info` lists them."] if len(problems) > 10 else []
        raise InputError("\n".join(problems[:10] + more))
    cache.put(key, b"")
