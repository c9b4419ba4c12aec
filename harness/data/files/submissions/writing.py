"""Label files and submissions as bytes."""

import csv
import io
import re
import zipfile
from collections.abc import Iterable, Mapping, Sequence

from ....console import warn
from ..labels import value_problem
from ..problems import counted, refuse, some
from ..values import Label
from .editions import HEADERS, LINE_BREAK, MEMBER, Edition

_CHANGES = [
    (LINE_BREAK, " ", "a line break became a space"),
    (re.compile("[\0\ud800-\udfff]"), " ", "a character that text files cannot hold became a space"),
]
# Deleting the pipe, as the preprocessing would, keeps every score.
_CHANGES_WITHOUT_QUOTES = [
    (re.compile(r"\|"), "", "a '|' was removed, since the organizers would cut the caption there"),
    (re.compile("\t"), " ", "a tab became a space"),
]


def csv_text(header: Sequence[str], rows: Iterable[tuple[str, str | Sequence[str]]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(header)
    writer.writerows((key, _cell(value)) for key, value in rows)
    return text.getvalue()


def submission_bytes(values: Mapping[str, Label], task: str, edition: Edition, zipped: bool) -> bytes:
    """The edition's file. Any change to a caption is announced."""
    separator = edition.separators[0]
    if task == "captions":
        values = _writable_captions(
            {key: str(value) for key, value in values.items()}, _CHANGES + _CHANGES_WITHOUT_QUOTES * (separator != ",")
        )
    else:
        values = {key: list(dict.fromkeys(cui.strip().upper() for cui in cuis)) for key, cuis in values.items()}
    refuse([f"{key}: {problem}" for key, value in values.items() if (problem := value_problem(value))])
    if separator == ",":
        text = csv_text(HEADERS[task], values.items())
    else:
        text = "".join(f"{key}{separator}{_cell(value)}\n" for key, value in values.items())
    return _zip(text.encode()) if zipped else text.encode()


def _cell(value: str | Sequence[str]) -> str:
    return value if isinstance(value, str) else ";".join(value)


def _writable_captions(captions: Mapping[str, str], changes: list[tuple[re.Pattern[str], str, str]]) -> dict[str, str]:
    captions = dict(captions)
    for pattern, replacement, what in changes:
        changed = {key: pattern.sub(replacement, text) for key, text in captions.items() if pattern.search(text)}
        if changed:
            where = f"{counted(len(changed), 'caption')} ({some(list(changed))})"
            warn(f"In {where}, {what}. Score the written file to get the organizers' figures.")
            captions |= changed
    return captions


def _zip(content: bytes) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        # ZipInfo has a fixed date, so equal predictions give equal files.
        member = zipfile.ZipInfo(MEMBER)
        member.external_attr = 0o644 << 16
        archive.writestr(member, content, zipfile.ZIP_DEFLATED)
    return packed.getvalue()
