"""Which line of a table names its columns, and which lines above the rows are no rows."""

import re
from pathlib import Path

from ....console import say
from ....errors import InputError
from ..problems import at_lines, excerpt
from ..values import is_plain_id
from .columns import Columns
from .names import plain_name
from .records import Record, id_shape, split_records

SEPARATORS = ",\t|;"
CUI_LIST = re.compile(r"(?:[\s;]|[Cc][0-9]+)*")
_TOP_LINES = 30
_NAME = re.compile(r"\s*(?:[\w#()/:.-]{0,40}[\w#)](?: [\w#()/:-]{1,40}){0,2})?\s*")


def find_header(top: list[str], columns: Columns) -> tuple[str, Record] | None:
    """The line that names both columns, or else a first line that names the id; with its separator."""
    first_line = next((number for number, line in enumerate(top, 1) if line.strip()), 1)
    found = []
    starts = [re.split(f"[{SEPARATORS}]", line, maxsplit=1)[0] for line in top[:_TOP_LINES]]
    for number, start in enumerate(starts, 1):
        # A line that starts with an id is a row, even if its caption lists words such as "image" and "text".
        is_row = is_plain_id(start) and plain_name(start) not in (*columns.keys, *columns.values)
        # But the first column may be named blip2.
        may_name = number == first_line and any(top[number:]) and id_shape(start) not in map(id_shape, starts[number:])
        for separator in SEPARATORS if may_name or not is_row else ():
            for record in split_records(top[:number], separator, number - 1):
                if len(record.cells) < 2 or (is_row and not _could_name(record)):
                    continue
                names_key = columns.key_among(record.cells) is not None
                names_value = any(map(columns.names_value, record.cells))
                is_wide = len(record.cells) > 2 and _could_name(record)
                if names_key and (names_value or number == first_line or is_wide):
                    found.append((not names_value, number, separator, record))
                elif columns.by_line and names_value and number == first_line and _could_name(record):
                    found.append((False, number, separator, record))
    return min(found, key=lambda each: each[:2])[2:] if found else None


def holds_cuis(record: Record) -> bool:
    """Whether all the cells after the id are CUIs, which a separator has parted."""
    rest = ";".join(record.cells[1:])
    return bool(rest.strip("; ") and CUI_LIST.fullmatch(rest))


def without_title(records: list[Record], path: Path, columns: Columns) -> list[Record]:
    """For a table in which no line names the ids' column."""
    first = _first_row(records, columns)
    above, rows = records[:first], records[first:]
    names = above[-1].cells if above else []
    is_wide = len(names) > 2 and any(name.strip() for name in names[2:])
    if is_wide and all(len(record.cells) == len(names) and not holds_cuis(record) for record in rows[:_TOP_LINES]):
        raise columns.without_id(names, f"{path}, line {above[-1].line}")
    columns.refuse_choices(f"{path}, line 1")
    if above:
        say(f"note: {at_lines(path, [record.line for record in above])}: no id, so taken for a title and skipped.")
    elif _is_in_doubt(records):
        raise InputError(
            f"{path}, line {records[0].line}: {excerpt(','.join(records[0].cells))} could be a header or a row. "
            f"Put the line {columns.header} in its place or above it."
        )
    return rows


def _could_name(record: Record) -> bool:
    return all(map(_NAME.fullmatch, record.cells))


def _has_digit(record: Record) -> bool:
    return any(map(str.isdigit, record.cells[0]))


def _first_row(records: list[Record], columns: Columns) -> int:
    first = next((index for index, record in enumerate(records[:_TOP_LINES]) if is_plain_id(record.cells[0])), 0)
    if first and not all(is_plain_id(record.cells[0]) for record in records[first:]):
        first = 0
    if first + 1 >= len(records) or not _could_name(top := records[first]) or len(top.cells) < 2:
        return first
    # Columns without names are numbered: 0,1 by pandas, V1,V2 by R and Column1,Column2 by a spreadsheet.
    stem = re.sub("[01]$", "", top.cells[0])
    is_numbered = any(top.cells == [f"{stem}{n + start}" for n in range(len(top.cells))] for start in (0, 1))
    below = records[first + 1 :]
    if (
        is_numbered
        and not holds_cuis(top)
        and all(id_shape(each.cells[-1]) != id_shape(top.cells[-1]) for each in below)
    ):
        return first + 1
    if not _has_digit(top) and (all(map(_has_digit, below)) or any(map(columns.names_value, top.cells[1:]))):
        return first + 1
    return first


def _is_in_doubt(records: list[Record]) -> bool:
    """Where ids need no digits, only a bare word above nothing but sentences gives a header away."""
    if len(records) < 3 or _has_digit(top := records[0]) or len(top.cells) < 2 or not _could_name(top):
        return False
    return len(top.cells[1].split()) == 1 and all(len("".join(each.cells[1:]).split()) > 1 for each in records[1:])
