"""Sheets as booktabs tables that need no other package."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ...boards.model import LEVEL, Board, Note, Row
from ...boards.uncertainty import Uncertainty
from ...console import warn
from ...data.files.problems import some
from ..board_sheet import Layout, Places, board_sheet, contenders, usual_columns
from ..names import usual_name
from ..sheet import Column, Sheet
from ..text import one_line, without_folders, wrap_name

# What fits the text block of the standard article class in \footnotesize.
_CHARACTERS_A_LINE = 75
_LINES_A_FLOAT = 42
_LINES_A_HEADING = 3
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
    "α": r"$\alpha$",
    "β": r"$\beta$",
    "≈": r"$^\approx$",
    "≤": r"$\leq$",
    "≥": r"$\geq$",
    "±": r"$\pm$",
    "†": r"$^\dagger$",
    "‡": r"$^\ddagger$",
    "↓": r"$\downarrow$",
    "−": "$-$",
    "×": r"$\times$",
    "·": r"$\cdot$",
    "–": r"\textendash{}",
    "…": r"\ldots{}",
    "ß": r"\ss{}",
    "ø": r"\o{}",
}
_ACCENTS = dict(zip("\u0300\u0301\u0302\u0303\u0308\u030a\u030c\u0327", "`'^~\"rvc", strict=True))


def paper_sheet(board: Board, layout: Layout, uncertainty: Uncertainty, rows: Sequence[Row] | None = None) -> Sheet:
    """The board, or some `rows` of it, with each metric's column tested against that column's best.

    Unless the columns were chosen: the scores and p, and the interval too if it costs no further table.
    """
    if stale := [row.label for row in rows or board.rows if "stale" in row.marks]:
        warn(f"The table has stale runs: {some(stale, 3)}. Refresh them before you publish it.")
    left_out = {"distinct", "copied", "time", "run", *board.metrics} - {*board.measured}
    usual = [name for name in usual_columns(board) if name not in left_out]
    choices = [usual, [name for name in usual if name != "interval"]] if layout.columns is None else [layout.columns]
    tested = {name: uncertainty.rank(contenders(board, name), name) for name in choices[0] if name in board.measured}
    if board.metric in tested:
        # As the ranks have it, which also count the rows that rest on few images.
        tested[board.metric] = {row: row.place for row in tested[board.metric]}
    shown = replace(board, rows=list(rows or board.rows))
    sheets = (board_sheet(shown, each, layout.digits, for_readers=True, tested=tested) for each in choices)
    sheet = min(sheets, key=lambda each: len(_panels(each)))
    sheet.notes += _on_tested_columns(tested)
    if layout.columns is None:
        empty = {
            name: why for row in shown.rows for name, why in row.evaluation.unavailable.items() if name in left_out
        }
        sheet.notes += [Note("", f"{name} is left out. {why}") for name, why in empty.items()]
    return sheet


def _on_tested_columns(tested: Mapping[str, Places]) -> list[Note]:
    with_rivals = {name: places for name, places in tested.items() if len(places) > 1}
    untested = [
        usual_name(name) for name, places in with_rivals.items() if all(each.p is None for each in places.values())
    ]
    if len(untested) == len(with_rivals):
        return []
    fact = f"Bold is the best of its column, and a ranked score without a sign is worse (corrected p ≤ {LEVEL})."
    return [Note(f"{fact} There is no test of {some(untested)}." if untested else fact)]


def to_latex(sheets: Sequence[Sheet]) -> str:
    """A float a sheet, with its facts under it and its advice as comments."""
    lines = [r"% Needs \usepackage{booktabs}."]
    labels: Counter[str] = Counter()
    for sheet in sheets:
        label = "-".join(re.findall("[a-z0-9]+", without_folders(sheet.label or sheet.title).lower()))
        labels[label] += 1
        lines += [f"% {_comment(str(note))}" for note in sheet.notes if note.advice]
        for index, tables in enumerate(_floats(sheet)):
            lines += [r"\begin{table}[!htbp]", rf"\caption{{{escape(sheet.title)}{' (continued)' if index else ''}}}"]
            if index == 0:
                lines.append(rf"\label{{tab:{label if labels[label] == 1 else f'{label}-{labels[label]}'}}}")
            lines += [r"\smallskip\footnotesize\centering\setlength{\tabcolsep}{4pt}"]
            lines += ["\n\\par\\medskip\n".join("\n".join(_tabular(sheet, *table)) for table in tables)]
            if index == 0 and (facts := [escape(note.fact) + r"\par" for note in sheet.notes if note.fact]):
                lines += [r"\par\smallskip\raggedright", *facts]
            lines += [r"\end{table}", ""]
    return "\n".join(lines)


def _panels(sheet: Sheet) -> list[list[Column]]:
    """On paper, a name on two lines reads better than a second table."""
    panels = replace(sheet, unbroken=0, columns=list(map(_widened, sheet.columns))).panels(_CHARACTERS_A_LINE)
    columns = iter(sheet.columns)
    return [[next(columns) for _ in panel] for panel in panels]


def _widened(column: Column) -> Column:
    """For measuring: a capital of its heading is nearly half again as wide as a digit."""
    return replace(column, name=column.name + "0" * math.ceil(0.4 * sum(map(str.isupper, column.name))))


def _name_width(sheet: Sheet, panel: list[Column]) -> int:
    return sheet.name_width(list(map(_widened, panel)), _CHARACTERS_A_LINE)


def _floats(sheet: Sheet) -> list[list[tuple[list[Column], list[int]]]]:
    """The tables of each float, as their columns and rows. A float cannot break across pages."""
    floats: list[list[tuple[list[Column], list[int]]]] = [[]]
    used = 0
    for panel in _panels(sheet):
        width = _name_width(sheet, panel)
        heights = [len(wrap_name(name, width)) for name in sheet.keys[-1].cells]
        for row, height in enumerate(heights):
            # A further panel starts in this float only if it ends here too.
            if used and used + (height if row else sum(heights) + _LINES_A_HEADING) > _LINES_A_FLOAT:
                floats.append([])
                used = 0
            if not row or not used:
                floats[-1].append((panel, []))
                used += _LINES_A_HEADING
            floats[-1][-1][1].append(row)
            used += height
    return floats


def _tabular(sheet: Sheet, panel: list[Column], rows: list[int]) -> list[str]:
    columns, name = sheet.keys + panel, sheet.keys[-1]
    width = _name_width(sheet, panel)
    wraps = width < name.width
    name_format = f"p{{{width * _EM_A_CHARACTER:.1f}em}}" if wraps else "l"
    formats = "".join(name_format if column is name else "l" if column.left else "r" for column in columns)
    lines = [rf"\begin{{tabular}}{{@{{}}{formats}@{{}}}}", r"\toprule"]
    lines += [" & ".join(escape(column.name) for column in columns) + r" \\", r"\midrule"]
    for row in rows:
        if row == sheet.rule:
            lines.append(r"\midrule")
        cells = []
        for column in columns:
            text = escape(column.cells[row])
            if column is name and wraps:
                is_too_long = len(name.cells[row]) > width
                text = r"\raggedright " + (text.replace("(", r"(\allowbreak{}") if is_too_long else text)
            cells.append(rf"\textbf{{{text}}}" if row in column.bold else text)
        lines.append(" & ".join(cells) + r" \\")
    return [*lines, r"\bottomrule", r"\end{tabular}"]


def _comment(text: str) -> str:
    return one_line(without_folders(text)).encode("ascii", "ignore").decode().strip()


def escape(text: str) -> str:
    characters = unicodedata.normalize("NFC", one_line(without_folders(text)))
    return "".join(map(_spell, characters)).replace("--", "-{}-")


def as_paragraph(text: str) -> str:
    """A signature has no spaces, so a line may also break after its parts."""
    breakable = re.sub(r"(\\textbar\{\}|/)", r"\1\\allowbreak{}", escape(text))
    return rf"{{\sloppy {breakable}\par}}"


def _spell(character: str) -> str:
    if character in _SPELLINGS or character.isascii():
        return _SPELLINGS.get(character, character)
    letter, *accents = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and letter.isalpha() and len(accents) == 1 and accents[0] in _ACCENTS:
        return rf"\{_ACCENTS[accents[0]]}{{{letter}}}"
    # pdfLaTeX stops at a character that its fonts lack.
    return f"{{[}}U+{ord(character):04X}{{]}}"
