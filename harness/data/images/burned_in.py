"""Pictures whose DICOM file says that text is drawn into the pixels (BurnedInAnnotation=YES), often a patient's name.

The mark is an entry of the Pillow image's `info`, so it follows the picture through copying, cropping and resizing.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from ...errors import InputError
from ..files.problems import some

if TYPE_CHECKING:
    from PIL.Image import Image

_MARK = "burned_in_annotation"


def mark_burned_in(image: "Image", file: str) -> None:
    image.info[_MARK] = file


def has_burned_in_text(image: "Image") -> bool:
    return _MARK in image.info


def refuse_burned_in(images: Iterable["Image"], destination: str) -> None:
    """Raise if any of the images is marked. `destination` is the server or the file that they were to go to."""
    if files := list(dict.fromkeys(image.info[_MARK] for image in images if has_burned_in_text(image))):
        raise InputError(
            f"These DICOM files are marked BurnedInAnnotation=YES, so their pixels may show a patient's name: "
            f"{some(files, 3)}. They may not go to {destination}. De-identify them or leave them out, or give "
            "--allow-burned-in (allow_burned_in=True in Python or in a system's brackets)."
        )
