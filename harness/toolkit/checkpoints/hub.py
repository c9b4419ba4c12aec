"""Fetching a hub repository's model once: each file by its name, and all of one commit."""

import contextlib
from pathlib import Path

from ...console import library_bars, say
from ...disk.writing import digest
from ...errors import Unavailable
from .model_files import USUAL_NAMES, choose, lacking


def snapshot_of(repo: str, inner: str | None, download: bool) -> Path:
    """The local copy of the repository, with its model or with the file or folder `inner`."""
    cached = _cached_snapshot(repo)
    usable = cached if cached and not _lacking(cached, inner) else None
    if usable and (_marker(usable, inner).exists() or not download):
        return usable
    if not download:
        raise Unavailable(f"{repo}{f'/{inner}' * bool(inner)} is not downloaded yet. Run: harness doctor --download")
    try:
        snapshot = _download(repo, inner, announce=usable is None)
    except Exception as error:  # the hub client raises its own errors, its HTTP library's and the system's
        if usable:
            return usable
        raise Unavailable(_explain(repo, error)) from error
    if snapshot is None or _lacking(snapshot, inner):
        missing = _lacking(snapshot, inner) if snapshot else inner or "model"
        raise Unavailable(f"The hub gives no {missing} for {repo}. Check the name, or give a local folder.")
    with contextlib.suppress(OSError):
        _marker(snapshot, inner).touch()
    return snapshot


def bytes_to_fetch(repo: str, inner: str | None) -> int | None:
    """By the hub's listing, and None without one."""
    cached = _cached_snapshot(repo)
    if cached and not _lacking(cached, inner):
        return 0
    try:
        sizes = _listing(repo)
    except Exception:  # as above
        return None
    if sizes is None:
        return None
    wanted = _inside(list(sizes), inner) if inner else choose(sizes, lambda: cached, sizes.__contains__)
    return sum(sizes[name] for name in wanted if not (cached and (cached / name).exists()))


class _Commit:
    """The first file that arrives from the main branch says which commit the others are taken from."""

    def __init__(self, repo: str, bar: type) -> None:
        self._repo, self._bar = repo, bar
        self.snapshot: Path | None = None

    def fetch(self, name: str) -> bool:
        """False if there is no such file."""
        from huggingface_hub import errors, hf_hub_download

        revision = self.snapshot.name if self.snapshot else None
        try:
            path = Path(hf_hub_download(self._repo, name, revision=revision, tqdm_class=self._bar))
        except errors.RemoteEntryNotFoundError:
            return False
        except errors.LocalEntryNotFoundError as error:
            # A mirror's 404 may lack the hub's error code.
            if isinstance(error.__cause__, errors.HfHubHTTPError) and error.__cause__.response.status_code == 404:
                return False
            raise
        self.snapshot = self.snapshot or path.parents[name.count("/")]
        return True


def _download(repo: str, inner: str | None, announce: bool) -> Path | None:
    listed = list(_listing(repo) or ([inner] if inner else USUAL_NAMES))
    if announce:
        say(f"Downloading {repo}")
    # A bar of our own choosing, since the hub's are switched off for the sake of quiet loading.
    with library_bars(wanted=announce) as bar:
        commit = _Commit(repo, bar)
        if inner:
            return commit.snapshot if all(map(commit.fetch, _inside(listed, inner))) else None
        choose(listed, lambda: commit.snapshot, commit.fetch)
        return commit.snapshot


def _listing(repo: str) -> dict[str, int] | None:
    """Each file's size. Some mirrors serve files and list none."""
    from huggingface_hub import errors, list_repo_tree

    try:
        return {each.path: each.size for each in list_repo_tree(repo, recursive=True) if hasattr(each, "size")}
    except errors.HfHubHTTPError:
        return None


def _inside(listing: list[str], inner: str) -> list[str]:
    return [name for name in listing if f"{name}/".startswith(f"{inner}/")]


def _explain(repo: str, error: Exception) -> str:
    from huggingface_hub import constants, errors

    token = "put an access token of your account in the environment variable HF_TOKEN"
    if isinstance(error, errors.GatedRepoError):
        return f"{repo} is gated. Accept its licence at {constants.ENDPOINT}/{repo}, and {token}."
    reason = (str(error.__cause__ or error).strip().splitlines() or [type(error).__name__])[0]
    remedy = "or run `harness doctor --download` on a connected machine that shares HF_HOME"
    if isinstance(error, errors.RepositoryNotFoundError):
        reason, remedy = "the hub shows no such model", f"or, if it is private, {token}"
    return (
        f"{repo} is not a folder here and could not be downloaded ({reason}). Check the name, give a local folder, "
        f"{remedy}."
    )


def _cached_snapshot(repo: str) -> Path | None:
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(repo, local_files_only=True, allow_patterns=[]))
    except (OSError, ValueError):
        return None


def _lacking(snapshot: Path, inner: str | None) -> str | None:
    if inner:
        return None if (snapshot / inner).exists() else inner
    return lacking(snapshot)


def _marker(snapshot: Path, inner: str | None) -> Path:
    """Records that every needed file was fetched, which spares later commands the network."""
    return snapshot.parent.parent / f".harness-{digest(snapshot.name, inner)[:16]}"
