"""Telling a damaged file from one that could not be read, and keeping what is damaged."""

import shutil
from datetime import UTC, datetime
from pathlib import Path

from ..errors import HarnessError, InputError
from .workspace import Workspace

ABSENT = (FileNotFoundError, NotADirectoryError, IsADirectoryError)
MALFORMED = (ValueError, KeyError, TypeError, AttributeError, RecursionError)


class Damaged(InputError):
    """Its content is not what was written."""


class Unreadable(HarnessError):
    """The system refused or failed to read it, which says nothing about its content."""

    def __init__(self, error: OSError, folder: Path) -> None:
        super().__init__(
            f"{error.filename or folder} cannot be read ({error.strerror or error}). Nothing was changed. "
            "Check the disk and the file's permissions, and repeat the command."
        )


def set_aside(workspace: Workspace, folder: Path) -> Path:
    """Move a damaged run or model out of the way, and return its new place."""
    aside = workspace.root / "damaged" / f"{folder.name}-{datetime.now(UTC):%Y-%m-%dT%H%M%S.%f}"
    aside.parent.mkdir(exist_ok=True)
    shutil.move(folder, aside)
    return aside
