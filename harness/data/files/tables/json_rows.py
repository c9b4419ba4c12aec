"""A JSON or JSON Lines file as a table."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from ....errors import InputError
from .columns import Columns
from .json_shapes import Pair, is_coco, rows_in
from .names import plain_name
from .nested import ABSENT, Members
from .table import JSON_FORMS, KEY, VALUE, Table, named_columns, without

# A comment above the JSON must not make it pass for a table.
_START = re.compile(r"""\s*(?:(?://|#|/\*).*\n\s*)?(\{\s*["'}]|\[\s*[\[{\]"])""")
_MAX_MEMBERS = 5000
_SPACE = re.compile(r"\s*")


def is_json(text: str) -> bool:
    return bool(_START.match(text))


def read_json_table(text: str, path: Path, columns: Columns) -> Table:
    """One document, or one on each line."""
    documents = list(_parsed(text, path))
    alone = len(documents) == 1
    entries, lines = [], []
    for start, end, line, document in documents:
        own = list(rows_in(document, columns, f"{path}, line {line}", alone))
        entries += own
        lines += [line] if len(own) == 1 and not alone else _lines_of(own, columns, text[start:end], line)
    table = table_of(entries, lines, path, columns)
    table.repeats = alone and is_coco(documents[0][3])
    return table


def table_of(entries: Sequence[Members | Pair], lines: list[int], path: Path, columns: Columns) -> Table:
    """A column for each member that any row has: a row that lacks one must not have another taken in its place."""
    names: list[str] = []
    places: dict[tuple[str, ...], list[int]] = {}
    for shape in dict.fromkeys(entry.names for entry in entries if isinstance(entry, Members)):
        if len(names) + len(shape) > 2 * _MAX_MEMBERS or len(names) > _MAX_MEMBERS:
            raise InputError(f"{path}: its rows have thousands of different members. {JSON_FORMS}")
        places[shape] = _place_among(names, shape)
    if not names:
        pairs = [entry if isinstance(entry, Pair) else Pair(ABSENT, "") for entry in entries]
        keys = [without(KEY) if key is ABSENT else key for key, _ in pairs]
        return Table(path, lines, {KEY: keys, VALUE: [value for _, value in pairs]}, header_line=None)
    cells: list[list[object]] = [[without(name)] * len(entries) for name in names]
    for row, entry in enumerate(entries):
        if isinstance(entry, Pair):
            for name, column in zip(names, cells, strict=True):
                column[row] = entry.key if plain_name(name) in columns.keys else entry.value
        else:
            for place, (_, value) in zip(places[entry.names], entry, strict=True):
                cells[place][row] = value
    return Table(path, lines, named_columns(names, cells))


def _place_among(names: list[str], shape: tuple[str, ...]) -> list[int]:
    """The column of each member of a row, adding to `names` those that are new. "ID" and "id" are one column."""
    free = {plain_name(name): index for index, name in reversed(list(enumerate(names)))}
    exact = {name: index for index, name in enumerate(names)}
    places: dict[int, None] = {}
    for name in shape:
        place = exact.get(name, free.get(plain_name(name)))
        if place is None or place in places:
            place = len(names)
            names.append(name)
        places[place] = None
    return list(places)


def _lines_of(entries: list[Members | Pair], columns: Columns, text: str, line: int) -> list[int]:
    """The parser keeps no positions, so each id is looked up after the one before it, until one is not found."""
    if "\n" not in text:
        return [line] * len(entries)
    first = next((entry for entry in entries if isinstance(entry, Members)), Members())
    key = columns.key_among(first.names)
    lines, start = [], 0
    for entry in entries:
        found = (
            entry.key if isinstance(entry, Pair) else entry[key][1] if key is not None and key < len(entry) else None
        )
        if isinstance(found, str):
            at = text.find(found, start)
            line, start = (line, len(text)) if at < 0 else (line + text.count("\n", start, at), at + len(found))
        lines.append(line)
    return lines


def _parsed(text: str, path: Path) -> Iterator[tuple[int, int, int, object]]:
    """Each document, after its start, its end and its line."""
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
            raise InputError(f"{path}, line {line}: the JSON is nested too deeply. {JSON_FORMS}") from None
        yield start, end, line, document
