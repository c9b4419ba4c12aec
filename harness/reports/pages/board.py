"""Boards as one HTML file that loads nothing. It holds gold labels and images only when asked."""

from collections.abc import Sequence
from typing import NamedTuple

from ...boards.model import Board, Row
from ...console import say, warn
from ...execution.settings import load_settings
from ...store.damage import Damaged
from ...store.sharing.exporting import may_repeat_gold
from ...store.workspace import Workspace
from ..errors.reader import open_reader
from ..sheet import Sheet
from .breakdown import Breakdown
from .cards import Card, cards_of, embedded_pictures
from .contents import what_it_holds
from .examples import Examples, rows_needed
from .rendering import render
from .selection import GALLERY_ORDERS, Selection
from .table import Table

_SYSTEMS_IN_A_GALLERY = 6


class Gallery(NamedTuple):
    """A board's examples. `holds` says what of them may not be free to share."""

    rows: list[Row]
    cards: list[Card]
    pictures: dict[str, list[str]]
    how_picked: str
    holds: str


def boards_page(boards: Sequence[Board], workspace: Workspace, selection: Selection) -> str:
    sections = []
    for board in boards:
        examples = _examples(board, workspace, selection.with_gold)
        table = Table(board, examples.uncertainty, with_all_intervals=True)
        gallery = _gallery(examples, table, selection) if selection.examples else None
        if gallery and gallery.holds:
            say(f"note: {board.title}: the page holds {gallery.holds}.")
        sections.append({"title": board.title, "table": table, "breakdown": Breakdown(examples), "gallery": gallery})
    if selection.order != "even" and not selection.examples:
        say("note: The page has no examples to put in that order. --gallery N adds them.")
    return render("boards.html", sections=sections, selection=selection)


def sheets_page(sheets: Sequence[Sheet]) -> str:
    return render("sheets.html", sections=sheets)


def _examples(board: Board, workspace: Workspace, with_gold: bool) -> Examples:
    examples = Examples(workspace, board, with_gold)
    try:
        _ = examples.context.gold
    except Damaged as error:
        warn(f"{error} Until then, the page has no gold labels of {board.title}.")
        return Examples(workspace, board, with_gold=False)
    return examples


def _gallery(examples: Examples, table: Table, selection: Selection) -> Gallery | None:
    board, context, order = examples.board, examples.context, selection.order
    rows = [row for row in board.rows if context.gold or not may_repeat_gold(row.run.record)][:_SYSTEMS_IN_A_GALLERY]
    if not rows:
        return None
    size, leaders = min(selection.examples, board.images), [row for row in rows if not row.apart] or rows
    if len(leaders) < rows_needed(order):
        order = "even"
    if order == "even":
        positions = [index * board.images // size for index in range(size)]
    else:
        positions = examples.in_order(order, leaders, board.metric)[:size].tolist()
    is_marked = context.gold and board.task == "captions"
    reader = open_reader(examples.workspace, load_settings())[0] if is_marked else None
    cards = cards_of(examples, positions, {row: table.names[row] for row in rows}, board.metric, reader)
    ids = [card.id for card in cards] if selection.size else []
    pictures = embedded_pictures(context, ids, selection.allow_burned_in)
    holds = what_it_holds(len(pictures), size if context.gold else 0, [row.run for row in rows])
    return Gallery(rows, cards, pictures, GALLERY_ORDERS[order], holds)
