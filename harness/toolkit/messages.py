"""A prompt of texts and images as the messages of a chat request."""

import base64
import io
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from ..disk.writing import digest, digest_bytes

if TYPE_CHECKING:
    from PIL.Image import Image


def messages_of(prompt: "str | Sequence[str | Image]", system: str | None, show: Callable[["Image"], str]) -> list[Any]:
    def part(item: "str | Image") -> dict[str, object]:
        if isinstance(item, str):
            return {"type": "text", "text": item}
        return {"type": "image_url", "image_url": {"url": show(item)}}

    user = {"role": "user", "content": prompt if isinstance(prompt, str) else list(map(part, prompt))}
    return [{"role": "system", "content": system}, user] if system else [user]


def pixel_digest(image: "Image") -> str:
    """Not of the PNG, whose bytes change with Pillow's version."""
    return digest(image.size, digest_bytes(image.convert("RGB").tobytes()))


def data_url(image: "Image") -> str:
    from PIL.Image import frombytes

    buffer = io.BytesIO()
    # The pixels alone: a file's metadata may name a patient.
    frombytes("RGB", image.size, image.convert("RGB").tobytes()).save(buffer, "PNG")
    return f"data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}"
