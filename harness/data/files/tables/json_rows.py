"""The id and the value of each entry of a JSON or JSON Lines file."""

import json
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ....console import warn
from ....errors import InputError
from ..problems import at_lines, excerpt
from ..values import Cell
from .columns import Columns
from .dumps import ABSENT, BATCH, Members, dump_of, failure_of, follow, is_path, unwrapped
from .json_shapes import FORMS, Pair, is_coco, rows_in
from .names import plain_name
from .rows import Choice, Missing, NamedRow, Row, Table

# A comment above the JSON must not make it pass for a table.
_START = re.compile(r"""\s*(?:(?://|#|/\*).*\n\s*)?(\{\s*["'}]|\[\s*[\[{\]"])""")
_MAX_MEMBERS = 5000
_CUI = re.compile(r"\s*[Cc][0-9]+\s*")
_SPACE = re.compile(r"\s*")
_SURROGATE = re.compile("[\ud800-\udfff]")


class Document(NamedTuple):
    start: int
    end: int
    line: int
    entries: list[Members | Pair]
    is_coco: bool = False


def is_json(text: str) -> bool:
    return bool(_START.match(text))


def documents_in(text: str, path: Path, columns: Columns) -> list[Document]:
    parsed = list(_parsed(text, path))
    alone = len(parsed) == 1
    return [
        Document(start, end, line, list(rows_in(each, columns, f"{path}, line {line}", alone)), alone and is_coco(each))
        for start, end, line, each in parsed
    ]


def read_objects(documents: list[Document], text: str, path: Path, columns: Columns) -> Table:
    objects = _Objects(documents, columns.wanted, path)
    if line := next((each.line for each in documents for entry in each.entries if isinstance(entry, Pair)), None):
        columns.refuse_choices(f"{path}, line {line}")
    choice, is_batch = Choice(0, [1]), False
    if objects.names:
        dump = dump_of(objects.names, columns.key_among(objects.names) is not None)
        # A row to which its author has added a caption is not that program's alone.
        added = [name for name in objects.names if dump and name not in (dump.gold, *columns.wanted)]
        is_whole = not any(plain_name(name) in columns.values for name in added)
        if dump and is_whole and (columns.run or dump.gold in objects.names):
            columns, is_batch = columns.with_defaults(dump.key, dump.prediction, dump.gold), dump is BATCH
        elif dump and columns.run and len(own := [name for name in added if plain_name(name) in columns.values]) == 1:
            columns = columns.with_defaults(None, own[0], None) if objects.is_nested(dump.prediction) else columns
        choice = columns.choose(objects.names, objects.cells, f"{path}, line {documents[0].line}")
    rows, nulls = [], []

    def value(entry: Members | Pair, line: int, column: int) -> Cell | Missing:
        found = entry.value if isinstance(entry, Pair) else objects.cell(entry, column)
        if is_batch and isinstance(entry, Members) and (failure := failure_of(entry)):
            return failure
        if found is ABSENT:
            return Missing(f"a row without {excerpt(objects.names[column])}")
        if found is None and len(choice.values) == 1:
            nulls.append(line)
        return _as_cell(found, path, line, columns)

    for line, key, entry in _located(documents, text, objects, choice.key):
        if not isinstance(key, str) and not (columns.by_line and key is ABSENT):
            raise InputError(f"{path}, after line {line}: an id is missing or is not text. {FORMS}")
        if isinstance(entry, Pair) or not objects.names:
            row = Row(line, key if isinstance(key, str) else "", value(entry, line, 1) if entry else "")
        else:
            row = choice.row(line, partial(objects.first_text, entry), partial(value, entry, line))
        _refuse_surrogates(row.key + row.text + row.group, path, line)
        rows.append(row)
    if nulls:
        warn(f"{at_lines(path, nulls)}: null was read as an empty value.")
    return Table(rows, objects.names, choice, any(each.is_coco for each in documents))


def named_objects(documents: list[Document], text: str, path: Path, columns: Columns) -> list[NamedRow]:
    objects, rows = _Objects(documents, [], path), []
    for line, _, entry in _located(documents, text, objects, columns.key_among(objects.names)):
        if isinstance(entry, Pair):
            raise InputError(f'{path}, line {line}: expected an object a row, such as {{"id": …, "report": …}}.')
        cells = {name: _texts(objects.cell(entry, column)) for column, name in enumerate(objects.names)}
        _refuse_surrogates("".join(each if type(each) is str else "".join(each) for each in cells.values()), path, line)
        rows.append(NamedRow(line, cells))
    return rows


def _located(
    documents: list[Document], text: str, objects: "_Objects", key_column: int | None
) -> Iterator[tuple[int, object, Members | Pair]]:
    """Each entry with its line and its id."""
    for start, end, line, entries, _ in documents:
        for entry in entries:
            key = entry.key if isinstance(entry, Pair) else objects.first(entry, key_column)
            # The parser keeps no positions, so each id is looked up after the one before it, until one is not found.
            if isinstance(key, str):
                found = text.find(key, start, end)
                line, start = (line, end) if found < 0 else (line + text.count("\n", start, found), found + len(key))
            yield line, key, entry


def _parsed(text: str, path: Path) -> Iterator[tuple[int, int, int, object]]:
    # Numbers stay as they were written: 1.50 is a caption, and 7 an id.
    decoder = json.JSONDecoder(
        object_pairs_hook=Members, parse_int=str, parse_float=str, parse_constant=lambda _: None, strict=False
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
            raise InputError(f"{path}, line {line}: the JSON is nested too deeply. {FORMS}") from None
        yield start, end, line, document


class _Objects:
    """The rows that are objects, as one table: a row that lacks a member must not have another taken in its place."""

    def __init__(self, documents: list[Document], wanted: list[str], path: Path) -> None:
        self._rows = [entry for each in documents for entry in each.entries if isinstance(entry, Members)]
        for name in filter(is_path, dict.fromkeys(wanted)):
            for row in self._rows:
                if name not in row.names and (found := follow(row, name)) is not ABSENT:
                    row.append((name, found))
        self.names: list[str] = []
        self._columns: dict[str, list[int]] = {}
        self._places: dict[int, dict[int, int]] = {}
        shapes: dict[tuple[str, ...], dict[int, int]] = {}
        for row in self._rows:
            if (shape := row.names) not in shapes:
                if len(self.names) + len(shape) > _MAX_MEMBERS:
                    raise InputError(f"{path}: its rows have thousands of different members. {FORMS}")
                shapes[shape] = self._add(shape)
            self._places[id(row)] = shapes[shape]

    def _add(self, shape: tuple[str, ...]) -> dict[int, int]:
        """Each column's place in a row of this shape."""
        places: dict[int, int] = {}
        for place, name in enumerate(shape):
            alike = self._columns.setdefault(plain_name(name), [])
            column = next((column for column in alike if column not in places), len(self.names))
            if column == len(self.names):
                self.names.append(name)
                alike.append(column)
            places[column] = place
        return places

    def is_nested(self, name: str | None) -> bool:
        return name in self.names and all(
            isinstance(self.cell(row, self.names.index(name)), Members) for row in self._rows
        )

    def cell(self, row: Members, column: int) -> object:
        place = self._places[id(row)].get(column)
        return ABSENT if place is None else row[place][1]

    def first(self, row: Members, column: int | None) -> object:
        """A study's id may be the list of its images."""
        value = ABSENT if column is None else self.cell(row, column)
        value = value if isinstance(value, str) else unwrapped(value)
        return value[0] if type(value) is list and value else value

    def first_text(self, row: Members, column: int) -> str:
        return value if isinstance(value := self.first(row, column), str) else ""

    def cells(self, column: int) -> list[str]:
        texts = (_texts(self.cell(row, column)) for row in self._rows)
        return [each if isinstance(each, str) else ";".join(each) for each in texts]


def _texts(value: object) -> Cell:
    """Whatever text a value holds. A list stays one."""
    if isinstance(value, str):
        return value
    inner = unwrapped(value)
    if type(inner) is list:
        return [item for item in inner if isinstance(item, str)]
    return "" if not isinstance(inner, str) else [inner] if type(value) is list else inner


def _as_cell(value: object, path: Path, line: int, columns: Columns) -> Cell:
    inner = value if isinstance(value, str) else unwrapped(value)
    if inner is None or isinstance(inner, str):
        return inner or ""
    if type(inner) is list and all(isinstance(item, str) for item in inner):
        return ";".join(inner) if all(map(_CUI.fullmatch, inner)) else inner
    remedy = FORMS
    if columns.has_flags and isinstance(inner, list):
        remedy = f"Give {columns.value_flag} the path to the text, such as reply.choices.0.text."
    raise InputError(f"{path}, line {line}: the value is neither text nor a list of CUIs. {remedy}")


def _refuse_surrogates(text: str, path: Path, line: int) -> None:
    if not text.isascii() and _SURROGATE.search(text):
        raise InputError(f"{path}, line {line}: half of a \\u surrogate pair is not a character. Remove it.")
