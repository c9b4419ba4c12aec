"""The id and the value of each entry of a JSON or JSON Lines file."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..console import warn
from ..errors import InputError
from .columns import Columns, Row, Table
from .problems import at_lines, excerpt

# A comment above the JSON must not make it pass for a table.
_START = re.compile(r"""\s*(?:(?://|#|/\*).*\n\s*)?(\{\s*["'}]|\[\s*[\[{\]"])""")
_SPACE = re.compile(r"\s*")
_SURROGATE = re.compile("[\ud800-\udfff]")
_FORMS = 'Write {"some id": "its value", …}, or an object a row such as {"ID": …, "Caption": …}.'


class _Object(list[tuple[str, Any]]):
    """An object's members in order. A dict would hide a repeated id."""


def is_json(text: str) -> bool:
    return bool(_START.match(text))


def read_json_rows(text: str, path: Path, columns: Columns) -> Table:
    documents = list(_documents(text, path))
    rows, tasks, nulls = [], set(), []
    for start, end, line, document in documents:
        for key, value, name in _entries(document, f"{path}, line {line}", columns, len(documents) == 1):
            if not isinstance(key, str):
                raise InputError(f"{path}, after line {line}: an id is not text. {_FORMS}")
            # The parser keeps no positions, so each id is looked up after the one before it, until one is not found.
            found = text.find(key, start, end)
            line, start = (line, end) if found < 0 else (line + text.count("\n", start, found), found + len(key))
            if value is None:
                nulls.append(line)
            row = Row(line, key, _as_text(value, f"{path}, line {line}"))
            if _SURROGATE.search(row.key + row.value):
                raise InputError(f"{path}, line {line}: half of a \\u surrogate pair is not a character. Remove it.")
            rows.append(row)
            tasks.add(name)
    if nulls:
        warn(f"{at_lines(path, nulls)}: null was read as an empty value.")
    named = {columns.task_of(name) for name in tasks}
    return Table(rows, named.pop() if len(named) == 1 else None)


def _documents(text: str, path: Path) -> Iterator[tuple[int, int, int, Any]]:
    # Numbers stay as they were written: 1.50 is a caption, and 7 an id.
    decoder = json.JSONDecoder(
        object_pairs_hook=_Object, parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False
    )
    start, end, line = 0, 0, 1
    while (gap := _SPACE.match(text, end)) and gap.end() < len(text):
        line, start = line + text.count("\n", start, gap.end()), gap.end()
        try:
            document, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise InputError(
                f"{path}, line {error.lineno}, column {error.colno}: not valid JSON ({error.msg}). Correct it."
            ) from None
        except RecursionError:
            raise InputError(f"{path}, line {line}: the JSON is nested too deeply. {_FORMS}") from None
        yield start, end, line, document


def _entries(document: Any, where: str, columns: Columns, alone: bool) -> Iterator[tuple[Any, Any, str]]:
    """Each id, its value and the name of the value's field."""
    if isinstance(document, _Object) and columns.key_among([name for name, _ in document]) is None:
        # COCO and others keep the rows under one name, beside details of the run.
        tables = [value for _, value in document if _is_list_of_rows(value)]
        if len(tables) == 1:
            yield from (_entry(row, where, columns) for row in tables[0])
            return
        for key, value in document:
            if isinstance(value, _Object):
                yield _entry(_Object([(columns.keys[0], key), *value]), where, columns)
            else:
                yield key, value, ""
    elif alone and type(document) is list:
        for number, row in enumerate(document, 1):
            yield _entry(row, f"{where}, entry {number}", columns)
    else:
        key, value, name = _entry(document, where, columns)
        if isinstance(key, _Object) and isinstance(value, _Object):
            # pandas writes each column as an object by row number.
            by_row = dict(value)
            if by_row.keys() == dict(key).keys():
                yield from ((each, by_row[number], name) for number, each in key)
                return
        elif type(key) is type(value) is list and len(key) == len(value):
            yield from ((each, its, name) for each, its in zip(key, value, strict=True))
            return
        yield key, value, name


def _is_list_of_rows(value: Any) -> bool:
    return type(value) is list and bool(value) and all(isinstance(row, _Object) for row in value)


def _entry(row: Any, where: str, columns: Columns) -> tuple[Any, Any, str]:
    if isinstance(row, _Object):
        names = [name for name, _ in row]
        key = columns.key_among(names)
        if key is not None:
            name, value = row[columns.value_among(names, key, where)]
            return row[key][1], value, name
        if len(row) == 1:
            return *row[0], ""
    elif isinstance(row, list) and len(row) == 2:
        return row[0], row[1], ""
    raise InputError(f"{where}: no id and value were found. {_FORMS}")


def _as_text(value: Any, where: str) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    if type(value) is list and all(isinstance(item, str) for item in value):
        prose = next((item for item in value if not re.fullmatch(r"\s*[Cc][0-9]+\s*", item)), None)
        if prose is None or len(value) == 1:
            return ";".join(value)
        raise InputError(f"{where}: {excerpt(prose)} is in a list but is not a CUI. Give one caption, or only CUIs.")
    raise InputError(f"{where}: the value is neither text nor a list of CUIs. {_FORMS}")
