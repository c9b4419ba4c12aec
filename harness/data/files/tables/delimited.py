"""The id and the value of each row of a table, with or without a header."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ....console import warn
from ....errors import InputError
from ..problems import at_lines, excerpt, refuse
from ..values import are_numbers, is_plain_id
from .columns import Columns
from .headers import CUI_LIST, SEPARATORS, find_header, holds_cuis, without_title
from .records import Record, id_shape, split_records
from .rows import Choice, NamedRow, Row, Table

# Where other rows have no quotes, a program adds them only around these. Any others belong to the caption.
_NEEDS_QUOTES = {"|": '["|\n]', "\t": '["\t\n,;]'}
_LINE = re.compile(r'"((?:[^"]++|"")*+)"\n|(.*)\n')


class _Header(NamedTuple):
    separator: str
    record: Record
    choice: Choice


def read_delimited(text: str, path: Path, columns: Columns) -> Table:
    text, lines, top = _top_of(text)
    found = find_header(top, columns)
    if found is None and columns.by_line and not _starts_with_ids(top):
        return _one_column(text, path, columns)
    if found is None:
        separator = _first_separator(top, path, columns)
        _refuse_ids_at_the_end(top, path, columns)
        records = without_title(list(split_records(text, separator)), path, columns)
        return Table(_two_columns(records, separator, path, columns, None))
    separator, first = found
    line, names, records = first.line, first.cells, _below(first, lines, separator)
    choice = columns.choose(
        names, lambda at: ["".join(record.cells[at : at + 1]) for record in records], f"{path}, line {line}"
    )
    header = _Header(separator, first, choice)
    _refuse_rows_above(header, top[: line - 1], records, path)
    if choice == Choice(0, [1], choice.spare) and len(names) == 2:
        rows = _two_columns(records, separator, path, columns, header)
    else:
        rows = [choice.row(line, cells.__getitem__, cells.__getitem__) for line, cells in _cells(records, header, path)]
    return Table(rows, names, choice)


def named_records(text: str, path: Path, columns: Columns) -> list[NamedRow]:
    text, lines, top = _top_of(text)
    if (found := find_header(top, columns)) is None:
        separator = _first_separator(top, path, columns)
        if (first := next(split_records(text, separator), None)) is None:
            return []
        found = separator, first
    separator, first = found
    places = [(name.strip(), index) for index, name in enumerate(first.cells) if name.strip()]
    if len(dict(places)) < len(places):
        raise InputError(f"{path}, line {first.line}: two columns have one name. Keep one.")
    header = _Header(separator, first, Choice(None, [index for _, index in places]))
    return [
        NamedRow(line, {name: cells[index] for name, index in places})
        for line, cells in _cells(_below(first, lines, separator), header, path)
    ]


def _top_of(text: str) -> tuple[str, list[str], list[str]]:
    """The text without a spreadsheet's hint; that text, cut after each of its first lines; and those lines."""
    if hint := re.match(r'"?sep=.{1,3}\n', text):
        text = text[hint.end() - 1 :]
    lines = text.split("\n", 200)
    return text, lines, [line[:2000] for line in lines[:200]]


def _below(header: Record, lines: list[str], separator: str) -> list[Record]:
    body = split_records("\n".join(lines[header.line :]), separator, header.line + 1)
    # A repeated header is what joining two files leaves.
    return [record for record in body if record.cells != header.cells]


def _starts_with_ids(top: list[str]) -> bool:
    rows = [re.split(f"[{SEPARATORS}]", line, maxsplit=1) for line in top if line.strip()]
    are_ids = [len(row) == 2 and is_plain_id(row[0]) and not CUI_LIST.fullmatch(row[0].strip("\"['")) for row in rows]
    return 2 * sum(are_ids) > len(rows)


def _one_column(text: str, path: Path, columns: Columns) -> Table:
    """A value a line, in quotes or not. An empty line is an empty value, or the rows below would move up."""
    rows, line = [], 1
    for match in _LINE.finditer(text.removesuffix("\n") + "\n"):
        rows.append(Row(line, "", match[2] if match[1] is None else match[1].replace('""', '"')))
        line += match[0].count("\n")
    first, rest = rows[0].text.strip(), [row.text for row in rows[1:] if row.text]
    # pandas calls a column without a name 0.
    if columns.names_value(first) or (first == "0" and not are_numbers(rest)):
        return Table(rows[1:], [first], columns.choose([first], lambda _: rest, f"{path}, line 1"))
    columns.refuse_choices(f"{path}, line 1")
    is_word = re.fullmatch(r"\w+", first) and not CUI_LIST.fullmatch(first)
    if is_word and len(rest) > 2 and all(" " in each for each in rest):
        raise InputError(
            f"{path}, line 1: {excerpt(first)} could be a header or a caption. "
            "Put the line Caption in its place or above it."
        )
    return Table(rows, choice=Choice(None, [0]))


def _first_separator(top: list[str], path: Path, columns: Columns) -> str:
    """What follows the id. A caption or a list of concepts may hold any number of the others."""
    votes = Counter(match[0] for line in top if (match := re.search(f"[{SEPARATORS}]", line)))
    if not votes:
        raise InputError(
            f"{path}, line 1: no comma, tab, pipe or semicolon follows the id. Expected two columns, {columns.header}."
            + " Lines that have no ids are paired by position with --by-line." * columns.has_flags
        )
    return votes.most_common(1)[0][0]


def _refuse_ids_at_the_end(top: list[str], path: Path, columns: Columns) -> None:
    rows = [re.split(f"[{SEPARATORS}]", line) for line in top if line.strip()]
    last = {row[-1] for row in rows if is_plain_id(row[-1]) and re.search("[A-Za-z]{2}", row[-1])}
    first_are_values = sum(is_plain_id(row[0]) and not CUI_LIST.fullmatch(row[0]) for row in rows) < len(rows) / 2
    if first_are_values and len(last) == len(rows) > 2 and len(set(map(id_shape, last))) == 1:
        raise InputError(
            f"{path}, line 1: the ids seem to be in the last column. Move them to the first, "
            f"or add a first line that names the columns in their order, with the names of {columns.header}."
        )


def _refuse_rows_above(header: _Header, above: list[str], records: list[Record], path: Path) -> None:
    if (key := header.choice.key) is None:
        return
    shapes = {id_shape(cell) for record in records[:20] for cell in record.cells[key : key + 1]}
    for record in split_records("\n".join(above), header.separator):
        if len(record.cells) > header.choice.last and id_shape(record.cells[key]) in shapes - {""}:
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
        elif len(cells) > 2 and not holds_cuis(record):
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
    if len(widths) != 1 or widths == {2} or all(map(holds_cuis, records)):
        return
    if header is None:
        remedy = f"Add a first line that names each column, or just {columns.header} if the separators are text."
    elif are_numbers([record.cells[-1] for record in records]):
        remedy = "Name each column in the header, or put each text in quotes."
    else:
        return
    raise InputError(f"{path}, line {records[0].line}: every row has {min(widths)} cells, not two. {remedy}")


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


def _cells(records: list[Record], header: _Header, path: Path) -> Iterator[tuple[int, list[str]]]:
    """Each row's line, and a cell for each of the header's."""
    names, choice = header.record.cells, header.choice
    width = max(index for index, name in enumerate(names) if name.strip()) + 1
    spaced = all(name.startswith(" ") for name in names[1:width])
    needed, value, problems = choice.last + 1, choice.values[-1], []
    for line, cells, quoted, fault in records:
        if any(cell.strip() for cell in cells[width:]):
            # Opened with semicolons as separators, a list of concepts spreads over the columns to its right.
            spread = ";".join(cells[value:])
            if value == width - 1 and CUI_LIST.fullmatch(spread):
                cells = [*cells[:value], spread]
            else:
                fault = (
                    fault or f"more cells than the header names. Put text that holds {header.separator!r} in quotes."
                )
        elif len(cells) < needed:
            fault = fault or f"only {len(cells)} of the header's {width} cells. Complete or remove the line."
        if fault:
            problems.append(f"{path}, line {line}: {fault}")
            continue
        if spaced:
            cells = [cell.removeprefix(" ") if at and at not in quoted else cell for at, cell in enumerate(cells)]
        yield line, cells + [""] * (width - len(cells))
    refuse(problems)
