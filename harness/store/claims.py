"""What running commands are working on, so that nothing deletes it and no two predict the same."""

import contextlib
import os
import shutil
import time
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from ..console import say
from ..disk.writing import is_temporary, naming
from .workspace import Workspace

if TYPE_CHECKING:
    from filelock import BaseFileLock

_ABANDONED_SECONDS = 3600
_POLL_SECONDS = 0.2


class Claims:
    """One command's claims. It holds a single lock however many they are, and they lapse when it dies."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._stem = _folder(workspace) / uuid.uuid4().hex
        self._alive: BaseFileLock | None = None
        self._kept: set[Path] = set()

    def keep(self, *folders: Path) -> None:
        """Protect runs, models or batches, whether they exist yet or not."""
        if new := set(folders) - self._kept:
            path = self._stem.with_suffix(".kept")
            with self._registered(), naming(path), path.open("a", encoding="utf-8") as file:
                file.writelines(f"{folder.relative_to(self._workspace.root).as_posix()}\n" for folder in new)
            self._kept |= new

    @contextmanager
    def alone(self, names: Collection[str], purpose: str) -> Iterator[None]:
        """Wait until no other command holds any of the names, and take them all at once."""
        path, announce_at = self._stem.with_suffix(".alone"), time.monotonic() + 1
        while True:
            with self._registered():
                if _names(_living(self._workspace), ".alone").isdisjoint(names):
                    with naming(path):
                        path.write_text("\n".join(names), "utf-8")
                    break
            if time.monotonic() > announce_at:
                announce_at = float("inf")
                say(f"Waiting for another process that is {purpose}")
            time.sleep(_POLL_SECONDS)
        try:
            yield
        finally:
            path.unlink(missing_ok=True)

    def close(self) -> None:
        if self._alive:
            with self._workspace.lock("claims"):
                self._alive.release()
                _forget(self._stem)
            self._alive, self._kept = None, set()

    @contextmanager
    def _registered(self) -> Iterator[None]:
        with self._workspace.lock("claims"):
            if self._alive is None:
                from filelock import FileLock

                self._stem.parent.mkdir(exist_ok=True)
                registered = len(list(self._stem.parent.glob("*.lock")))
                if len(living := _living(self._workspace)) < registered:
                    _sweep(self._workspace, is_quiet=not living)
                self._alive = FileLock(self._stem.with_suffix(".lock"))
                self._alive.acquire()
            yield


@contextmanager
def deleting(workspace: Workspace) -> Iterator["Deleter"]:
    """No command can claim anything during this block. What it discards is deleted afterwards."""
    with workspace.lock("claims"):
        living = _living(workspace)
        _sweep(workspace, is_quiet=not living)
        deleter = Deleter({workspace.root / name for name in _names(living, ".kept")})
        yield deleter
    for folder in deleter.discarded:
        shutil.rmtree(folder, ignore_errors=True)


class Deleter:
    """Discards runs, models and batches, but none that a running command has claimed."""

    def __init__(self, in_use: set[Path]) -> None:
        self.in_use = in_use
        self.discarded: list[Path] = []

    def discard(self, folder: Path) -> None:
        """Renamed first, so that an interruption leaves no half of it in sight."""
        if folder not in self.in_use and folder.is_dir():
            self.discarded.append(folder.rename(folder.with_name(f".{uuid.uuid4().hex}.removed")))


def _folder(workspace: Workspace) -> Path:
    return workspace.root / "locks" / "commands"


def _living(workspace: Workspace) -> list[Path]:
    from filelock import FileLock, Timeout

    living = []
    for path in _folder(workspace).glob("*.lock"):
        try:
            FileLock(path).acquire(timeout=0).lock.release()
        except (Timeout, PermissionError):
            living.append(path)
        else:
            _forget(path)
    return living


def _forget(stem: Path) -> None:
    for suffix in (".kept", ".alone", ".lock"):
        stem.with_suffix(suffix).unlink(missing_ok=True)


def _names(commands: list[Path], suffix: str) -> set[str]:
    names = set()
    for command in commands:
        with contextlib.suppress(FileNotFoundError):
            names |= set(command.with_suffix(suffix).read_text("utf-8").splitlines())
    return names


def _sweep(workspace: Workspace, is_quiet: bool) -> None:
    """Delete what killed commands left half written or half deleted."""

    def is_abandoned(path: Path) -> bool:
        return is_quiet or time.time() - path.lstat().st_mtime > _ABANDONED_SECONDS

    for parent in (workspace.runs, workspace.models, workspace.predictions):
        for folder in [*parent.glob(".*.removed/"), *parent.glob(".*.partial/")]:
            with contextlib.suppress(OSError):
                if folder.suffix == ".removed" or is_abandoned(folder):
                    shutil.rmtree(folder)
    for folder_name, _, names in os.walk(workspace.root):
        for path in (Path(folder_name, name) for name in names if is_temporary(name)):
            with contextlib.suppress(OSError):
                if is_abandoned(path):
                    path.unlink()
