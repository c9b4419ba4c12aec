"""Delimited text as records of cells.

The csv module will not do: run files mix quoted and unquoted captions, and it drops the quotes of `"Halo" sign` and
lets an unclosed quote swallow the rows below.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

_QUOTED = re.compile(r' *"([^"]*(?:""[^"]*)*)" *')
_SECOND = frozenset([1])
_LONGEST_LINE = 1_000_000


class Record(NamedTuple):
    line: int
    cells: list[str]
    quoted: frozenset[int] = frozenset()
    """The cells that were in quotes."""
    fault: str | None = None


def id_shape(text: str) -> str:
    """Equal for ids that differ only in their digits."""
    return re.sub(r"\d+", "0", text.strip(' "'))


def split_records(text: str, separator: str, first_line: int = 1) -> Iterator[Record]:
    """Every record that holds more than separators and spaces."""
    blank = re.compile(rf"(?:[\s{re.escape(separator)}]*\n)?")
    # Nearly every row is an id and one value, which this takes in a single step.
    cell = rf'[^"\n{re.escape(separator)}]'
    usual = re.compile(rf'(\w{cell}{{0,999}}){re.escape(separator)}(?:({cell}{{0,99999}})|"([^"\n]{{0,99999}})")\n')
    text = text if text.endswith("\n") else text + "\n"
    start, line = 0, first_line
    while True:
        while row := usual.match(text, start):
            key, bare, quoted = row.groups()
            yield Record(line, [key, bare]) if quoted is None else Record(line, [key, quoted], _SECOND)
            line, start = line + 1, row.end()
        gap = blank.match(text, start)
        assert gap
        line, start = line + gap[0].count("\n"), gap.end()
        if start == len(text):
            return
        end = text.index("\n", start)
        if end - start > _LONGEST_LINE:
            fault = "the line has over a million characters, and a caption may have 20,000. Write one row a line."
            record = Record(line, [text[start : start + 100]], fault=fault)
        elif text.find('"', start, end) < 0:
            record = Record(line, text[start:end].split(separator))
        else:
            record, end = _with_quotes(text, start, end, separator, line)
        if any(cell.strip() for cell in record.cells):
            yield record
        line, start = line + text.count("\n", start, end) + 1, end + 1


def _with_quotes(text: str, start: int, end: int, separator: str, line: int) -> tuple[Record, int]:
    cells: list[str] = []
    quoted, opening = set(), None
    while start <= end:
        match = _QUOTED.match(text, start)
        if match and text[match.end()] in (separator, "\n") and not _swallows_a_row(match[1], cells, separator):
            quoted.add(len(cells))
            cells.append(match[1].replace('""', '"'))
            stop = match.end()
            if stop > end:
                end = text.index("\n", stop)
        else:
            stop = text.find(separator, start, end)
            stop = end if stop < 0 else stop
            # Files with tabs or pipes are customarily unquoted, so there a lone quote is text.
            if text[start] == '"' and separator in ",;" and opening is None:
                opening = start
            cells.append(text[start:stop])
        start = stop + 1
    unclosed = opening is not None and text.count('"', opening, end) % 2
    fault = 'a quote is not closed. Close it, and write a quote inside the text as "".' if unclosed else None
    return Record(line, cells, frozenset(quoted), fault), end


def _swallows_a_row(inside: str, before: list[str], separator: str) -> bool:
    if "\n" not in inside or not before:
        return False
    shape = id_shape(before[0][:200])
    below = (line.partition(separator) for line in inside.split("\n")[1:])
    return any(found and id_shape(start) == shape for start, found, _ in below)
