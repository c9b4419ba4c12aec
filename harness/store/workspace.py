"""The folder that holds runs, fitted models and caches."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..console import say
from ..disk.cache import Cache
from ..disk.fingerprints import Fingerprints
from ..errors import InputError

CONFIG_FILE = "harness.toml"


class Workspace:
    """The places of everything that the harness stores. Nothing is created until something is stored."""

    def __init__(self, root: str | Path | None = None) -> None:
        self.root = Path(root or os.environ.get("HARNESS_HOME") or ".harness").expanduser().absolute()
        if self.root.exists() and not self.root.is_dir():
            raise InputError(f"The workspace {self.root} is not a folder. Point HARNESS_HOME at a folder.")
        self.runs = self.root / "runs"
        self.models = self.root / "models"
        self.gold = self.root / "gold"
        self.splits = self.root / "splits"
        self.pins = self.root / "versions"
        self.demo = self.root / "demo"
        self.caches = self.root / "cache"
        self.predictions = self.caches / "predictions"
        self.replies = self.root / "replies"
        self.cache = Cache(self.caches / "values", replies=self.replies)
        self.fingerprints = Fingerprints(self.caches / "fingerprints")
        self.migrated_in_memory: dict[Path, dict[str, Any]] = {}
        """What each record that the migration could not rewrite would hold, as in a read-only workspace."""

    @property
    def own_paths(self) -> list[Path]:
        """All that the harness keeps here. The user may keep other files beside them."""
        names = ("workspace.json", "versions", "inputs", "reviews", "locks", "damaged", "verify", "backup")
        folders = [self.runs, self.models, self.gold, self.splits, self.demo, self.caches, self.replies]
        return folders + [self.root / name for name in names]

    def pin_file(self, name: str) -> Path:
        """Where the pin that is filed under this digest lies."""
        return self.pins / name[:24]

    @contextmanager
    def rehearsal(self) -> Iterator["Workspace"]:
        """One that reads this workspace's results, and keeps what looking them up writes in a temporary folder."""
        with tempfile.TemporaryDirectory() as folder:
            twin = Workspace(folder)
            for name in ("splits", "versions", "inputs", "cache/fingerprints"):
                if (self.root / name).is_dir():
                    shutil.copytree(self.root / name, twin.root / name, copy_function=shutil.copyfile)
            twin.runs, twin.models, twin.predictions = self.runs, self.models, self.predictions
            twin.demo = self.demo if any(self.demo.glob("[!.]*/")) else twin.demo
            yield twin

    @contextmanager
    def lock(self, name: str, purpose: str | None = None) -> Iterator[None]:
        """Exclude other processes. The system releases the lock when its holder dies."""
        from filelock import FileLock, Timeout

        (self.root / "locks").mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.root / "locks" / f"{name}.lock")
        try:
            lock.acquire(timeout=1)
        except Timeout:
            if purpose:
                say(f"Waiting for another process that is {purpose}")
            lock.acquire()
        try:
            yield
        finally:
            lock.release()
