"""A file's text, whatever it is packed and encoded in."""

import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO

import chardet

from ...console import say
from ...errors import InputError
from ...limits import MAX_FILE_BYTES
from .problems import excerpt, some

ZIP_START = (b"PK\x03\x04", b"PK\x05\x06")
ARCHIVE_ERRORS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, ValueError, OSError)
_SAVE_AGAIN = 'Save it as UTF-8 (in a spreadsheet: "CSV UTF-8").'


def read_text(path: Path) -> str:
    """The text, with every kind of line end as a line feed."""
    content = read_bytes(path)
    if content.startswith(ZIP_START):
        with open_zip(content, path) as archive:
            content = read_member(archive, _only_table(archive, path), path)
    elif content.startswith(b"\x1f\x8b"):
        try:
            content = _read_capped(gzip.GzipFile(fileobj=io.BytesIO(content)), path)
        except ARCHIVE_ERRORS as error:
            raise InputError(f"{path} is a damaged gzip file ({error}). Compress or copy it again.") from None
    text = _decode(content, path).replace("\r\n", "\n").replace("\r", "\n")
    # Joining files leaves their byte-order marks at the start of lines. DOS ends a file with Ctrl-Z.
    text = text.lstrip("\ufeff").replace("\n\ufeff", "\n").removesuffix("\x1a")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"{path}, line {line}: a NUL character, so the file is damaged or not text. {_SAVE_AGAIN}")
    return text


def read_bytes(path: Path) -> bytes:
    try:
        _check_size(path.stat().st_size, path)
        with path.open("rb") as file:
            return _read_capped(file, path)
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error.strerror}). Give the path of a readable file.") from None


@contextmanager
def open_zip(content: bytes, path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            yield archive
    except ARCHIVE_ERRORS as error:
        raise InputError(f"{path} cannot be unzipped ({error}). Zip it again, without a password.") from None


def read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo, path: Path) -> bytes:
    _check_size(member.file_size, path)
    with archive.open(member) as file:
        return _read_capped(file, path)


def _check_size(size: int, path: Path) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(f"{path} holds over 512 MB, the limit for a label or run file. Is it the right file?")


def _read_capped(file: IO[bytes] | gzip.GzipFile, path: Path) -> bytes:
    """Pipes and gzip files do not state their size."""
    content = io.BytesIO()
    while block := file.read(2**22):
        content.write(block)
        _check_size(content.tell(), path)
    return content.getvalue()


def _only_table(archive: zipfile.ZipFile, path: Path) -> zipfile.ZipInfo:
    if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
        raise InputError(f'{path} is a spreadsheet workbook. Save the sheet as "CSV UTF-8".')
    files = [
        member
        for member in archive.infolist()
        if not member.filename.endswith("/") and not PurePosixPath(member.filename).name.startswith(".")
    ]
    chosen = [member for member in files if PurePosixPath(member.filename).name == "submission.csv"] or files
    if len(chosen) != 1:
        held = some([member.filename for member in chosen]) or "no file"
        raise InputError(f"{path} holds {held}. Zip exactly one file, or give that file itself.")
    return chosen[0]


def _decode(content: bytes, path: Path) -> str:
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(f'{path} is an Excel workbook. Save the sheet as "CSV UTF-8".')
    encoding = encoding_of(content)
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        line = _line_at_end(content[: error.start].decode(encoding, "replace"))
        raise InputError(f"{path}, line {line}: not valid {encoding.upper()}. {_SAVE_AGAIN}") from None
    if not encoding.startswith(("ascii", "utf")) and (word := re.search(r"[!-~]{0,20}[^\x00-\x7f]\S{0,20}", text)):
        example = f"line {_line_at_end(text[: word.start()])}: {excerpt(word[0])}"
        say(f"note: {path} was read as {encoding.upper()} ({example}). Does that look wrong? {_SAVE_AGAIN}")
    return text


def encoding_of(content: bytes) -> str:
    """The encoding's name, in lower case."""
    # These two are written in ASCII, so a caption such as "CD3 +ABCDEFGH-" would pass for them.
    found = chardet.detect(content, max_bytes=len(content) + 1, exclude_encodings=["utf-7", "hz"])
    return (found["encoding"] or "utf-8").lower()


def _line_at_end(text: str) -> int:
    return len(re.findall("\r\n?|\n", text)) + 1
