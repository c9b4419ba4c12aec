"""Fetching a hub repository's model once: each file by its name, and all of one commit."""

import contextlib
from pathlib import Path
from typing import NamedTuple

from ...console import library_bars, say
from ...disk.writing import digest
from ...errors import Unavailable
from .model_files import USUAL_NAMES, choose, lacking

# How a mirror that serves files and lists none answers. Any other failure to list may pass, as a rate limit does.
_NEVER_LISTS = (400, 401, 403, 404, 405, 501)


class HubName(NamedTuple):
    """A checkpoint on the hub, written owner/repo[@revision][/inner]."""

    repo: str
    revision: str | None = None
    """A commit, a tag or a branch. None is the main branch."""
    inner: str | None = None
    """A file or folder of the repository. None is its model."""

    def __str__(self) -> str:
        at_revision = f"{self.repo}@{self.revision}" if self.revision else self.repo
        return f"{at_revision}/{self.inner}" if self.inner else at_revision


def snapshot_of(name: HubName, download: bool) -> Path:
    """The local copy of the repository, with what the name asks for."""
    cached, inner = _cached_snapshot(name), name.inner
    usable = cached if cached and not _lacking(cached, inner) else None
    if usable and (_marker(usable, inner).exists() or not download):
        return usable
    if not download:
        raise Unavailable(f"{name} is not downloaded yet. Run: harness doctor --download")
    try:
        snapshot = _download(name, announce=usable is None)
    except Exception as error:  # the hub client raises its own errors, its HTTP library's and the system's
        if usable:
            return usable
        raise Unavailable(_explain(name, error)) from error
    if snapshot is None or _lacking(snapshot, inner):
        missing = _lacking(snapshot, inner) if snapshot else inner or "model"
        raise Unavailable(
            f"The hub gives no {missing} for {name._replace(inner=None)}. Check the name, or give a local folder."
        )
    with contextlib.suppress(OSError):
        _marker(snapshot, inner).touch()
    return snapshot


def bytes_to_fetch(name: HubName) -> int | None:
    """By the hub's listing, and None without one."""
    cached = _cached_snapshot(name)
    if cached and not _lacking(cached, name.inner):
        return 0
    try:
        sizes = _listing(name)
    except Exception:  # as above
        return None
    if sizes is None:
        return None
    wanted = _inside(list(sizes), name.inner) if name.inner else choose(sizes, lambda: cached, sizes.__contains__)
    return sum(sizes[file] for file in wanted if not (cached and (cached / file).exists()))


class _Commit:
    """The first file that arrives says which commit the others are taken from."""

    def __init__(self, name: HubName, bar: type) -> None:
        self._name, self._bar = name, bar
        self.snapshot: Path | None = None

    def fetch(self, file: str) -> bool:
        """False if there is no such file."""
        from huggingface_hub import errors, hf_hub_download

        revision = self.snapshot.name if self.snapshot else self._name.revision
        try:
            path = Path(hf_hub_download(self._name.repo, file, revision=revision, tqdm_class=self._bar))
        except errors.RemoteEntryNotFoundError:
            return False
        except errors.LocalEntryNotFoundError as error:
            # A mirror's 404 may lack the hub's error code.
            if isinstance(error.__cause__, errors.HfHubHTTPError) and error.__cause__.response.status_code == 404:
                return False
            raise
        self.snapshot = self.snapshot or path.parents[file.count("/")]
        return True


def _download(name: HubName, announce: bool) -> Path | None:
    listed = list(_listing(name) or ([name.inner] if name.inner else USUAL_NAMES))
    if announce:
        say(f"Downloading {name.repo}")
    # A bar of our own choosing, since the hub's are switched off for the sake of quiet loading.
    with library_bars(wanted=announce) as bar:
        commit = _Commit(name, bar)
        if name.inner:
            return commit.snapshot if all(map(commit.fetch, _inside(listed, name.inner))) else None
        choose(listed, lambda: commit.snapshot, commit.fetch)
        return commit.snapshot


def _listing(name: HubName) -> dict[str, int] | None:
    """Each file's size, or None from a mirror that lists nothing. A guess in its place could leave files out."""
    from huggingface_hub import errors, list_repo_tree, model_info

    try:
        entries = list_repo_tree(name.repo, revision=name.revision, recursive=True)
        return {each.path: each.size for each in entries if hasattr(each, "size")}
    except errors.HfHubHTTPError as error:
        failure = error
    # The hub has a second way to list, and a mirror may have only that.
    try:
        files = model_info(name.repo, revision=name.revision, files_metadata=True).siblings
    except errors.HfHubHTTPError as error:
        files, failure = None, failure if error.response.status_code in _NEVER_LISTS else error
    if files:
        return {each.rfilename: each.size or 0 for each in files}
    if failure.response.status_code not in _NEVER_LISTS:
        raise failure
    return None


def _inside(listing: list[str], inner: str) -> list[str]:
    return [name for name in listing if f"{name}/".startswith(f"{inner}/")]


def _explain(name: HubName, error: Exception) -> str:
    from huggingface_hub import constants, errors

    repo = name.repo
    token = "put an access token of your account in the environment variable HF_TOKEN"
    if isinstance(error, errors.GatedRepoError):
        return f"{repo} is gated. Accept its licence at {constants.ENDPOINT}/{repo}, and {token}."
    if isinstance(error, errors.RevisionNotFoundError):
        return f"{repo} has no revision {name.revision}. Give a commit, a tag or a branch that it has."
    if isinstance(error, errors.HfHubHTTPError) and error.response.status_code == 429:
        return f"The hub limits your requests, so {repo} was not downloaded. Try again in a few minutes, or {token}."
    reason = (str(error.__cause__ or error).strip().splitlines() or [type(error).__name__])[0]
    remedy = "or run `harness doctor --download` on a connected machine that shares HF_HOME"
    if isinstance(error, errors.RepositoryNotFoundError):
        reason, remedy = "the hub shows no such model", f"or, if it is private, {token}"
    return (
        f"{repo} is not a folder here and could not be downloaded ({reason}). Check the name, give a local folder, "
        f"{remedy}."
    )


def _cached_snapshot(name: HubName) -> Path | None:
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(name.repo, revision=name.revision, local_files_only=True, allow_patterns=[]))
    except (OSError, ValueError):
        return None


def _lacking(snapshot: Path, inner: str | None) -> str | None:
    if inner:
        return None if (snapshot / inner).exists() else inner
    return lacking(snapshot)


def _marker(snapshot: Path, inner: str | None) -> Path:
    """Records that every needed file was fetched, which spares later commands the network."""
    return snapshot.parent.parent / f".harness-{digest(snapshot.name, inner)[:16]}"
