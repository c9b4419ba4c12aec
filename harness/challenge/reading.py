"""Checking a team's file against the contest's ids. It is given no label and no part, so it can reveal neither."""

import gzip
import io
import re
import zipfile
from collections.abc import Sequence
from contextlib import redirect_stderr, suppress
from dataclasses import dataclass
from pathlib import Path

from ..data.files.labels import read_labels
from ..data.files.problems import at_lines, counted, excerpt, refuse, some
from ..data.files.submissions.editions import HEADERS
from ..data.files.suspicions import suspicions
from ..data.files.tables.columns import RunColumns
from ..data.files.text import ARCHIVE_ERRORS, ZIP_START, open_zip, read_bytes
from ..data.files.values import Label
from ..errors import InputError

MOST_MEMBERS = 100
_MOST_CHARACTERS_OF_A_LINE = 1000
_SENTENCE_WITH_A_FLAG = re.compile(r"(?<=\. )[A-Z][^.'\"]*? --[a-z][^.'\"]*\.$", re.MULTILINE)


@dataclass(frozen=True)
class Expected:
    task: str
    ids: Sequence[str]
    free_labels: bool
    max_megabytes: float

    @property
    def max_bytes(self) -> int:
        return round(self.max_megabytes * 1e6)

    @property
    def too_large(self) -> str:
        return f"It holds over {self.max_megabytes:g} MB, this contest's limit. Send only the ids and predictions."


def read_entry(path: Path, name: str, expected: Expected) -> tuple[dict[str, Label], list[str]]:
    """The predictions in the file's order, and warnings. Those and any `InputError` call the file `name`."""

    def for_the_team(message: str) -> str:
        remedy = f"Send a CSV file with the two columns {','.join(HEADERS[expected.task])}."
        lines = _SENTENCE_WITH_A_FLAG.sub(remedy, message.replace(str(path), name)).split("\n")
        return "\n".join(line[:_MOST_CHARACTERS_OF_A_LINE] for line in lines)

    try:
        with redirect_stderr(io.StringIO()) as said:
            values, warnings = _read(path, expected)
    except InputError as error:
        raise InputError(for_the_team(str(error))) from None
    return values, list(map(for_the_team, re.findall("^warning: (.*)", said.getvalue(), re.MULTILINE) + warnings))


def _read(path: Path, expected: Expected) -> tuple[dict[str, Label], list[str]]:
    _check_limits(path, expected)
    known = frozenset(expected.ids)
    columns = RunColumns(known_ids=lambda: known, order=lambda task: expected.ids)
    labels = read_labels(path, expected.task, columns, free_labels=expected.free_labels)
    problems = []
    if unknown := [image_id for image_id in labels.values if image_id not in known]:
        listed = some([f"{excerpt(image_id)} (line {labels.lines[image_id]})" for image_id in unknown])
        problems.append(f"{path}: {counted(len(unknown), 'unknown id')}: {listed}. Use those of the kit's ids.csv.")
    if missing := [image_id for image_id in expected.ids if image_id not in labels.values]:
        problems.append(f"{path}: {len(missing):,} of the {len(known):,} ids are missing: {some(missing)}. Add them.")
    refuse(problems)
    warnings = [f"{path}: the predictions were read from {excerpt(labels.columns[0])}."] if labels.spare else []
    if expected.task == "captions":
        for what, concerned in suspicions(labels.values.items(), from_file=True).items():
            warnings.append(f"{at_lines(path, [labels.lines[image_id] for image_id in concerned])}: {what}.")
    return labels.values, warnings


def _check_limits(path: Path, expected: Expected) -> None:
    """Tighter than the reader's own, which are for files that the user trusts."""
    content = read_bytes(path)
    size = len(content)
    if content.startswith(ZIP_START):
        with open_zip(content, path) as archive:
            members = archive.infolist()
        if len(members) > MOST_MEMBERS:
            raise InputError(f"{path} holds over {MOST_MEMBERS} files. Zip only the predictions.")
        # zipfile unpacks the other kinds in one piece, whatever size they state.
        if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
            raise InputError(f"{path} has an unusual compression. Zip it again with the usual one, Deflate.")
        size = sum(member.file_size for member in members)
    elif content.startswith(b"\x1f\x8b"):
        # The reader explains a damaged one.
        with suppress(*ARCHIVE_ERRORS):
            size = len(gzip.GzipFile(fileobj=io.BytesIO(content)).read(expected.max_bytes + 1))
    if size > expected.max_bytes:
        raise InputError(expected.too_large)
