"""Small facts that hold a workspace's keys where its stored work needs them: a file each, in `versions/`."""

import os
from functools import cached_property

from ..disk.writing import write_atomically
from .migrate import checkpoint_pin, migrate
from .runs import list_runs
from .workspace import Workspace


class Pins:
    """Each pin is a short text, filed under a digest."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._has_migrated = False

    def source_digest(self, version_digest: str) -> str | None:
        """The digest of the source that a user's declared version stands for, if its work is stored under that."""
        return self._read(version_digest)

    def correction(self, key: str) -> str | None:
        """The fault that the predictions stored under this key turned out to have."""
        return self._read(key)

    def keeps_whole(self, checkpoint: str) -> bool:
        """Whether stored work knows this checkpoint's folder by all its files, and not as its copy on the hub."""
        spellings = checkpoint, os.path.abspath(os.path.expanduser(checkpoint))
        return any(self._read(checkpoint_pin(each)) for each in spellings)

    def has_work(self, system: str, key: str) -> bool:
        """Whether a model or a run is stored under this key."""
        return (self._workspace.models / f"{system}-{key[:16]}").is_dir() or key in self._keys_of_runs

    def pin(self, name: str, text: str) -> None:
        """File a text under a digest, unless it has one."""
        if not self._workspace.pin_file(name).exists():
            write_atomically(self._workspace.pin_file(name), text)

    def _read(self, name: str) -> str | None:
        if not self._has_migrated:
            # It may add pins.
            migrate(self._workspace)
            self._has_migrated = True
        path = self._workspace.pin_file(name)
        return path.read_text("ascii") if path.exists() else None

    @cached_property
    def _keys_of_runs(self) -> set[str]:
        return {part.key for run in list_runs(self._workspace, quiet=True) for part in run.record.lineage}
