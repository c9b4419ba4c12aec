"""Which files are images, and the id that each one's name gives."""

from collections.abc import Callable
from contextlib import suppress

from ..files.text import ARCHIVE_ERRORS
from .dicom import MARK_END, is_dicom

_SUFFIXES = frozenset(["jpg", "jpeg", "png", "tif", "tiff", "bmp", "webp", "gif"])
DICOM_SUFFIXES = ("dcm", "dicom", "dic", "ima")


def id_of_file(name: str) -> str | None:
    """None for DICOM and whatever is no image, such as the ._ files that macOS leaves."""
    stem, _, suffix = path_parts(name)[2].rpartition(".")
    return stem if stem and suffix.lower() in _SUFFIXES and stem[0] != "." else None


def path_parts(name: str) -> tuple[str, str, str]:
    """Windows zips may use backslashes."""
    return name.replace("\\", "/").rpartition("/")


def id_of_dicom(name: str, start_of: Callable[[str], bytes]) -> str | None:
    """Scanners also write names without a suffix, such as IM0001 or a UID. Those files are told by their start."""
    file = path_parts(name)[2]
    stem, dot, suffix = file.rpartition(".")
    if not file or file[0] == "." or file.upper() == "DICOMDIR":
        return None
    if dot and not suffix.isdigit():
        return stem if suffix.lower() in DICOM_SUFFIXES else None
    with suppress(*ARCHIVE_ERRORS):
        return file if is_dicom(start_of(name)) else None
    return None


def start_of_file(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read(MARK_END)


def is_hidden(folder: str) -> bool:
    return folder == "__MACOSX" or (folder.startswith(".") and folder != ".")
