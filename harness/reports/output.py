"""Choosing a format, and writing the result."""

import io
import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console

from ..boards.model import Board
from ..boards.published import PublishedTable
from ..boards.summaries import summaries
from ..boards.uncertainty import Uncertainty
from ..console import say, warn
from ..data.files.problems import some
from ..disk.writing import write_output
from ..errors import InputError, suggest
from ..execution.settings import load_settings
from ..store.lookup import display_name
from ..store.outputs import check_output
from ..store.runs import Run
from ..store.sharing.disclosure import holds_training_captions
from ..store.workspace import Workspace
from .board_sheet import Layout, board_sheet, brief_sheet
from .formats.latex import paper_sheet, to_latex
from .formats.markdown import to_markdown
from .formats.spreadsheet import boards_csv, published_csv
from .formats.terminal import open_console, print_sheets
from .notes import not_above_constant
from .pages.selection import Selection
from .published import published_sheet
from .sheet import Sheet

_SUFFIXES = {"table": ".txt", "json": ".json", "csv": ".csv", "markdown": ".md", "latex": ".tex", "html": ".html"}


def choose_format(asked: str | None, out: Path | None, offered: Sequence[str] = tuple(_SUFFIXES)) -> str:
    """The format that was asked for, or else that of the suffix of `out`, or else a table."""
    if asked is None:
        asked = next((name for name, suffix in _SUFFIXES.items() if out and out.suffix.lower() == suffix), "table")
    if asked not in _SUFFIXES:
        raise InputError(f"There is no --format {asked}. {suggest(asked, offered)}")
    if asked not in offered:
        raise InputError(f"This report has no {asked} form. Give --format one of: {', '.join(offered)}.")
    return asked


def write_boards(
    boards: Sequence[Board],
    form: str,
    out: Path | None,
    workspace: Workspace,
    layout: Layout,
    gallery: Selection,
    everything: bool = False,
) -> None:
    """A table on the screen is brief, unless `everything` is asked for. Every other form has all columns and notes."""
    layout.check(boards)
    if form in ("json", "csv"):
        for board in boards:
            for note in board.notes:
                say(f"{board.title}: {note}")
            if behind := [row.label for row in board.rows if row.beats_constant is False]:
                warn(f"{board.title}: {some(behind, 3)}: {not_above_constant(board.metric)}")
        write(
            boards_csv(boards) if form == "csv" else to_json([row for board in boards for row in summaries(board)]), out
        )
    elif form == "html":
        from .pages.board import boards_page

        write(boards_page(boards, workspace, gallery), out)
    elif form == "latex":
        write_sheets([paper_sheet(board, layout, Uncertainty(workspace)) for board in boards], form, out)
    elif form == "markdown" or out or everything:
        write_sheets([board_sheet(each, layout.columns, layout.digits, form != "table") for each in boards], form, out)
    elif layout.columns is None:
        write_sheets([brief_sheet(board, open_console().width, layout.digits) for board in boards], form, out)
    else:
        write_sheets([board_sheet(board, layout.columns, layout.digits, brief=True) for board in boards], form, out)


def say_what_it_holds(out: Path, runs: Sequence[Run], with_gold: bool) -> None:
    """Of a file with these runs' predictions, which may be someone's reports even without the gold."""
    if with_gold:
        say(f"note: {out} holds gold labels. Check the dataset's licence before you share it.")
    if copying := [display_name(run.record) for run in runs if holds_training_captions(run)]:
        say(f"note: {out} holds training captions, among the predictions of {some(copying)}.")


def write_published(tables: Sequence[PublishedTable], form: str, out: Path | None) -> None:
    if form in ("json", "csv"):
        write(
            published_csv(tables) if form == "csv" else to_json([row for table in tables for row in table.summaries()]),
            out,
        )
    elif form == "html":
        from .pages.board import sheets_page

        write(sheets_page([published_sheet(table) for table in tables]), out)
    else:
        write_sheets([published_sheet(table, form != "table") for table in tables], form, out)


def write(content: str | bytes, out: Path | None, workspace: Workspace | None = None) -> None:
    """To standard output, or to a file that no run of the workspace reads. By default that is the command's own."""
    data = content.encode("utf-8", "backslashreplace") if isinstance(content, str) else content
    if out is None:
        # Always UTF-8: a redirected export must not depend on the locale.
        sys.stdout.flush()
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
        return
    check_output(out, workspace or Workspace(load_settings().home))
    try:
        write_output(out, data)
    except (IsADirectoryError, NotADirectoryError, FileExistsError, PermissionError) as error:
        raise InputError(f"{out} cannot be written ({error.strerror}). Give --out another file.") from None
    say(f"Wrote {out}")


def to_json(value: object) -> str:
    return json.dumps(value, indent=1) + "\n"


def write_sheets(sheets: list[Sheet], form: str, out: Path | None) -> None:
    if form != "table":
        write(to_latex(sheets) if form == "latex" else to_markdown(sheets), out)
        return
    with console_for(out) as console:
        print_sheets(console, [sheet.exported() for sheet in sheets] if out else sheets)


@contextmanager
def console_for(out: Path | None) -> Iterator[Console]:
    buffer = io.StringIO()
    yield open_console(buffer if out else None)
    if out:
        write("".join(line.rstrip() + "\n" for line in buffer.getvalue().splitlines()), out)
