"""Sheets and paragraphs in the terminal. Everything is passed as `Text`, which rich never reads as markup."""

from collections.abc import Sequence
from typing import IO

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from .sheet import GAP, Column, Sheet
from .text import one_line, wrap_name

_RULES = box.Box("    \n    \n ── \n    \n ┄┄ \n ── \n    \n    \n")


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


def print_heading(console: Console, text: str) -> None:
    console.print()
    console.print(Text(one_line(text), "bold"))


def print_fields(console: Console, fields: Sequence[tuple[str, str]], gap: int = GAP) -> None:
    """Names on the left, and their texts wrapped beside them."""
    grid = Table.grid(padding=(0, gap))
    grid.add_column(style="dim", overflow="fold", max_width=console.width // 3)
    grid.add_column(overflow="fold")
    for name, text in fields:
        grid.add_row(Text(one_line(name)), Text(one_line(text)))
    console.print(grid)


def _panels(sheet: Sheet, width: int) -> list[list[Column]]:
    """Names on two lines read better than a second table."""
    room = sheet.name_width(sheet.columns, width)
    names = (wrap_name(one_line(name), room) for name in [sheet.keys[-1].name, *sheet.keys[-1].cells])
    fits = all(len(lines) <= 2 and max(map(cell_len, lines)) <= room for lines in names)
    return [sheet.columns] if fits else sheet.panels(width)


def _table(sheet: Sheet, panel: list[Column], width: int) -> Table:
    columns, name = sheet.keys + panel, sheet.keys[-1]
    name_width = sheet.name_width(panel, width)
    table = Table(box=_RULES, show_edge=False, padding=(0, 1, 0, 0), pad_edge=False, border_style="dim")
    for column in columns:
        table.add_column(
            Text(one_line(column.name)),
            justify="left" if column.left else "right",
            width=name_width if column is name else column.width,
            overflow="fold",
        )
    for row in range(len(name.cells)):
        cells = [Text(one_line(column.cells[row]), "bold" if row in column.bold else "") for column in columns]
        cells[len(sheet.keys) - 1] = Text("\n".join(wrap_name(one_line(name.cells[row]), name_width)))
        table.add_row(*cells, end_section=row + 1 == sheet.rule)
    return table
