"""From an image file's bytes to the picture that a viewer shows."""

import contextlib
import io
import threading
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING

from ...errors import InputError, Unavailable
from .dicom import dicom_picture, differs_from_pydicom, is_dicom
from .file_names import DICOM_SUFFIXES

if TYPE_CHECKING:
    import numpy as np
    from PIL import Image
    from tifffile import TiffPage

MAX_PIXELS = 200_000_000
_FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP", "GIF")
_TIFF_START = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_ORIENTATION = 0x0112
_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB = 0, 1, 2
# Pillow's transposition for each EXIF orientation.
_UPRIGHT = {2: "FLIP_LEFT_RIGHT", 3: "ROTATE_180", 4: "FLIP_TOP_BOTTOM", 5: "TRANSPOSE", 6: "ROTATE_270"}
_UPRIGHT |= {7: "TRANSVERSE", 8: "ROTATE_90"}


class _ProcessWide:
    """A change to a global setting, made by the first thread that needs it and undone by the last."""

    def __init__(self, change: Callable[[], contextlib.AbstractContextManager[object]]) -> None:
        self._change, self._undo = change, contextlib.ExitStack()
        self._lock, self._users = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._undo.enter_context(self._change())
            self._users += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._undo.close()


@_ProcessWide
@contextlib.contextmanager
def _without_remarks() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="PIL|pydicom")
        yield


@_ProcessWide
@contextlib.contextmanager
def _without_pillows_limit() -> Iterator[None]:
    from PIL import Image

    limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
    try:
        yield
    finally:
        Image.MAX_IMAGE_PIXELS = limit


def decode(content: bytes, where: str, remark: Callable[[str], object] = str) -> "Image.Image":
    """Upright 8-bit RGB, with transparency over black. `remark` hears which frame of several DICOM frames it is."""
    from PIL import Image

    try:
        with _without_remarks:
            if is_dicom(content):
                return dicom_picture(content, where, partial(_check_size, where=where), remark)
            try:
                image = _upright(content, where)
            except Image.DecompressionBombError:
                # Pillow's limit is below ours, and is lifted only for an image between the two.
                with _without_pillows_limit:
                    image = _upright(content, where)
            if image.has_transparency_data:
                image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA"))
            return image.convert("RGB")
    except (InputError, MemoryError):
        raise
    except Exception as error:  # Decoders raise nearly every type on a damaged file.
        is_unknown = isinstance(error, Image.UnidentifiedImageError)
        if is_unknown and where.rpartition(".")[2].lower() in DICOM_SUFFIXES:
            raise InputError(
                f"{where} lacks the header of a DICOM file (no DICM mark at byte 128). If it is a bare data set, "
                "add the header with DCMTK's dcmconv. Otherwise replace it, or remove its rows from the labels."
            ) from None
        reason = "not an image" if is_unknown else " ".join(str(error).split())
        raise InputError(f"{where} is damaged ({reason}). Replace it, or remove its rows from the labels.") from None


def is_beyond_pillow(content: bytes, where: str = "") -> bool:
    """Whether the usual calls of Pillow or pydicom would give another picture than `decode` does."""
    if not is_dicom(content):
        return _is_deep_colour_png(content) or _deep_tiff_page(content) is not None
    try:
        with _without_remarks:
            return differs_from_pydicom(content, where)
    except Unavailable:
        raise
    except Exception:  # `decode` then names the damage.
        return False


def _upright(content: bytes, where: str) -> "Image.Image":
    import numpy as np
    from PIL import Image

    if (page := _deep_tiff_page(content)) is not None:
        _check_size(page.imagewidth, page.imagelength * page.imagedepth, where)
        values = np.moveaxis(page.asarray(), 0, -1) if page.axes == "SYX" else page.asarray()
        image, orientation = _stretched(values, page.photometric == _WHITE_IS_ZERO), page.tags.valueof(_ORIENTATION)
    else:
        image = Image.open(io.BytesIO(content), formats=_FORMATS)
        _check_size(image.width, image.height, where)
        image.load()
        orientation = _orientation(image)
        if _is_deep_colour_png(content):
            from imagecodecs import png_decode

            image = _stretched(png_decode(content))
        elif image.mode.startswith(("I", "F")):
            image = _stretched(np.asarray(image))
    return image.transpose(Image.Transpose[_UPRIGHT[orientation]]) if orientation in _UPRIGHT else image


def _check_size(width: int, height: int, where: str) -> None:
    if width * height > MAX_PIXELS:
        raise InputError(f"{where} is {width} × {height}, over 200 megapixels. Scale it down.")


def _orientation(image: "Image.Image") -> object:
    try:
        return image.getexif().get(_ORIENTATION)
    except Exception:  # Unreadable metadata leaves the pixels intact.
        return None


def _is_deep_colour_png(content: bytes) -> bool:
    return content.startswith(b"\x89PNG") and content[24:26] in (b"\x10\x02", b"\x10\x04", b"\x10\x06")


def _deep_tiff_page(content: bytes) -> "TiffPage | None":
    if not content.startswith(_TIFF_START):
        return None
    import tifffile

    try:
        page = tifffile.TiffFile(io.BytesIO(content)).pages.first
    except Exception:  # Pillow then names the damage.
        return None
    if page.dtype is None or page.dtype.itemsize == 1 or page.photometric not in (_WHITE_IS_ZERO, _BLACK_IS_ZERO, _RGB):
        return None
    is_plain_grey = page.photometric == _BLACK_IS_ZERO and page.samplesperpixel == 1
    return None if is_plain_grey and page.dtype.name in ("uint16", "int16", "int32", "float32") else page


def _stretched(values: "np.ndarray", inverted: bool = False) -> "Image.Image":
    """Scanners fill 10 to 16 of the bits, so the image's own largest value becomes the brightest."""
    import numpy as np
    from PIL import Image

    channels = np.atleast_3d(values)
    count = 1 if channels.shape[2] < 3 else 3
    tones = np.nan_to_num(channels[..., :count].astype(np.float32), posinf=0, neginf=0)
    low, high = min(tones.min(), 0), tones.max()
    tones = np.rint((tones - low) * (255 / (high - low or 1))).astype(np.uint8)
    tones = 255 - tones if inverted else tones
    image = Image.fromarray(tones[..., 0] if count == 1 else tones)
    if channels.shape[2] > count:
        opaque = np.iinfo(values.dtype).max if values.dtype.kind in "iu" else 1
        image.putalpha(Image.fromarray(np.rint(channels[..., count].clip(0, opaque) / opaque * 255).astype(np.uint8)))
    return image
