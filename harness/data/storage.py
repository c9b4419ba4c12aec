"""What datasets need of a workspace, which lies in a layer above them."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

from ..disk.cache import Cache
from ..disk.fingerprints import Fingerprints


class Storage(Protocol):
    """Where a dataset keeps what it works out: digests of its files, drawn splits and the demo's pictures."""

    cache: Cache
    fingerprints: Fingerprints
    splits: Path
    demo: Path

    def lock(self, name: str, purpose: str | None = None) -> AbstractContextManager[None]: ...
