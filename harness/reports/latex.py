"""Sheets as booktabs tables that need no other package."""

import unicodedata
from collections.abc import Iterator, Sequence

from .sheet import Column, Sheet
from .text import one_line, without_folders, wrap_name

# What fits the text block of the standard article class in \footnotesize.
_CHARACTERS_A_LINE = 75
_LINES_A_TABLE = 40
_EM_A_CHARACTER = 0.53
_SPELLINGS = {
    **{character: "\\" + character for character in "#$%&_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "`": r"\textasciigrave{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r'\texttt{"}',
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "(": r"(\allowbreak{}",
    "α": r"$\alpha$",
    "β": r"$\beta$",
    "≈": r"$\approx$",
    "≤": r"$\leq$",
    "≥": r"$\geq$",
    "×": r"$\times$",
    "·": r"$\cdot$",
    "–": r"\textendash{}",
    "…": r"\ldots{}",
    "ß": r"\ss{}",
    "ø": r"\o{}",
}
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))


def to_latex(sheets: Sequence[Sheet]) -> str:
    lines = [r"% Needs \usepackage{booktabs}."]
    for sheet in sheets:
        parts = [(panel, rows) for panel in sheet.panels(_CHARACTERS_A_LINE) for rows in _pages(sheet, panel)]
        for index, (panel, rows) in enumerate(parts):
            caption = _escape(sheet.title) + " (continued)" * (index > 0)
            lines += [r"\begin{table}[!htbp]", rf"\caption{{{caption}}}", r"\smallskip\footnotesize\centering"]
            lines += _tabular(sheet, panel, rows)
            if index == 0 and sheet.notes:
                lines += [r"\par\smallskip\raggedright", *(_escape(note) + r"\par" for note in sheet.notes)]
            lines += [r"\end{table}", ""]
    return "\n".join(lines)


def _pages(sheet: Sheet, panel: list[Column]) -> Iterator[list[int]]:
    """The rows of each table, since a float cannot break across pages."""
    width = sheet.name_width(panel, _CHARACTERS_A_LINE)
    rows: list[int] = []
    used = 0
    for row, name in enumerate(sheet.keys[-1].cells):
        height = len(wrap_name(name, width))
        if rows and used + height > _LINES_A_TABLE:
            yield rows
            rows, used = [], 0
        rows.append(row)
        used += height
    yield rows


def _tabular(sheet: Sheet, panel: list[Column], rows: list[int]) -> list[str]:
    columns, name = sheet.keys + panel, sheet.keys[-1]
    name_format = f"p{{{sheet.name_width(panel, _CHARACTERS_A_LINE) * _EM_A_CHARACTER:.1f}em}}"
    formats = "".join(name_format if column is name else "l" if column.left else "r" for column in columns)
    lines = [r"\setlength{\tabcolsep}{4pt}", rf"\begin{{tabular}}{{@{{}}{formats}@{{}}}}", r"\toprule"]
    lines += [" & ".join(_escape(column.name) for column in columns) + r" \\", r"\midrule"]
    for row in rows:
        if row == sheet.rule:
            lines.append(r"\midrule")
        cells = []
        for column in columns:
            text = _escape(column.cells[row])
            cells.append(rf"\textbf{{{text}}}" if row in column.bold else r"\raggedright " * (column is name) + text)
        lines.append(" & ".join(cells) + r" \\")
    return [*lines, r"\bottomrule", r"\end{tabular}"]


def _escape(text: str) -> str:
    characters = unicodedata.normalize("NFC", one_line(without_folders(text)))
    return "".join(map(_spell, characters)).replace("--", "-{}-")


def _spell(character: str) -> str:
    if character in _SPELLINGS or character.isascii():
        return _SPELLINGS.get(character, character)
    letter, *accents = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and letter.isalpha() and len(accents) == 1 and accents[0] in _ACCENTS:
        return rf"\{_ACCENTS[accents[0]]}{{{letter}}}"
    # pdfLaTeX stops at a character that its fonts lack.
    return f"{{[}}U+{ord(character):04X}{{]}}"
