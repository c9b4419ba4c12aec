"""The workspace's boards as the viewer keeps them in memory, for as long as no run changes."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from ...boards.model import Board
from ...boards.ranking import build_boards, marked_boards
from ...disk.writing import digest
from ...errors import InputError
from ...store.workspace import Workspace
from ..pages.examples import Examples
from .background import Task, wait_a_moment
from .filters import Filters

_BOARDS_KEPT = 3
_GONE = "This board is no longer in the workspace, or none of its runs can be read. Choose another."


def key_of(board: Board) -> str:
    """What an address calls the board. It stays the same when runs are added."""
    return digest(board.dataset, board.split, board.task, board.protocol, board.ids, board.gold, board.variant)[:10]


class Library:
    """Call `refresh` before each page."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.boards: dict[str, Board] = {}
        self.stamp = ""
        self._opened: dict[str, Filters] = {}
        self._ranking: dict[tuple[str, str], Task[Board]] = {}

    def present_stamp(self) -> str:
        """It changes whenever a run is added, removed, renamed or scored."""
        return digest(sorted(self._record_times()))[:16]

    def _record_times(self) -> Iterator[tuple[str, int]]:
        for path in self.workspace.runs.glob("[!.]*/*.json"):
            with suppress(OSError):
                yield os.fspath(path), path.stat().st_mtime_ns

    def refresh(self) -> bool:
        """Returns whether any run has changed."""
        if (stamp := self.present_stamp()) == self.stamp:
            return False
        self.boards = {key_of(board): board for board in marked_boards(self.workspace)}
        self.stamp, self._opened, self._ranking = stamp, {}, {}
        return True

    def latest(self) -> str:
        """The key of the board that was last added to."""
        return max(self.boards, key=lambda key: max(row.evaluation.time for row in self.boards[key].rows))

    def unranked(self, key: str, metric: str) -> Board:
        """In the order of `metric`, or else of the protocol's first, but without ranks, intervals and tests."""
        if (board := self.boards.get(key)) is None:
            raise InputError(_GONE)
        by = metric if metric in board.measured else next(iter(board.measured), None)
        rows = sorted(board.rows, key=lambda row: (row.apart, not row.scored(by), -(row.merit(by) or 0), row.label))
        return replace(board, metric=by, rows=rows)

    def ranked(self, key: str, metric: str = "") -> Board:
        """As `harness leaderboard --sort METRIC` would print it now, with marks that are up to date."""
        board = self.unranked(key, metric)
        sort = metric if metric in board.measured else None
        for each in build_boards(
            self.workspace, split=board.split, task=board.task, protocol=board.protocol, sort=sort
        ):
            if key_of(each) == key:
                return each
        raise InputError(_GONE)

    def ranked_soon(self, key: str, metric: str, seconds: float) -> Board | None:
        """`ranked`, or None if the tests take longer than that. They then go on in the background."""
        if (key, metric) not in self._ranking:
            self._ranking[key, metric] = Task(lambda _: self.ranked(key, metric))
        wait_a_moment([task := self._ranking[key, metric]], seconds)
        return self._ranking.pop((key, metric)).future.result() if task.future.done() else None

    def opened(self, key: str) -> Filters:
        """The board's images. Only those of the last few boards stay in memory."""
        if key not in self._opened:
            kept = list(self._opened.items())[1 - _BOARDS_KEPT :]
            self._opened = dict([*kept, (key, Filters(Examples(self.workspace, self.ranked(key))))])
        return self._opened[key]
