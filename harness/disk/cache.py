"""A disk cache with checksums and a size cap."""

import contextlib
import io
import os
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import InputError
from .packs import Packs
from .writing import digest_bytes, write_atomically

if TYPE_CHECKING:
    import numpy as np

DEFAULT_CAP_GB = 10.0
# What pruning leaves, so that a table never pushes out its own first rows.
SHARE_OF_ONE_TABLE = 0.8


def cap_from_environment() -> int:
    """The cache's limit in bytes, from HARNESS_CACHE_GB."""
    text = os.environ.get("HARNESS_CACHE_GB", str(DEFAULT_CAP_GB))
    try:
        return max(0, int(float(text) * 1e9))
    except (ValueError, OverflowError):
        raise InputError(f"HARNESS_CACHE_GB is {text!r}. Set it to a number of gigabytes, such as 10.") from None


def seal(content: bytes) -> bytes:
    """The content with a checksum at its end."""
    return content + b"%08x" % zlib.crc32(content)


def unseal(sealed: bytes) -> bytes | None:
    """The content, or None if it was damaged."""
    content = sealed[:-8]
    return content if sealed[-8:] == b"%08x" % zlib.crc32(content) else None


class Cache:
    """Values that can be computed again, shared by every process of a workspace.

    Any entry may be gone: a damaged one reads as missing, and the least recently used go once `cap` bytes are
    exceeded. A key must name everything that its value depends on.
    """

    def __init__(self, folder: Path, cap: int | None = None, replies: Path | None = None) -> None:
        self._folder = folder
        self.replies = replies or folder.with_name(f"{folder.name}-replies")
        """Where `toolkit.ChatEndpoint` keeps what was paid for. Nothing there is ever evicted."""
        self.cap = cap_from_environment() if cap is None else cap
        self._size: int | None = None
        self._tables: dict[str, Table] = {}

    def get(self, key: str) -> bytes | None:
        path = self._path(key)
        try:
            content = unseal(path.read_bytes())
        except OSError:
            return None
        with contextlib.suppress(OSError):
            os.utime(path)
        return content

    def put(self, key: str, content: bytes) -> None:
        sealed = seal(content)

        def write() -> int:
            write_atomically(self._path(key), sealed, durable=False)
            return len(sealed)

        self._grow(write)

    def table(self, key: str) -> "Table":
        """For an array of each of many images, which would be too many files."""
        if key not in self._tables:
            self._tables[key] = Table(self, Packs(self._path(key).with_suffix(".table")))
        return self._tables[key]

    def _grow(self, write: Callable[[], int]) -> None:
        if self._size is None:
            self._size = sum(size for _, size, _ in self._entries())
        # A full disk costs only the caching.
        with contextlib.suppress(OSError):
            self._size += write()
        if self._size > self.cap:
            self.prune(int(self.cap * SHARE_OF_ONE_TABLE))

    def get_array(self, key: str) -> "np.ndarray | None":
        content = self.get(key)
        return None if content is None else _to_array(content)

    def put_array(self, key: str, array: "np.ndarray") -> None:
        self.put(key, _to_bytes(array))

    def prune(self, keep: int) -> None:
        """Remove the least recently used entries until at most `keep` bytes are left."""
        entries = sorted(self._entries())
        self._size = sum(size for _, size, _ in entries)
        for _, size, path in entries:
            if self._size <= keep:
                break
            # Windows refuses while another process reads the file.
            with contextlib.suppress(PermissionError):
                Path(path).unlink(missing_ok=True)
                self._size -= size

    def _path(self, key: str) -> Path:
        name = digest_bytes(key.encode("utf-8", "surrogatepass"))
        return self._folder / name[:2] / name[2:40]

    def _entries(self) -> list[tuple[float, int, str]]:
        entries = []
        for folder, _, names in os.walk(self._folder):
            for name in names:
                path = os.path.join(folder, name)
                with contextlib.suppress(FileNotFoundError):
                    status = os.stat(path)
                    entries.append((status.st_mtime, status.st_size, path))
        return entries


class Table:
    """Arrays by name, in memory-mapped files that count towards the cache's cap. Once full, it takes no more."""

    def __init__(self, cache: Cache, packs: Packs) -> None:
        self._cache, self._packs = cache, packs
        self.is_full = False

    def get(self, names: Sequence[str]) -> dict[str, "np.ndarray"]:
        """Those that it has."""
        packed, found = self._packs.read(names), {}
        for name in names:
            content, label = unseal(packed.get(name, b"")), name.encode()
            if content and content.endswith(label):
                found[name] = _to_array(content)
        return found

    def put(self, name: str, array: "np.ndarray") -> None:
        self.is_full |= self._packs.bytes_in_use + array.nbytes > self._cache.cap * SHARE_OF_ONE_TABLE
        if not self.is_full:
            self._cache._grow(lambda: self._packs.append(name, seal(_to_bytes(array) + name.encode())))


def _to_array(content: bytes) -> "np.ndarray":
    import numpy as np

    return np.load(io.BytesIO(content), allow_pickle=False)


def _to_bytes(array: "np.ndarray") -> bytes:
    import numpy as np

    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return buffer.getvalue()
