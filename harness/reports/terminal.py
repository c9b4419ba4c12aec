"""Sheets and paragraphs in the terminal. Everything is passed as `Text`, which rich never reads as markup."""

from collections.abc import Sequence
from typing import IO

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from .sheet import Column, Sheet
from .text import one_line

_GAP = 2
_NARROWEST_NAME = 28


def open_console(file: IO[str] | None = None, width: int | None = None) -> Console:
    return Console(file=file, width=width, markup=False, emoji=False, highlight=False)


def print_sheets(console: Console, sheets: Sequence[Sheet]) -> None:
    for index, sheet in enumerate(sheets):
        if index:
            console.print()
        console.print(Text(one_line(sheet.title), "bold"))
        for panel in _panels(sheet, console.width):
            console.print()
            console.print(_table(sheet, panel, console.width))
        if sheet.notes:
            console.print()
            print_fields(console, [("·", note) for note in sheet.notes], gap=1)


def print_fields(console: Console, fields: Sequence[tuple[str, str]], gap: int = _GAP) -> None:
    """Names on the left, and their texts wrapped beside them."""
    grid = Table.grid(padding=(0, gap))
    grid.add_column(style="dim", overflow="fold", max_width=console.width // 3)
    grid.add_column(overflow="fold")
    for name, text in fields:
        grid.add_row(Text(one_line(name)), Text(one_line(text)))
    console.print(grid)


def _width(column: Column) -> int:
    return max(cell_len(one_line(text)) for text in [column.name, *column.cells])


def _panels(sheet: Sheet, width: int) -> list[list[Column]]:
    """Columns that do not fit go to further tables under the same row names, so that no number is ever cut."""
    *fixed, name = sheet.keys
    room = width - sum(_width(key) + _GAP for key in fixed) - min(_width(name), _NARROWEST_NAME)
    panels: list[list[Column]] = [[]]
    for column in sheet.columns:
        if panels[-1] and sum(_width(each) + _GAP for each in [*panels[-1], column]) > room:
            panels.append([])
        panels[-1].append(column)
    return panels


def _table(sheet: Sheet, panel: list[Column], width: int) -> Table:
    columns, name = sheet.keys + panel, sheet.keys[-1]
    spare = width - sum(_width(column) + _GAP for column in columns if column is not name)
    table = Table(box=_RULES, show_edge=False, padding=(0, 1, 0, 0), pad_edge=False, border_style="dim")
    for column in columns:
        table.add_column(
            Text(one_line(column.name)),
            justify="left" if column.left else "right",
            width=max(min(_width(column), spare), 1) if column is name else _width(column),
            overflow="fold",
        )
    for row in range(len(name.cells)):
        cells = [Text(one_line(column.cells[row]), "bold" if row in column.bold else "") for column in columns]
        table.add_row(*cells, end_section=row + 1 == sheet.rule)
    return table


_RULES = box.Box("    \n    \n ── \n    \n ┄┄ \n ── \n    \n    \n")
