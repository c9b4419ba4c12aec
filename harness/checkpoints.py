"""Model files, from a folder or the Hugging Face hub, and digests of their content."""

import contextlib
import json
import os
import re
from fnmatch import fnmatch
from pathlib import Path

from .console import library_bars, say
from .errors import Unavailable
from .store.disk import digest
from .store.fingerprints import Fingerprints

_HUB_NAME = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:/(.+))?")
_SMALL_FILES = ["*.json", "*.txt", "*.model", "*.jinja"]
# In order of preference: a repository often holds the same weights in several forms.
_WEIGHT_FILES = [
    ["open_clip_model.safetensors"],
    ["model.safetensors", "model-*.safetensors"],
    ["pytorch_model.bin", "pytorch_model-*.bin"],
]


def locate(name: str, download: bool = True) -> Path:
    """The local path of a checkpoint: a file, a folder, `owner/repo` or `owner/repo/path` on the hub.

    Raises `Unavailable` if it cannot be had.
    """
    path = Path(name).expanduser()
    if name and path.exists():
        return path.absolute()
    match = _HUB_NAME.fullmatch(name)
    if not match:
        raise Unavailable(f"There is no checkpoint at {name!r}. Give an existing path, or owner/name on the hub.")
    repo, inner = match.groups()
    snapshot = _cached_snapshot(repo)
    if snapshot is None or not (_marker(snapshot, inner).exists() and _is_complete(snapshot, inner)):
        if download:
            snapshot = _download(repo, inner, snapshot)
        elif snapshot is None or not _is_complete(snapshot, inner):
            raise Unavailable(f"{name} is not downloaded yet. Run: harness doctor --download")
    return snapshot / inner if inner else snapshot


def checkpoint_digest(name: str, fingerprints: Fingerprints, download: bool = True) -> str:
    path = locate(name, download)
    if path.is_file():
        return fingerprints.of([path])[0]
    # Files that other programs add to a hub snapshot, and model cards, are not part of the model.
    files = _model_files(path) if path.parent.name == "snapshots" else _all_files(path)
    return digest([file.relative_to(path).as_posix() for file in files], fingerprints.of(files))


def _all_files(folder: Path) -> list[Path]:
    return sorted(
        file
        for file in folder.rglob("*")
        if file.is_file()
        and file.suffix not in (".md", ".pyc")
        and not any(part.startswith(".") for part in file.relative_to(folder).parts)
    )


def _matching(folder: Path, patterns: list[str]) -> list[Path]:
    return [file for file in folder.iterdir() if file.is_file() and any(fnmatch(file.name, p) for p in patterns)]


def _weights(folder: Path) -> list[Path]:
    return next((files for patterns in _WEIGHT_FILES if (files := _matching(folder, patterns))), [])


def _model_files(snapshot: Path) -> list[Path]:
    return sorted(_matching(snapshot, _SMALL_FILES) + _weights(snapshot))


def _is_complete(snapshot: Path, inner: str | None) -> bool:
    if inner:
        return (snapshot / inner).exists()
    names = {file.name for file in _weights(snapshot)}
    indexes = [set(json.loads(index.read_bytes())["weight_map"].values()) for index in snapshot.glob("*.index.json")]
    return bool(names) and all(shards <= names for shards in indexes if shards & names)


def _marker(snapshot: Path, inner: str | None) -> Path:
    """Records that every needed file was fetched, which spares later commands the network."""
    return snapshot.parent.parent / f".harness-{digest(snapshot.name, inner)[:16]}"


def _cached_snapshot(repo: str) -> Path | None:
    from huggingface_hub.constants import HF_HUB_CACHE

    home = Path(HF_HUB_CACHE) / f"models--{repo.replace('/', '--')}"
    try:
        snapshot = home / "snapshots" / (home / "refs" / "main").read_text().strip()
    except OSError:
        return None
    return snapshot if snapshot.is_dir() else None


def _download(repo: str, inner: str | None, cached: Path | None) -> Path:
    from huggingface_hub import list_repo_files, snapshot_download

    try:
        listed = list_repo_files(repo)
        if inner:
            wanted = [name for name in listed if name == inner or name.startswith(f"{inner}/")]
        else:
            top = [name for name in listed if "/" not in name]
            groups = [[name for name in top if any(fnmatch(name, p) for p in group)] for group in _WEIGHT_FILES]
            wanted = next(filter(None, groups), [])
            wanted += [name for name in top if any(fnmatch(name, p) for p in _SMALL_FILES)]
        if cached is None:
            say(f"Downloading {repo}")
        # A bar of our own choosing, since the hub's are switched off for the sake of quiet loading.
        with library_bars(wanted=cached is None) as bar:
            snapshot = Path(snapshot_download(repo, allow_patterns=wanted or ["config.json"], tqdm_class=bar))
    except Exception as error:  # the hub client raises its own errors, its HTTP library's and the system's
        if cached is not None and _is_complete(cached, inner):
            return cached
        reason = (str(error).strip().splitlines() or [type(error).__name__])[0]
        raise Unavailable(
            f"{repo} is not a folder here and could not be downloaded ({reason}). Check the name, give a local "
            "folder, or run `harness doctor --download` on a connected machine that shares HF_HOME."
        ) from error
    if not _is_complete(snapshot, inner):
        raise Unavailable(f"{repo} holds no {inner or 'model weights'}. Check the name, or give a local folder.")
    with contextlib.suppress(OSError):
        _marker(snapshot, inner).touch()
    return snapshot


def quiet_model_libraries() -> None:
    """Keep their loading reports out of our output, unless the user asked for them."""
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
