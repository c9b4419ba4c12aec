"""Taking in the teams' files: a copy of each, and a ledger that only grows."""

import os
import re
import stat
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ..console import say, warn
from ..data.files.text import read_text
from ..data.layouts.naming import natural_key
from ..disk.writing import digest, digest_bytes, is_temporary, write_atomically
from ..errors import InputError
from .folder import Challenge, as_utc, read_record, write_record
from .reading import Expected, read_entry

CHOICE_FILE = "chosen.txt"
_LEDGER = "arrivals.json"
_SPARE_FILES = 100
# Hidden files, a program's locks and backups, and the names that a copy has until it is whole.
_IGNORED = re.compile(r"[.~].*|.*(~|\.(tmp|part|partial|filepart|crdownload))|thumbs\.db|desktop\.ini", re.I | re.S)
# What file systems and synchronizing programs put beside the teams' folders.
_NO_TEAMS = re.compile(
    r"\.(git|svn|hg|snapshots?|zfs|trash.*|ipynb_checkpoints|stfolder|stversions|dropbox.*|sync|temporaryitems)"
    r"|__macosx|@eadir|#recycle|\$recycle\.bin|lost\+found|system volume information",
    re.I,
)
_LINK = "It is a link, and links are not followed. Put a copy of the file here."
# File times are this coarse on some systems, so a younger file could change again and keep its stamp.
_TICK_NANOSECONDS = 2 * 10**9
_YEAR_5000 = 95_617_584_000


@dataclass(frozen=True)
class Arrival:
    """One content of one file in a team's folder."""

    team: str
    number: int
    name: str
    seen: str
    """When a pass first saw it."""
    arrived: str
    """When the file system says that it came, which a team cannot set back."""
    modified: str = ""
    """The file's own date, which anyone can set, and which a chmod or a copy of the whole folder leaves as it is."""
    size: int = 0
    sha256: str = ""
    """Empty if the file was not read."""
    problem: str = ""
    warnings: list[str] = field(default_factory=list)
    predictions: str = ""
    """Their digest, which packing and the order of the rows do not change."""
    all_but_last_row: str = ""
    completes: int | None = None
    """The earlier arrival that was this file, cut within its last row."""
    choice: str | None = None

    @property
    def label(self) -> str:
        """What its copy and its receipt are called."""
        return f"{self.number:03}-" + re.sub(r"[^\w.-]+", "_", self.name)[-50:]

    def __str__(self) -> str:
        return f"{self.team}/{self.label}"


@dataclass(frozen=True)
class Ledger:
    """All that one team has sent."""

    arrivals: list[Arrival]
    stamps: dict[str, list[int]]
    """Of the files that need not be read again."""
    former_names: list[str] = field(default_factory=list)
    """Those that the team's folder had before it was renamed."""


def ledgers_by_team(challenge: Challenge) -> dict[str, Ledger]:
    folders = sorted(path for path in challenge.entries.iterdir() if path.is_dir())
    return {folder.name: ledger for folder in folders if (ledger := _read_ledger(folder)).arrivals}


def copy_of(challenge: Challenge, arrival: Arrival) -> Path:
    return challenge.entries / arrival.team / arrival.label


def take_in(challenge: Challenge) -> list[Arrival]:
    """Record what is new. Only one process may do so at a time."""
    now = time.time_ns()
    folders = [path for path in sorted(challenge.inbox.iterdir()) if _is_team(path)]
    listed = {folder: _list(folder, challenge.deadline) for folder in folders}
    for folder, files in listed.items():
        if files and not (challenge.entries / folder.name).exists():
            _follow_renaming(challenge, folder, files)
    return [arrival for folder, files in listed.items() for arrival in _take_team(challenge, folder, files, now)]


def _is_team(path: Path) -> bool:
    if path.is_dir() and not path.is_symlink():
        return not _NO_TEAMS.fullmatch(path.name)
    if path.is_dir() or not _IGNORED.fullmatch(path.name):
        warn(f"{path} is skipped. Each team needs a folder of its own there, and not a link to one.")
    return False


def _list(folder: Path, deadline: str | None) -> dict[str, os.stat_result]:
    """The files, from the oldest."""
    try:
        paths = [path for path in folder.iterdir() if not _IGNORED.fullmatch(path.name)]
        files = {path.name: path.lstat() for path in paths}
    except OSError as error:
        warn(f"{folder} is skipped in this pass: {error.strerror}.")
        return {}

    def age(name: str) -> int:
        # A chmod after the deadline gives all the files one ctime, and then their own dates tell the order.
        is_late = deadline and _as_time(files[name].st_ctime_ns) > deadline
        return files[name].st_mtime_ns if is_late else files[name].st_ctime_ns

    return {name: files[name] for name in sorted(files, key=lambda name: (age(name), natural_key(name)))}


def _follow_renaming(challenge: Challenge, folder: Path, files: dict[str, os.stat_result]) -> None:
    """A new folder that holds the very files of one that is gone is that team's, with its entries and its quota."""
    here = {(name, status.st_size, _as_time(status.st_mtime_ns)) for name, status in files.items()}
    for team, ledger in ledgers_by_team(challenge).items():
        if (challenge.inbox / team).exists():
            continue
        alike = [each for each in ledger.arrivals if (each.name, each.size, each.modified) in here]
        if any(each.sha256 == _digest_of(folder / each.name, files[each.name], challenge) for each in alike):
            write_record(challenge.entries / team / _LEDGER, replace(ledger, former_names=[*ledger.former_names, team]))
            (challenge.entries / team).rename(challenge.entries / folder.name)
            with suppress(OSError):
                (challenge.receipts / team).rename(challenge.receipts / folder.name)
            say(f"note: The team {team} is now called {folder.name}, and keeps its entries.")
            return


def _digest_of(path: Path, listed: os.stat_result, challenge: Challenge) -> str | None:
    with suppress(InputError):
        return digest_bytes(_content(path, listed, challenge.expected) or b"")
    return None


def _read_ledger(folder: Path) -> Ledger:
    def build(arrivals: list[dict[str, Any]], **others: Any) -> Ledger:
        return Ledger([replace(Arrival(**each), team=folder.name) for each in arrivals], **others)

    return read_record(folder / _LEDGER, build) or Ledger([], {})


def _take_team(challenge: Challenge, folder: Path, files: dict[str, os.stat_result], now: int) -> list[Arrival]:
    kept, expected = challenge.entries / folder.name, challenge.expected
    before = _read_ledger(kept)
    arrivals, stamps, most = list(before.arrivals), {}, challenge.quota + _SPARE_FILES
    latest = {arrival.name: arrival for arrival in arrivals}
    for place, (name, status) in enumerate(list(files.items())[: most + 1]):
        if before.stamps.get(name) == _stamp(status):
            stamps[name] = _stamp(status)
            continue
        # No user can set ctime back, as they can mtime. On Windows it is the time of creation.
        arrived = min(status.st_ctime_ns, now) if os.name == "posix" else now
        seen, came, modified = map(_as_time, (now, arrived, status.st_mtime_ns))
        arrival = Arrival(folder.name, len(arrivals) + 1, name, seen, came, modified)
        try:
            if place == most:
                raise InputError(f"The folder holds over {most} files, so no newer one is read. Remove some.")
            if (content := _content(folder / name, status, expected)) is None:
                continue
            arrival = replace(arrival, size=len(content), sha256=digest_bytes(content))
            if now - status.st_ctime_ns > _TICK_NANOSECONDS:
                stamps[name] = _stamp(status)
        except InputError as error:
            content, arrival = None, replace(arrival, problem=str(error))
        earlier = latest.get(name)
        if earlier and (earlier.sha256 or earlier.problem) == (arrival.sha256 or arrival.problem):
            continue
        if content is not None:
            write_atomically(copy_of(challenge, arrival), content)
            arrival = _checked(arrival, copy_of(challenge, arrival), expected)
            if earlier and _completes(arrival, content, earlier):
                arrival = replace(arrival, completes=earlier.number)
        arrivals.append(arrival)
    if (after := Ledger(arrivals, stamps, before.former_names)) != before:
        write_record(kept / _LEDGER, after)
        for leftover in filter(is_temporary, os.listdir(kept)):
            (kept / leftover).unlink()
    return arrivals[len(before.arrivals) :]


def _stamp(status: os.stat_result) -> list[int]:
    return [status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def _as_time(nanoseconds: int) -> str:
    # A team can give its file any date, and Python knows none beyond the year 9999.
    return as_utc(datetime.fromtimestamp(min(max(nanoseconds // 10**9, 0), _YEAR_5000), UTC))


def _content(path: Path, listed: os.stat_result, expected: Expected) -> bytes | None:
    """None if the file has changed since it was listed. The next pass takes it."""
    if stat.S_ISLNK(listed.st_mode) or (stat.S_ISREG(listed.st_mode) and listed.st_nlink > 1):
        raise InputError(_LINK)
    if not stat.S_ISREG(listed.st_mode):
        raise InputError("It is not a plain file. Put the predictions directly in your team's folder.")
    if listed.st_size > expected.max_bytes:
        raise InputError(expected.too_large)
    careful = getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)
    try:
        with open(path, "rb", opener=lambda name, flags: os.open(name, flags | careful)) as file:
            content = file.read(listed.st_size)
            return content if _stamp(os.fstat(file.fileno())) == _stamp(listed) else None
    except FileNotFoundError:
        return None
    except OSError as error:
        raise InputError(f"It cannot be read ({error.strerror}). Let the organizer read it.") from None


def _checked(arrival: Arrival, copy: Path, expected: Expected) -> Arrival:
    try:
        if re.fullmatch(r"chosen(\.txt)*", arrival.name, re.IGNORECASE):
            return replace(arrival, choice=_choice_in(copy, arrival))
        values, warnings = read_entry(copy, arrival.name, expected)
    except InputError as error:
        return replace(arrival, problem=str(error))
    except Exception as error:
        # A fault of the reader must not stop the other teams.
        warn(f"{copy} could not be read: {error!r}")
        return replace(arrival, problem="It could not be read. Send a CSV file like the kit's sample.")
    return replace(
        arrival,
        warnings=warnings,
        predictions=digest(values)[:32],
        all_but_last_row=digest(list(values.items())[:-1])[:32],
    )


def _choice_in(copy: Path, arrival: Arrival) -> str:
    try:
        if arrival.size <= 1000:
            return read_text(copy).strip().strip("\"'")[:300]
    except InputError:
        pass
    raise InputError("It must be a text file that holds only the name of one of your files.")


def _completes(arrival: Arrival, content: bytes, earlier: Arrival) -> bool:
    """A copy that stalls within the last row leaves a valid file."""
    same_rows = bool(arrival.predictions) and arrival.all_but_last_row == earlier.all_but_last_row
    return same_rows and digest_bytes(content[: earlier.size]) == earlier.sha256
