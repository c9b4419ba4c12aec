"""Which board, systems and metric an address asks for."""

from ...boards.model import Board, Row
from ..board_sheet import names_of
from .address import Address

_CHOSEN_AT_FIRST = 2
_NONE = "none"


class Choice:
    """The chosen `rows` are in the order in which they were ticked, and the first two are called A and B."""

    def __init__(self, board: Board, address: Address) -> None:
        self.names = dict(zip(board.rows, names_of(board.rows), strict=True))
        by_id = {seed.run.id: row for row in board.rows for seed in row.seeds}
        asked = address.all("system")
        self.rows: list[Row] = list(dict.fromkeys(by_id[run] for run in asked if run in by_id))
        if not self.rows and asked != [_NONE]:
            self.rows = board.rows[:_CHOSEN_AT_FIRST]
        self.lacks_a_run = any(run not in by_id and run != _NONE for run in asked)
        self.metric = address.get("metric") if address.get("metric") in board.measured else board.metric
        # Spelled out, so that a new run at the top of the board does not change what a link shows.
        self.address = address.but(system=[row.run.id for row in self.rows] or _NONE)
