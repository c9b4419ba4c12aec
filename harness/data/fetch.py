"""Downloading a dataset's Zenodo record."""

import email.utils
import hashlib
import json
import math
import re
import shutil
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from http.client import HTTPException
from pathlib import Path

from .. import __version__
from ..console import progress, say, warn
from ..disk.writing import digest, naming
from ..errors import HarnessError, InputError, suggest
from .storage import Storage

RECORDS = {"rocov2": "https://zenodo.org/api/records/10821435"}
_ATTEMPTS = 5
_TIMEOUT_SECONDS = 60
_LONGEST_WAIT_SECONDS = 900
_BLOCK = 2**20


@dataclass
class _File:
    name: str
    size: int
    md5: str
    url: str


class _Interrupted(Exception):
    """A network fault that another attempt may not meet."""

    def __init__(self, reason: object, wait: float = 0) -> None:
        super().__init__(reason)
        self.wait = wait


def fetch(name: str, folder: Path, url: str | None, labels_only: bool, workspace: Storage) -> int:
    """Download what `folder` lacks, and return how many of the record's files it then holds."""
    if name not in RECORDS:
        raise InputError(f"There is no dataset {name!r} to fetch. {suggest(name, RECORDS)}")
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give --out a folder.")
    files = [file for file in _list_files(url or RECORDS[name]) if not (labels_only and file.name.endswith(".zip"))]
    folder.mkdir(parents=True, exist_ok=True)
    with workspace.lock(f"fetch-{digest(str(folder.resolve()))[:16]}", f"downloading into {folder}"):
        needed = sum(file.size - _size(_part(folder, file)) for file in files if not (folder / file.name).exists())
        if needed > (free := shutil.disk_usage(folder).free):
            raise InputError(
                f"{folder} needs {needed / 1e9:.1f} GB more and has {free / 1e9:.1f} GB free. "
                "Free some space, or choose another disk with --out."
            )
        for file in sorted(files, key=lambda file: file.size):
            target = folder / file.name
            if not target.exists():
                _download(file, _part(folder, file))
                _part(folder, file).rename(target)
            elif _md5(target) != file.md5:
                raise InputError(f"{target} differs from the published file. Move it away to download that again.")
    return len(files)


def _list_files(url: str) -> list[_File]:
    if not _is_web(url):
        raise InputError(f"--url {url} does not start with https:// or http://.")
    answer = bytearray()

    def read_record() -> None:
        answer.clear()
        for _, block in _blocks(url, 0):
            answer.extend(block)
            if len(answer) > 16 * _BLOCK:
                break

    _persist(read_record, lambda: 0, url)
    try:
        files = [
            _File(entry["key"], int(entry["size"]), entry["checksum"].removeprefix("md5:"), entry["links"]["self"])
            for entry in json.loads(answer)["files"]
        ]
        # The names become paths, so they must not lead out of the folder.
        if files and all(re.fullmatch(r"\w[\w. -]*", file.name) and _is_web(file.url) for file in files):
            return files
    except (ValueError, KeyError, TypeError, AttributeError):
        pass
    raise HarnessError(f"{url} did not answer with a list of files. Try later, or download them in a browser.")


def _is_web(url: str) -> bool:
    return url.startswith(("https://", "http://"))


def _part(folder: Path, file: _File) -> Path:
    return folder / f"{file.name}.part"


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _md5(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def _download(file: _File, part: Path) -> None:
    for last in (False, True):
        part.touch()
        say(f"{'Resuming' if _size(part) else 'Downloading'} {file.name} ({file.size / 1e6:,.1f} MB)")
        _persist(lambda: _append(file, part), lambda: _size(part), file.url)
        if _md5(part) == file.md5:
            return
        part.unlink()
        if not last:
            warn(f"{file.name} does not match its published MD5. Starting it again.")
    raise HarnessError(
        f"{file.name} arrived damaged twice (wrong MD5) and was removed. Try later or on another network."
    )


def _append(file: _File, part: Path) -> None:
    if _size(part) >= file.size:
        return
    with naming(part), part.open("r+b") as stream, progress(f"{file.name} (MB)", -(-file.size // 10**6)) as advance:
        shown = 0
        for offset, block in _blocks(file.url, _size(part)):
            stream.seek(offset)
            stream.write(block)
            advance(stream.tell() // 10**6 - shown)
            shown = stream.tell() // 10**6
            if stream.tell() > file.size:
                break
    if _size(part) < file.size:
        raise _Interrupted("the connection closed early")


def _blocks(url: str, start: int) -> Iterator[tuple[int, bytes]]:
    """Each block with its offset. A server that cannot resume starts again at 0."""
    headers = {"User-Agent": f"harness/{__version__}"} | ({"Range": f"bytes={start}-"} if start else {})
    try:
        with urllib.request.urlopen(urllib.request.Request(url, headers=headers), timeout=_TIMEOUT_SECONDS) as answer:
            offset = start if answer.status == 206 else 0
            while block := answer.read1(_BLOCK):
                yield offset, block
                offset += len(block)
    except urllib.error.HTTPError as error:
        error.close()
        if error.code < 500 and error.code not in (408, 429):
            raise HarnessError(
                f"{url} answered {error.code} {error.reason}. Check the address, or try later."
            ) from None
        raise _Interrupted(
            f"{error.code} {error.reason}", _seconds_asked(error.headers.get("Retry-After", ""))
        ) from None
    except (OSError, HTTPException) as error:
        raise _Interrupted(getattr(error, "reason", error)) from None
    except ValueError as error:
        raise InputError(f"{url} is not a valid address ({error}). Check --url.") from None


def _seconds_asked(retry_after: str) -> float:
    """The header holds seconds or a date."""
    if retry_after.strip().isdecimal():
        return int(retry_after.strip()[:12])
    date = email.utils.parsedate_tz(retry_after)
    return email.utils.mktime_tz(date) - datetime.now(UTC).timestamp() if date else 0


def _persist(attempt: Callable[[], None], done: Callable[[], int], url: str) -> None:
    """Try again, more slowly each time, until several attempts in a row have gained nothing."""
    failures = 0
    while True:
        before = done()
        try:
            return attempt()
        except _Interrupted as error:
            failures = 0 if done() > before else failures + 1
            if failures == _ATTEMPTS:
                raise HarnessError(f"{url} cannot be reached ({error}). Repeat the command: it resumes.") from None
            wait = max(2**failures, math.ceil(error.wait))
            if wait > _LONGEST_WAIT_SECONDS:
                raise HarnessError(
                    f"{url} asks for a pause of {wait // 60:,} minutes. Repeat the command then: it resumes."
                ) from None
            warn(f"{url}: {error}. Trying again in {wait} s.")
            time.sleep(wait)
