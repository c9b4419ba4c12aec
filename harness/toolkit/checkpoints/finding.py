"""A checkpoint's local path, the digest of its content, and its revision on the hub."""

import hashlib
import logging
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ...disk.fingerprints import Fingerprints
from ...disk.writing import digest
from ...errors import Unavailable
from .hub import HubName, bytes_to_fetch, snapshot_of
from .model_files import lacking, model_files, text_tower_of
from .old_torch import converted_if_old

_HUB_NAME = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:@(refs/pr/\d+|\w[\w.-]*))?(?:/(.+))?")
_DOWNLOAD_RECORDS = ".cache/huggingface/download"


def locate(name: str, download: bool = True) -> Path:
    """The local path of a checkpoint: a file, a folder, `owner/repo` or `owner/repo/path` on the hub.

    `owner/repo@revision` and `owner/repo@revision/path` ask for a commit, a tag or a branch.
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
    on_hub = HubName(*match.groups())
    snapshot = snapshot_of(on_hub, download)
    return snapshot / (on_hub.inner or ""), snapshot.name


def download_for_offline_use(name: str) -> None:
    """The checkpoint, and what its library would fetch while loading it."""
    tower = text_tower_of(locate(name))
    if tower and not Path(tower).exists():
        snapshot_of(HubName(tower, inner="config.json"), download=True)


def download_size(name: str) -> int | None:
    """The bytes that `locate` would fetch, or None if the hub does not say. It fetches nothing."""
    match = None if Path(name).expanduser().exists() else _HUB_NAME.fullmatch(name)
    return bytes_to_fetch(HubName(*match.groups())) if match else 0


def revisions(names: Iterable[str]) -> dict[str, str]:
    """The commit of each checkpoint that came from the hub."""
    found = {}
    for name in names:
        # One that was moved away during a long run must not keep its results from being stored.
        with suppress(Unavailable):
            if revision := _find(name, download=False)[1]:
                found[name] = revision
    return found


def checkpoint_digest(name: str, fingerprints: Fingerprints, download: bool = True, whole: bool = False) -> str:
    """Of its content. A model's hub name and its copy by `hf download --local-dir` have the same one.

    With `whole`, such a copy counts with all its files, like any other folder.
    """
    path, _ = _find(name, download)
    if path.is_file():
        return fingerprints.of([path])[0]
    if path.parent.name == "snapshots":
        files = sorted(map(path.joinpath, model_files(path)))
    elif (path / _DOWNLOAD_RECORDS).is_dir() and not whole and not lacking(path):
        needed = set(map(path.joinpath, model_files(path)))
        files = [file for file in _all(path) if file in needed or not _is_as_downloaded(file, path, fingerprints)]
    else:
        files = _all(path)
    return digest([file.relative_to(path).as_posix() for file in files], fingerprints.of(files))


def _is_as_downloaded(file: Path, folder: Path, fingerprints: Fingerprints) -> bool:
    """A file that the user added or changed may matter to their own system, whatever its name."""
    record = folder / _DOWNLOAD_RECORDS / f"{file.relative_to(folder)}.metadata"
    try:
        _commit, etag, downloaded_at = record.read_text("ascii").split()
        if file.stat().st_mtime <= float(downloaded_at):
            return True
    except (OSError, ValueError):
        return False
    # Copying the folder to a cluster changes the times. The hub tags a large file by SHA-256, and others as git does.
    if len(etag) == 64:
        return etag == fingerprints.of([file])[0]
    content = file.read_bytes()
    return etag == hashlib.sha1(b"blob %d\0%s" % (len(content), content)).hexdigest()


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
