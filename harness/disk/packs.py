"""Many cached values in a few memory-mapped files."""

import contextlib
import mmap
import os
import struct
import time
import uuid
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from .writing import digest_bytes

_SLOT = struct.Struct("<16sQQ")
_SLOTS = 1024
_HEADER = _SLOTS * _SLOT.size
_FULL_BYTES = 128_000_000
_SECONDS_BETWEEN_LOOKS = 1.0


class Packs:
    """The files of one folder. Each starts with a table of its values' names and places.

    Only the process that made a file appends to it, so nothing is locked. Any file may be deleted at any time, and
    the caller checks what it reads.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._places: dict[bytes, tuple[Path, int, int]] = {}
        self._sizes: dict[Path, int] = {}
        self._used: set[Path] = set()
        self._writing: tuple[Path, int, int] | None = None
        self._next_look = 0.0

    @property
    def bytes_in_use(self) -> int:
        """The size of the files that this process has read or written."""
        return sum(self._sizes[path] for path in self._used)

    def read(self, keys: Iterable[str]) -> dict[str, bytes]:
        names = {key: _name(key) for key in keys}
        if not all(name in self._places for name in names.values()):
            self._look()
        wanted = defaultdict(list)
        for key, name in names.items():
            if place := self._places.get(name):
                wanted[place[0]].append((key, *place[1:]))
        found: dict[str, bytes] = {}
        for path, places in wanted.items():
            # Mapped only for the moment, since Windows cannot delete a mapped file.
            try:
                with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
                    found |= {key: mapped[start : start + length] for key, start, length in places}
                self._used.add(path)
            except (OSError, ValueError):
                self._used.discard(path)
            with contextlib.suppress(OSError):
                os.utime(path)
        return found

    def append(self, key: str, content: bytes) -> int:
        """Returns the bytes that the folder grew by."""
        writing, self._writing, grown = self._writing, None, len(content)
        if writing is None or not writing[0].exists():
            # Names in order of time, so that a value that was damaged and made again is found in its later place.
            writing = self._folder / f"{time.time_ns():020}-{uuid.uuid4().hex[:12]}", 0, _HEADER
            self._folder.mkdir(parents=True, exist_ok=True)
            writing[0].touch()
            grown += _HEADER
        path, slot, start = writing
        name, end = _name(key), start + len(content)
        with path.open("rb+") as file:
            file.seek(start)
            file.write(content)
            file.seek(slot * _SLOT.size)
            file.write(_SLOT.pack(name, start, len(content)))
        self._places[name], self._sizes[path] = (path, start, len(content)), end
        self._used.add(path)
        if slot + 1 < _SLOTS and end < _FULL_BYTES:
            self._writing = path, slot + 1, end
        return grown

    def _look(self) -> None:
        """Take in what other processes have appended."""
        if time.monotonic() < self._next_look:
            return
        for path in sorted(self._folder.glob("*")):
            with contextlib.suppress(OSError, struct.error):
                if (size := path.stat().st_size) != self._sizes.get(path):
                    with path.open("rb") as file:
                        slots = _SLOT.iter_unpack(file.read(_HEADER))
                    self._places |= {name: (path, start, length) for name, start, length in slots if length}
                    self._sizes[path] = size
        self._next_look = time.monotonic() + _SECONDS_BETWEEN_LOOKS


def _name(key: str) -> bytes:
    return bytes.fromhex(digest_bytes(key.encode("utf-8", "surrogatepass"))[:32])
