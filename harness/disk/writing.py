"""Writing that survives a kill or a full disk, and digests of plain values."""

import contextlib
import hashlib
import json
import os
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

_TEMPORARY = re.compile(r"\.(?:[0-9a-f]{8}\.)?[0-9a-f]{32}\.tmp")


@contextlib.contextmanager
def naming(path: Path) -> Iterator[None]:
    """Make an error of the system name this file. A failed write names none, or a temporary one."""
    try:
        yield
    except OSError as error:
        if error.errno is None:
            raise OSError(f"{path} cannot be written ({error})") from error
        raise OSError(error.errno, error.strerror, str(path)) from error


def is_temporary(name: str) -> bool:
    """Whether this is the name of a file that `write_atomically` had not finished."""
    return bool(_TEMPORARY.fullmatch(name))


def write_atomically(path: Path, content: str | bytes, durable: bool = True) -> None:
    """Readers see the old file or the whole new one. Without `durable`, a power cut may lose it."""
    data = content.encode("utf-8", "backslashreplace") if isinstance(content, str) else content
    with naming(path):
        try:
            _replace(path, data, durable)
        except FileNotFoundError:
            # Another command took the temporary file for a leftover.
            _replace(path, data, durable)


def _replace(path: Path, data: bytes, durable: bool) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f"{_temporary_prefix(path)}{uuid.uuid4().hex}.tmp")
    try:
        with temporary.open("wb") as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        with contextlib.suppress(OSError):
            shutil.copymode(path, temporary)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def _temporary_prefix(path: Path) -> str:
    return f".{digest_bytes(os.fsencode(path.name))[:8]}."


def write_output(path: Path, content: str | bytes) -> None:
    """A file that the user named: written through a link or into a pipe, and clearing up after a killed attempt."""
    if path.exists() and not path.is_file() and not path.is_dir():
        with naming(path):
            path.write_bytes(content.encode("utf-8", "backslashreplace") if isinstance(content, str) else content)
        return
    target = path.resolve() if path.is_symlink() else path
    write_atomically(target, content)
    for leftover in target.parent.glob(f"{_temporary_prefix(target)}*.tmp"):
        with contextlib.suppress(OSError):
            leftover.unlink()


def write_json(path: Path, value: object) -> None:
    """Write a record atomically, laid out for people to read."""
    write_atomically(path, json.dumps(value, indent=1, ensure_ascii=False) + "\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def json_lines(rows: Iterable[object]) -> str:
    """A JSON value a line."""
    encode = json.JSONEncoder(ensure_ascii=False).encode
    return "".join(encode(row) + "\n" for row in rows)


def parse_json_lines(content: bytes) -> list[Any]:
    """The values of `json_lines`, parsed in one call for speed."""
    return json.loads(b"[%s]" % b",".join(filter(None, content.split(b"\n"))))


def digest(*values: object) -> str:
    """The SHA-256 of JSON values. Keys on disk depend on this exact form."""
    return digest_bytes(json.dumps(values, sort_keys=True, separators=(",", ":")).encode())


def digest_bytes(content: bytes) -> str:
    """The SHA-256, in hexadecimal."""
    return hashlib.sha256(content).hexdigest()


def size_of(path: Path) -> int:
    """The bytes of all the files under a folder."""
    size = 0
    for folder, _, names in os.walk(path):
        for name in names:
            # A running command may remove it meanwhile.
            with contextlib.suppress(FileNotFoundError):
                size += os.stat(os.path.join(folder, name)).st_size
    return size
