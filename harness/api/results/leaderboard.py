"""The result of `leaderboard`."""

import shutil
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from ...boards import model
from ...boards.summaries import summaries
from ...boards.uncertainty import Uncertainty
from ...reports.board_sheet import Layout, board_sheet, brief_sheet, usual_columns
from ...reports.formats.latex import paper_sheet
from ...reports.sheet import Column, Sheet
from ...store.workspace import Workspace
from .base import Rows


class BoardRow(dict[str, Any]):
    """A row's JSON. It remembers its board, so that any list of such rows can be shown as a table."""

    def __init__(self, summary: dict[str, Any], board: model.Board, row: model.Row, workspace: Workspace) -> None:
        super().__init__(summary)
        self.board, self.row, self.workspace = board, row, workspace

    def __reduce__(self) -> tuple[type, tuple[dict[str, Any]]]:
        return dict, (dict(self),)


class Leaderboard(Rows):
    """A dictionary a row of a board, as `harness leaderboard --format json` prints them."""

    @classmethod
    def of(cls, boards: Iterable[model.Board], workspace: Workspace) -> "Leaderboard":
        return cls(
            BoardRow(summary, board, row, workspace)
            for board in boards
            for row, summary in zip(board.rows, summaries(board), strict=True)
        )

    @property
    def boards(self) -> list[model.Board]:
        """The boards of these rows, cut to them. Ranks and tests remain those of the whole board."""
        return [replace(board, rows=[each.row for each in rows]) for board, rows in self._by_board().items()]

    def sheets(self) -> list[Sheet]:
        width = shutil.get_terminal_size((120, 24)).columns
        return self._completed([brief_sheet(board, width) for board in self[: self.most_shown].boards])

    def paper_sheets(self, layout: Layout) -> list[Sheet]:
        """The tables that `harness.latex` writes."""
        layout.check(self.boards)
        return [
            paper_sheet(board, layout, Uncertainty(rows[0].workspace), [each.row for each in rows])
            for board, rows in self._by_board().items()
        ]

    def _repr_html_(self) -> str:
        from ...reports.pages.notebook import sheets_html

        sheets = []
        for board in self[: self.most_shown].boards:
            left_out = {"distinct", "copied", "time", *board.metrics} - {*board.measured}
            sheets.append(
                board_sheet(board, [each for each in usual_columns(board) if each not in left_out], brief=True)
            )
        return sheets_html(self._completed(sheets))

    def _completed(self, sheets: list[Sheet]) -> list[Sheet]:
        if not sheets:
            return [Sheet("No scored runs", [Column("system", [], left=True)], [])]
        sheets[-1].notes += self.notes_on_hidden_rows()
        return sheets

    def _by_board(self) -> dict[model.Board, list[BoardRow]]:
        found: dict[model.Board, list[BoardRow]] = {}
        for each in self:
            if isinstance(each, BoardRow):
                found.setdefault(each.board, []).append(each)
        return found
