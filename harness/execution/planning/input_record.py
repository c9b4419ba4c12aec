"""The record of what one stage of a user's part has read. It is JSON lines, so that any process can add to it."""

import glob
import hashlib
import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ...disk.writing import digest, naming

_PLUGIN_FOLDER = "$PLUGIN"
_CERTAINTY = ("named", "listed", "read", "written")
"""How a file is known, each overruling those before it. A written file is an output, and never counts."""


class InputFile(NamedTuple):
    path: str
    """For a listing, the glob pattern."""
    access: str
    """Whether the code only names it, or listed or read it."""
    digest: str | None
    """As it was then. None if it was absent."""


class InputRecord:
    """The latest generation's files and values. `stem` is the records' path, without the generation's number."""

    def __init__(self, stem: Path, plugin_folder: Path) -> None:
        self._stem, self._plugin_folder = stem, plugin_folder
        self.generation = 0
        self.values: dict[str, list[str]] = {}
        """By variable, the digests at which it counts as unchanged."""
        self._files: dict[str, tuple[str, str | None]] = {}

    def read(self) -> bool:
        """Take in what is on disk. False if there is nothing."""
        numbers = [path.stem.rpartition("-")[2] for path in self._stem.parent.glob(f"{self._stem.name}-*.jsonl")]
        if not (generations := [int(number) for number in numbers if number.isdigit()]):
            return False
        self.begin(max(generations))
        has_entries = False
        for line in self._path.read_bytes().splitlines():
            # A kill may have cut a line short.
            with suppress(ValueError, TypeError):
                self._take(**json.loads(line))
                has_entries = True
        return has_entries

    def begin(self, generation: int) -> None:
        self.generation, self._files, self.values = generation, {}, {}

    @property
    def files(self) -> list[InputFile]:
        """The inputs. A file that was written, under any spelling of its path, is none."""
        folder = str(self._plugin_folder)
        files = [InputFile(path.replace(_PLUGIN_FOLDER, folder, 1), *facts) for path, facts in self._files.items()]
        written = {os.path.abspath(file.path) for file in files if file.access == "written"}
        return [file for file in files if os.path.abspath(file.path) not in written]

    def knows(self, path: str, access: str) -> bool:
        """Whether this access to the file would tell nothing new."""
        return not self._overrules(self._spelled(path), access)

    def add_files(self, accesses: Mapping[str, str]) -> None:
        """Note these files, by path, with their present content."""
        self._add(files={self._spelled(path): (access, digest_of(path, access)) for path, access in accesses.items()})

    def add_values(self, values: dict[str, list[str]]) -> None:
        if values:
            self._add(values=values)

    @property
    def _path(self) -> Path:
        return self._stem.with_name(f"{self._stem.name}-{self.generation}.jsonl")

    def _add(self, **entry: Any) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with naming(self._path), self._path.open("ab", buffering=0) as file:
            file.write(f"\n{json.dumps(entry)}".encode())
        self._take(**entry)

    def _take(self, files: dict[str, Any] | None = None, values: dict[str, list[str]] | None = None) -> None:
        for path, (access, content) in (files or {}).items():
            if self._overrules(path, access):
                self._files[path] = access, content
        self.values |= values or {}

    def _overrules(self, spelled: str, access: str) -> bool:
        return spelled not in self._files or _CERTAINTY.index(access) > _CERTAINTY.index(self._files[spelled][0])

    def _spelled(self, path: str) -> str:
        """A path that still names the file when the project has moved."""
        normal = Path(os.path.normpath(path))
        if normal.is_relative_to(self._plugin_folder):
            return os.path.join(_PLUGIN_FOLDER, normal.relative_to(self._plugin_folder))
        return str(normal)


def digest_of(path: str, access: str) -> str | None:
    """Of a file's content, or of the names that a pattern matches. None for a file that is absent or written."""
    if access == "listed":
        return digest(sorted(map(os.path.basename, glob.glob(path, recursive=True))))
    if access == "written" or not os.path.isfile(path):
        return None
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
