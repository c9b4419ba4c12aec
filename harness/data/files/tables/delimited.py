"""Text with commas, tabs, pipes or semicolons as a table, with or without a header."""

import re
from collections import Counter
from pathlib import Path

from ....console import warn
from ....errors import InputError
from ..problems import at_lines, excerpt, refuse
from ..values import are_numbers, is_plain_id
from .columns import Columns
from .headers import CUI_LIST, SEPARATORS, find_header, holds_cuis, without_title
from .records import Record, id_shape, split_records
from .rows import Missing
from .table import KEY, VALUE, Table, named_columns

# Where other rows have no quotes, a program adds them only around these. Any others belong to the caption.
_NEEDS_QUOTES = {"|": '["|\n]', "\t": '["\t\n,;]'}
_LINE = re.compile(r'"((?:[^"]++|"")*+)"\n|(.*)\n')
_QUOTED_CELL = re.compile(rf'(?<=[{SEPARATORS}])"(?:[^"]++|"")*+"(?=[{SEPARATORS}\n]|$)')
_TOP_LINES = 200


def read_delimited(text: str, path: Path, columns: Columns) -> Table:
    """The separator and the header are found from the first lines."""
    lines = text.split("\n")
    if re.fullmatch(r'"?sep=.{1,3}', lines[0]):
        lines[0] = ""
    top = _top_of(lines)
    found = find_header(top, columns)
    if found is None and columns.needs_header:
        separator = _first_separator(top, path, columns)
        if not (first := split_records(top, separator)[:1]):
            return Table(path, [], {})
        found = separator, first[0]
    if found is None:
        return _without_header(lines, top, path, columns)
    separator, header = found
    # A repeated header is what joining two files leaves.
    records = [record for record in split_records(lines, separator, header.line) if record.cells != header.cells]
    if (key := columns.key_among(header.cells)) is not None:
        _refuse_rows_above(header, key, split_records(top[: header.line - 1], separator), records, path)
    if key == 0 and len(header.cells) == 2:
        cells = _two_columns(records, separator, path, columns, header)
    else:
        cells = _all_columns(records, separator, path, header)
    return Table(path, [record.line for record in records], named_columns(header.cells, cells), header.line)


def _top_of(lines: list[str]) -> list[str]:
    """The first lines, in which the header is looked for. Those that only continue a quoted text are blank."""

    def on_one_line(cell: re.Match[str]) -> str:
        return '""' + "\n" * cell[0].count("\n") if "\n" in cell[0] else cell[0]

    top = "\n".join(line[:200_000] for line in lines[:_TOP_LINES])
    first, *others = _QUOTED_CELL.sub(on_one_line, top).split("\n")
    # A header with a column for each label is long.
    return [first, *(line[:5000] for line in others)]


def _without_header(lines: list[str], top: list[str], path: Path, columns: Columns) -> Table:
    if columns.by_line and not _starts_with_ids(top):
        return _one_column("\n".join(lines), path, columns)
    separator = _first_separator(top, path, columns)
    _refuse_ids_at_the_end(top, path, columns)
    records = without_title(split_records(lines, separator, has_header=False), path, columns)
    keys, values = _two_columns(records, separator, path, columns, None)
    return Table(path, [record.line for record in records], {KEY: keys, VALUE: values}, header_line=None)


def _starts_with_ids(top: list[str]) -> bool:
    rows = [re.split(f"[{SEPARATORS}]", line, maxsplit=1) for line in top if line.strip()]
    are_ids = [len(row) == 2 and is_plain_id(row[0]) and not CUI_LIST.fullmatch(row[0].strip("\"['")) for row in rows]
    return 2 * sum(are_ids) > len(rows)


def _one_column(text: str, path: Path, columns: Columns) -> Table:
    """A value a line, in quotes or not. An empty line is an empty value, or the rows below would move up."""
    texts, lines, line = [], [], 1
    for match in _LINE.finditer(text.removesuffix("\n") + "\n"):
        texts.append(match[2] if match[1] is None else match[1].replace('""', '"'))
        lines.append(line)
        line += match[0].count("\n")
    first, rest = texts[0].strip(), list(filter(None, texts[1:]))
    # pandas calls a column without a name 0.
    if columns.names_value(first) or (first == "0" and not are_numbers(rest)):
        return Table(path, lines[1:], {first: list(texts[1:])})
    is_word = re.fullmatch(r"\w+", first) and not CUI_LIST.fullmatch(first)
    if is_word and len(rest) > 2 and all(" " in each for each in rest):
        raise InputError(
            f"{path}, line 1: {excerpt(first)} could be a header or a caption. "
            "Put the line Caption in its place or above it."
        )
    return Table(path, lines, {VALUE: list(texts)}, header_line=None)


def _first_separator(top: list[str], path: Path, columns: Columns) -> str:
    """What follows the id. A caption or a list of concepts may hold any number of the others."""
    votes = Counter(match[0] for line in top if (match := re.search(f"[{SEPARATORS}]", line)))
    if not votes:
        remedy = " Lines that have no ids are paired by position with --by-line." if columns.has_flags else ""
        raise InputError(
            f"{path}, line 1: no comma, tab, pipe or semicolon follows the id. "
            f"Expected two columns, {columns.header}.{remedy}"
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


def _refuse_rows_above(header: Record, key: int, above: list[Record], records: list[Record], path: Path) -> None:
    shapes = {id_shape(cell) for record in records[:20] for cell in record.cells[key : key + 1]}
    for record in above:
        if len(record.cells) > max(key, 1) and id_shape(record.cells[key]) in shapes - {""}:
            raise InputError(
                f"{path}, line {record.line}: a row stands above the header on line {header.line}. "
                "Move the header to the top."
            )


def _two_columns(
    records: list[Record], separator: str, path: Path, columns: Columns, header: Record | None
) -> list[list[object]]:
    """The ids and the values. A value is the rest of the line, so an unquoted separator cuts nothing."""
    records = _without_padding(records)
    full = [record for record in records if len(record.cells) > 1]
    _refuse_unnamed_columns(full, header, path, columns)
    unquoted = [record for record in full if record.cells[1] and not record.is_quoted]
    # In a typed file, the space after each separator belongs to the separator.
    is_typed = all(record.cells[1].startswith(" ") for record in ([header] if header else unquoted))
    quotes_are_text = separator in _NEEDS_QUOTES and bool(unquoted)
    shapes = {id_shape(record.cells[0]) for record in full[:100]}
    values: list[object] = []
    problems, joined = [], []
    for record in records:
        line, cells, is_quoted, fault = record
        if len(cells) == 1 and id_shape(cells[0]) not in shapes:
            fault = fault or (
                f"{excerpt(cells[0])} is not an id, {separator!r} and a value. "
                "Correct or remove the line; if it continues the text above, put that text in quotes."
            )
        elif len(cells) > 2 and not holds_cuis(record):
            if not is_quoted:
                joined.append(line)
            elif any(cell.strip() for cell in cells[2:]):
                fault = fault or "more than two cells. Put the whole text in one pair of quotes, or name each column."
            else:
                cells = cells[:2]
        if fault:
            problems.append(f"{path}, line {line}: {fault}")
        value = separator.join(cells[1:])
        if quotes_are_text and is_quoted and value and not re.search(_NEEDS_QUOTES[separator], value):
            value = f'"{value}"'
        values.append(value.removeprefix(" ") if is_typed and not is_quoted else value)
    refuse(problems)
    if joined:
        warn(
            f"{at_lines(path, joined)}: {separator!r} outside quotes. The whole rest of the line was read as the text."
        )
    return [[record.cells[0] for record in records], values]


def _refuse_unnamed_columns(records: list[Record], header: Record | None, path: Path, columns: Columns) -> None:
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


def _all_columns(records: list[Record], separator: str, path: Path, header: Record) -> list[list[object]]:
    """A column for each cell of the header."""
    width = max(index for index, name in enumerate(header.cells) if name.strip()) + 1
    is_typed = width > 1 and all(name.startswith(" ") for name in header.cells[1:width])
    columns: list[list[object]] = [[] for _ in header.cells]
    problems = []
    for line, cells, _, fault in records:
        if any(cell.strip() for cell in cells[width:]):
            # Opened with semicolons as separators, a list of concepts spreads over the columns to its right.
            spread = ";".join(cells[width - 1 :])
            if CUI_LIST.fullmatch(spread):
                cells = [*cells[: width - 1], spread]
            else:
                fault = fault or f"more cells than the header names. Put text that holds {separator!r} in quotes."
        if fault:
            problems.append(f"{path}, line {line}: {fault}")
        for column, cell in zip(columns, cells, strict=False):
            column.append(cell.removeprefix(" ") if is_typed else cell)
        for column in columns[len(cells) :]:
            reason = f"only {len(cells)} of the header's {width} cells. Complete or remove the line."
            column.append(Missing(reason, is_fault=True))
    refuse(problems)
    return columns
