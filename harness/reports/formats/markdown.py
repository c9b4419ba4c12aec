"""Sheets as Markdown tables."""

import html
import re
from collections.abc import Sequence

from ..sheet import Column, Sheet
from ..text import one_line, without_folders

# An underscore inside a word is never emphasis, and names are full of them.
_MARKUP = re.compile(r"[\\`*\[\]|#$~]|(?<![^\W_])_|_(?![^\W_])")


def to_markdown(sheets: Sequence[Sheet]) -> str:
    return "\n".join(map(_section, sheets))


def _section(sheet: Sheet) -> str:
    columns = sheet.keys + sheet.columns
    rows = [[escape(column.name) for column in columns], [":--" if column.left else "--:" for column in columns]]
    for row in range(len(columns[0].cells)):
        if row == sheet.rule:
            rows.append(["*Set apart*" if column is sheet.keys[-1] else "" for column in columns])
        rows.append([_cell(column, row) for column in columns])
    lines = [f"## {escape(sheet.title)}", "", *(f"| {' | '.join(cells)} |" for cells in rows)]
    if sheet.notes:
        lines += ["", *(f"- {escape(str(note))}" for note in sheet.notes)]
    return "\n".join(lines) + "\n"


def _cell(column: Column, row: int) -> str:
    text = escape(column.cells[row])
    return f"**{text}**" if row in column.bold else text


def escape(text: str) -> str:
    return html.escape(_MARKUP.sub(r"\\\g<0>", one_line(without_folders(text))), quote=False)
