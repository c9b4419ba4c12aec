"""Content digests of files, remembered so that unchanged images and checkpoints are read once."""

import contextlib
import hashlib
import json
import os
import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from ..console import progress
from .cache import seal, unseal
from .writing import digest, write_atomically

# A file written this recently could change again within the same clock tick, so its digest is not remembered.
_SETTLED_NS = 2_000_000_000


class Fingerprints:
    """Digests of files. Each is remembered for as long as the file's size, times and inode stay the same."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def of(self, paths: Sequence[str | Path]) -> list[str]:
        """The SHA-256 of each file."""
        absolute = [os.path.split(os.path.abspath(path)) for path in paths]
        by_folder = defaultdict(list)
        for folder, name in absolute:
            by_folder[folder].append(name)
        found = {folder: iter(self.in_folder(folder, names)) for folder, names in by_folder.items()}
        return [next(found[folder]) for folder, _ in absolute]

    def in_folder(self, folder: str, names: Sequence[str]) -> list[str]:
        """The same for many files of one absolute folder, without taking each path apart."""
        memo_path, start = self._folder / digest(folder)[:32], os.path.join(folder, "")
        memo = {}
        with contextlib.suppress(OSError):
            memo = json.loads(unseal(memo_path.read_bytes()) or b"{}")
        found, unknown = [], []
        for index, name in enumerate(names):
            status = os.stat(start + name)
            stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino} "
            remembered = str(memo.get(name, ""))
            found.append(remembered[len(stamp) :])
            if not remembered.startswith(stamp):
                unknown.append((index, stamp, status.st_ctime_ns))
        if not unknown:
            return found
        with progress(f"Reading {os.path.basename(folder)}", len(unknown)) as advance:
            for index, stamp, changed in unknown:
                settled = time.time_ns() - changed > _SETTLED_NS
                with open(start + names[index], "rb") as file:
                    found[index] = hashlib.file_digest(file, "sha256").hexdigest()
                if settled:
                    memo[names[index]] = stamp + found[index]
                advance(1)
        with contextlib.suppress(OSError):
            write_atomically(memo_path, seal(json.dumps(memo).encode()), durable=False)
        return found
