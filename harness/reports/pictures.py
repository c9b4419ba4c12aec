"""Images in the forms that a browser shows."""

import base64
import io
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from PIL import Image

THUMBNAIL_PIXELS = 448


def jpeg_of(image: "Image.Image", pixels: int = THUMBNAIL_PIXELS, quality: int = 80) -> bytes:
    """A copy whose longer side has at most `pixels`."""
    smaller, buffer = image.copy(), io.BytesIO()
    smaller.thumbnail((pixels, pixels))
    # Pillow would copy the file's comment, which may name a patient or a diagnosis.
    smaller.save(buffer, "JPEG", quality=quality, comment=b"")
    return buffer.getvalue()


def png_of(image: "Image.Image") -> bytes:
    """Every pixel as it is, packed for speed."""
    buffer = io.BytesIO()
    image.save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()


def data_address(image: "Image.Image", pixels: int = THUMBNAIL_PIXELS, quality: int = 80) -> str:
    """The `src` of a picture that lies within the page itself."""
    return "data:image/jpeg;base64," + base64.b64encode(jpeg_of(image, pixels, quality)).decode()
