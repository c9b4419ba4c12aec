"""Delimited text as records of cells.

The csv module reads them. Our part is the lines that it refuses, since many run files are written without quoting.
"""

import csv
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ....limits import MAX_FILE_BYTES

csv.field_size_limit(max(csv.field_size_limit(), MAX_FILE_BYTES))


class Record(NamedTuple):
    """A row of the file, which may run over several lines."""

    line: int
    cells: list[str]
    is_quoted: bool = False
    """Whether a cell after the first was in quotes."""
    fault: str | None = None


def id_shape(text: str) -> str:
    """Equal for ids that differ only in their digits."""
    return re.sub(r"\d+", "0", text.strip(' "'))


def split_records(lines: Sequence[str], separator: str, start: int = 0, has_header: bool = True) -> list[Record]:
    """The records from `lines[start]` on, but for those that hold only separators and spaces."""
    records = []
    unclosed_until = 0
    while start < len(lines):
        if '"' not in lines[start]:
            record, end = Record(start + 1, lines[start].split(separator)), start + 1
        else:
            # Lines that an unclosed quote ran over are each read alone, or the time would be quadratic.
            cells, end = _read_by_csv(lines, separator, start, start + 1 if start < unclosed_until else len(lines))
            if cells is None or (not has_header and _are_unquoted_rows(lines[start:end], separator)):
                unclosed_until = max(unclosed_until, end - 1)
                record, end = _without_quoting(lines[start], separator, start + 1), start + 1
            else:
                is_quoted = not lines[end - 1].endswith(separator.join(["", *cells[1:]]))
                record = Record(start + 1, cells, is_quoted)
        if any(cell.strip() for cell in record.cells):
            records.append(record)
        start = end
    return records


def _read_by_csv(lines: Sequence[str], separator: str, start: int, stop: int) -> tuple[list[str] | None, int]:
    """The cells of the record at `start`, or None if it is not valid CSV; and the line after the last one read."""

    def first_record(texts: Iterable[str], is_typed: bool) -> tuple[list[str] | None, int]:
        ended = (text + "\n" for text in texts)
        reader = csv.reader(ended, delimiter=separator, skipinitialspace=is_typed, strict=True)
        try:
            return next(reader), start + reader.line_num
        except csv.Error:
            return None, start + reader.line_num

    cells, end = first_record((lines[index] for index in range(start, stop)), is_typed=False)
    if cells is not None and not _has_space_before_a_quote(cells, lines[start:end]):
        return cells, end
    # People who type a file put spaces around its quotes.
    after_a_quote = re.compile(rf'" +(?=[{separator}]|$)')
    return first_record((after_a_quote.sub('"', lines[index]) for index in range(start, stop)), is_typed=True)


def _has_space_before_a_quote(cells: list[str], lines: Sequence[str]) -> bool:
    opening = [cell for cell in cells if cell.startswith(" ") and cell.lstrip(" ").startswith('"')]
    return any(cell.replace('"', '""') not in "\n".join(lines) for cell in opening)


def _are_unquoted_rows(lines: Sequence[str], separator: str) -> bool:
    """The organizers' files with pipes or tabs have no header and no quoting, so two captions' quotes may pair up."""
    if separator not in "|\t" or len(lines) == 1:
        return False
    shapes = {id_shape(line.partition(separator)[0]) if separator in line else "" for line in lines}
    return len(shapes) == 1 and any(map(str.isalpha, shapes.pop()))


def _without_quoting(line: str, separator: str, number: int) -> Record:
    """A line such as `img_1,"Halo" sign`, whose quotes are text."""
    opening = re.search(f'(?:^|{separator})"', line) if separator in ",;" else None
    if opening and line.count('"', opening.start()) % 2:
        fault = 'a quote is not closed. Close it, and write a quote inside the text as "".'
        return Record(number, line.split(separator), fault=fault)
    return Record(number, line.split(separator))
