"""A checkpoint's local path, the digest of its content, and its revision on the hub."""

import logging
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ...disk.fingerprints import Fingerprints
from ...disk.writing import digest
from ...errors import Unavailable
from .hub import bytes_to_fetch, snapshot_of
from .model_files import model_files, text_tower_of
from .old_torch import converted_if_old

_HUB_NAME = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:/(.+))?")


def locate(name: str, download: bool = True) -> Path:
    """The local path of a checkpoint: a file, a folder, `owner/repo` or `owner/repo/path` on the hub.

    A folder whose weights are in torch's format from before 1.6 gives a twin that holds them as safetensors.
    Without `download`, nothing is fetched or converted. Raises `Unavailable` if it cannot be had.
    """
    path, _ = _find(name, download)
    return converted_if_old(path) if download else path


def _find(name: str, download: bool) -> tuple[Path, str | None]:
    path = Path(name).expanduser()
    if name and path.exists():
        return path.absolute(), None
    match = _HUB_NAME.fullmatch(name)
    if not match:
        raise Unavailable(f"There is no checkpoint at {name!r}. Give an existing path, or owner/name on the hub.")
    repo, inner = match.groups()
    snapshot = snapshot_of(repo, inner, download)
    return snapshot / inner if inner else snapshot, snapshot.name


def download_for_offline_use(name: str) -> None:
    """The checkpoint, and what its library would fetch while loading it."""
    tower = text_tower_of(locate(name))
    if tower and not Path(tower).exists():
        snapshot_of(tower, "config.json", download=True)


def download_size(name: str) -> int | None:
    """The bytes that `locate` would fetch, or None if the hub does not say. It fetches nothing."""
    match = None if Path(name).expanduser().exists() else _HUB_NAME.fullmatch(name)
    return bytes_to_fetch(match[1], match[2]) if match else 0


def revisions(names: Iterable[str]) -> dict[str, str]:
    """The commit of each checkpoint that came from the hub."""
    found = {}
    for name in names:
        # One that was moved away during a long run must not keep its results from being stored.
        with suppress(Unavailable):
            if revision := _find(name, download=False)[1]:
                found[name] = revision
    return found


def checkpoint_digest(name: str, fingerprints: Fingerprints, download: bool = True) -> str:
    path, _ = _find(name, download)
    if path.is_file():
        return fingerprints.of([path])[0]
    files = sorted(map(path.joinpath, model_files(path))) if path.parent.name == "snapshots" else _all(path)
    return digest([file.relative_to(path).as_posix() for file in files], fingerprints.of(files))


def _all(folder: Path) -> list[Path]:
    return sorted(
        file
        for file in folder.rglob("*")
        if file.is_file()
        and file.suffix not in (".md", ".pyc")
        and not any(part.startswith(".") for part in file.relative_to(folder).parts)
    )


def quiet_model_libraries() -> None:
    """Keep their loading reports out of our output, unless the user asked for them."""
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
    # peft imports it, and it then reports on kernels that we do not use.
    logging.getLogger("bitsandbytes").setLevel(logging.ERROR)
