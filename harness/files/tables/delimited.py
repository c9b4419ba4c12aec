"""The id and the value of each row of a table, with or without a header."""

import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from ..console import warn
from ..errors import InputError
from .columns import Columns, Row, Table, plain_name
from .problems import at_lines, excerpt, refuse
from .records import Record, id_shape, split_records
from .values import are_numbers

_SEPARATORS = ",\t|;"
_TOP_LINES = 30
# Where other rows have no quotes, a program adds them only around these. Any others belong to the caption.
_NEEDS_QUOTES = {"|": '["|\n]', "\t": '["\t\n,;]'}
_CUI_LIST = re.compile(r"(?:[\s;]|[Cc][0-9]+)*")


class _Header(NamedTuple):
    separator: str
    record: Record
    key: int
    value: int


def read_delimited(text: str, path: Path, columns: Columns) -> Table:
    if hint := re.match(r'"?sep=.{1,3}\n', text):
        text = text[hint.end() - 1 :]
    lines = text.split("\n", 200)
    top = [line[:2000] for line in lines[:200]]
    found = _find_header(top[:_TOP_LINES], columns)
    if found is None:
        columns.refuse_choices(f"{path}, line 1")
        separator = _first_separator(top, path, columns)
        _refuse_ids_at_the_end(top, path, columns)
        records = _without_title(list(split_records(text, separator)), path)
        return Table(_two_columns(records, separator, path, columns, None))
    separator, first = found
    line, names = first.line, first.cells
    body = split_records("\n".join(lines[line:]), separator, line + 1)
    # A repeated header is what joining two files leaves.
    records = [record for record in body if record.cells != names]
    choice = columns.choose(
        names, lambda at: ["".join(record.cells[at : at + 1]) for record in records], f"{path}, line {line}"
    )
    header = _Header(separator, first, choice.key, choice.value)
    _refuse_rows_above(header, top[: line - 1], records, path)
    if (header.key, header.value, len(names)) == (0, 1, 2):
        rows = _two_columns(records, header.separator, path, columns, header)
    else:
        rows = _named_columns(records, header, path)
    return Table(rows, names[header.value], choice.spare)


def _find_header(top: list[str], columns: Columns) -> tuple[str, Record] | None:
    """The line that names both columns, or else a first line that names the id; with its separator."""
    first_line = next((number for number, line in enumerate(top, 1) if line.strip()), 1)
    found = []
    for number, line in enumerate(top, 1):
        # A line that starts with an id is a row, even if its caption lists words such as "image" and "text".
        start = re.split(f"[{_SEPARATORS}]", line, maxsplit=1)[0]
        if _is_plain_id(start) and plain_name(start) not in (*columns.keys, *columns.values):
            continue
        for separator in _SEPARATORS:
            for record in split_records(line, separator, number):
                if columns.key_among(record.cells) is not None and len(record.cells) > 1:
                    names_value = any(plain_name(cell) in columns.values for cell in record.cells)
                    if names_value or number == first_line:
                        found.append((not names_value, number, separator, record))
    return min(found, key=lambda each: each[:2])[2:] if found else None


def _first_separator(top: list[str], path: Path, columns: Columns) -> str:
    """What follows the id. A caption or a list of concepts may hold any number of the others."""
    votes = Counter(match[0] for line in top if (match := re.search(f"[{_SEPARATORS}]", line)))
    if not votes:
        raise InputError(
            f"{path}, line 1: no comma, tab, pipe or semicolon follows the id. Expected two columns, {columns.header}."
        )
    return votes.most_common(1)[0][0]


def _is_plain_id(cell: str) -> bool:
    return len(cell.split()) == 1 and any(map(str.isdigit, cell))


def _without_title(records: list[Record], path: Path) -> list[Record]:
    first = next((index for index, record in enumerate(records[:_TOP_LINES]) if _is_plain_id(record.cells[0])), 0)
    if not first or not all(_is_plain_id(record.cells[0]) for record in records[first:]):
        return records
    warn(f"{at_lines(path, [record.line for record in records[:first]])}: no id, so taken for a title and skipped.")
    return records[first:]


def _refuse_ids_at_the_end(top: list[str], path: Path, columns: Columns) -> None:
    rows = [re.split(f"[{_SEPARATORS}]", line) for line in top if line.strip()]
    last = {row[-1] for row in rows if _is_plain_id(row[-1]) and re.search("[A-Za-z]{2}", row[-1])}
    first_are_values = sum(_is_plain_id(row[0]) and not _CUI_LIST.fullmatch(row[0]) for row in rows) < len(rows) / 2
    if first_are_values and len(last) == len(rows) > 2 and len(set(map(id_shape, last))) == 1:
        raise InputError(
            f"{path}, line 1: the ids seem to be in the last column. Move them to the first, "
            f"or add a first line that names the columns in their order, with the names of {columns.header}."
        )


def _refuse_rows_above(header: _Header, above: list[str], records: list[Record], path: Path) -> None:
    shapes = {id_shape(cell) for record in records[:20] for cell in record.cells[header.key : header.key + 1]}
    for record in split_records("\n".join(above), header.separator):
        if len(record.cells) > max(header.key, header.value) and id_shape(record.cells[header.key]) in shapes - {""}:
            raise InputError(
                f"{path}, line {record.line}: a row stands above the header on line {header.record.line}. "
                "Move the header to the top."
            )


def _two_columns(
    records: list[Record], separator: str, path: Path, columns: Columns, header: _Header | None
) -> list[Row]:
    """The value is the rest of the line, so an unquoted separator cuts nothing."""
    records = _without_padding(records)
    full = [record for record in records if len(record.cells) > 1]
    _refuse_unnamed_columns(full, header, path, columns)
    # In a typed file, the space after each separator belongs to the separator.
    typed = [header.record] if header else [record for record in full if record.cells[1] and 1 not in record.quoted]
    spaced = all(record.cells[1].startswith(" ") for record in typed)
    shapes = {id_shape(record.cells[0]) for record in full[:100]}
    bare = separator in "\t|" and any(record.cells[1] and 1 not in record.quoted for record in full)
    rows, problems, joined = [], [], []
    for record in records:
        line, cells, quoted, fault = record
        if len(cells) == 1 and id_shape(cells[0]) not in shapes:
            fault = fault or (
                f"{excerpt(cells[0])} is not an id, {separator!r} and a value. "
                "Correct or remove the line; if it continues the text above, put that text in quotes."
            )
        elif len(cells) > 2 and not _holds_cuis(record):
            if not quoted - {0}:
                joined.append(line)
            elif any(cell.strip() for cell in cells[2:]):
                fault = fault or "more than two cells. Put the whole text in one pair of quotes, or name each column."
            else:
                cells = cells[:2]
        if fault:
            problems.append(f"{path}, line {line}: {fault}")
        value = separator.join(cells[1:])
        if bare and 1 in quoted and value and not re.search(_NEEDS_QUOTES[separator], value):
            value = f'"{value}"'
        rows.append(Row(line, cells[0], value.removeprefix(" ") if spaced and 1 not in quoted else value))
    refuse(problems)
    if joined:
        warn(
            f"{at_lines(path, joined)}: {separator!r} outside quotes. The whole rest of the line was read as the text."
        )
    return rows


def _refuse_unnamed_columns(records: list[Record], header: _Header | None, path: Path, columns: Columns) -> None:
    """Equally many separators in every row are more likely columns than text."""
    widths = {len(record.cells) for record in records}
    if len(widths) != 1 or widths == {2} or all(map(_holds_cuis, records)):
        return
    if header is None:
        remedy = f"Add a first line that names each column, or just {columns.header} if the separators are text."
    elif are_numbers([record.cells[-1] for record in records]):
        remedy = "Name each column in the header, or put each text in quotes."
    else:
        return
    raise InputError(f"{path}, line {records[0].line}: every row has {min(widths)} cells, not two. {remedy}")


def _holds_cuis(record: Record) -> bool:
    rest = ";".join(record.cells[1:])
    return bool(rest.strip("; ") and _CUI_LIST.fullmatch(rest))


def _without_padding(records: list[Record]) -> list[Record]:
    """Drop the empty columns that a spreadsheet adds to every row."""
    padding = None
    for record in records:
        last = max(index for index, cell in enumerate(record.cells) if cell.strip())
        empty = len(record.cells) - max(last + 1, 2)
        if empty <= 0:
            return records
        padding = min(empty, padding or empty)
    return [record._replace(cells=record.cells[: -(padding or 0)]) for record in records]


def _named_columns(records: list[Record], header: _Header, path: Path) -> list[Row]:
    names = header.record.cells
    width = max(index for index, name in enumerate(names) if name.strip()) + 1
    spaced = all(name.startswith(" ") for name in names[1:width]) and header.value > 0
    rows, problems = [], []
    for line, cells, quoted, fault in records:
        if any(cell.strip() for cell in cells[width:]):
            # Opened with semicolons as separators, a list of concepts spreads over the columns to its right.
            spread = ";".join(cells[header.value :])
            if header.value == width - 1 and _CUI_LIST.fullmatch(spread):
                cells = [*cells[: header.value], spread]
            else:
                fault = (
                    fault or f"more cells than the header names. Put text that holds {header.separator!r} in quotes."
                )
        elif len(cells) <= max(header.key, header.value):
            fault = fault or f"only {len(cells)} of the header's {width} cells. Complete or remove the line."
        if fault:
            problems.append(f"{path}, line {line}: {fault}")
        else:
            value = cells[header.value]
            value = value.removeprefix(" ") if spaced and header.value not in quoted else value
            rows.append(Row(line, cells[header.key], value))
    refuse(problems)
    return rows
