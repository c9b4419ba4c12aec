"""Sheets and paragraphs in the terminal. Nothing is passed as a string, which rich could read as markup."""

from collections.abc import Iterator, Sequence
from typing import IO

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.segment import Segment, Segments
from rich.style import Style
from rich.text import Text

from ..sheet import GAP, Column, Sheet
from ..text import one_line, wrap, wrap_name

_BOLD, _DIM = Style(bold=True), Style(dim=True)


def open_console(file: IO[str] | None = None, width: int | None = None) -> Console:
    # In a notebook, rich would otherwise display each piece itself and write nothing to the file.
    return Console(file=file, width=width, markup=False, emoji=False, highlight=False, force_jupyter=False)


def print_sheets(console: Console, sheets: Sequence[Sheet]) -> None:
    for index, sheet in enumerate(sheets):
        if index:
            console.print()
        print_title(console, sheet.title)
        for panel in sheet.panels(console.width):
            console.print()
            console.print(Segments(_table(sheet, panel, console.width)), soft_wrap=True)
        if sheet.notes:
            console.print()
            print_fields(console, [("·", str(note)) for note in sheet.notes], gap=1)


def print_title(console: Console, text: str) -> None:
    console.print(Text("\n".join(wrap_name(one_line(text), console.width)), "bold"), soft_wrap=True)


def print_heading(console: Console, text: str) -> None:
    console.print()
    print_title(console, text)


def print_fields(console: Console, fields: Sequence[tuple[str, str]], gap: int = GAP) -> None:
    """Names on the left, and their texts wrapped beside them. A very long name has a line to itself."""
    names = [one_line(name) for name, _ in fields]
    margin = max((width for width in map(cell_len, names) if width <= console.width // 3), default=0) + gap
    block = Text()
    for name, (_, text) in zip(names, fields, strict=True):
        start = set_cell_size(name, margin) if cell_len(name) < margin else f"{name}\n{' ' * margin}"
        block.append(start, "dim")
        block.append(f"\n{' ' * margin}".join(wrap(one_line(text), console.width - margin)) + "\n")
    console.print(block, end="", soft_wrap=True)


def _table(sheet: Sheet, panel: list[Column], width: int) -> Iterator[Segment]:
    """Not rich's table, which would measure every cell again, take most of a large board's time, and cut long words."""
    columns, name = sheet.keys + panel, sheet.keys[-1]
    widths = [sheet.name_width(panel, width) if column is name else column.width for column in columns]
    at, rule = len(sheet.keys) - 1, sum(widths) + GAP * (len(widths) - 1)

    def lines(cells: Sequence[str], bold: Sequence[bool]) -> Iterator[Segment]:
        texts = list(map(one_line, cells))
        texts[at], *wrapped = wrap_name(texts[at], widths[at])
        owed = 0
        for column, room, text, is_bold in zip(columns, widths, texts, bold, strict=True):
            spare = room - cell_len(text)
            owed += 0 if column.left else spare
            if text:
                yield from (Segment(" " * owed), Segment(text, _BOLD if is_bold else None))
                owed = 0
            owed += GAP + (max(spare, 0) if column.left else 0)
        indent = " " * (sum(widths[:at]) + GAP * at)
        yield Segment("".join(f"\n{indent}{rest}" for rest in wrapped) + "\n")

    yield from lines([column.name for column in columns], [True] * len(columns))
    yield from (Segment("─" * rule, _DIM), Segment.line())
    for row in range(len(name.cells)):
        if row == sheet.rule:
            yield from (Segment("┄" * rule, _DIM), Segment.line())
        yield from lines([column.cells[row] for column in columns], [row in column.bold for column in columns])
