"""The format version that every stored record carries."""

from pathlib import Path

from ..errors import InputError

FORMAT = 2


class NewerFormat(InputError):
    """Written by a later release, so it must be neither read nor replaced."""


def check_format(record: dict, path: Path) -> None:
    """Refuse a record that a later release wrote."""
    if record["format"] > FORMAT:
        raise NewerFormat(f"{path} has format {record['format']}, and this release reads {FORMAT}. Upgrade harness.")
