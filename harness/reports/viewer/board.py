"""The page of a board."""

import json
from dataclasses import replace

from ...boards.analysis.standing import commands_of
from ...boards.model import Row
from ...boards.uncertainty import Uncertainty
from ..pages.table import SortableColumn, Table
from .address import Address
from .choice import Choice
from .library import Library


class BoardPage:
    """All that view_board.html shows."""

    def __init__(self, library: Library, address: Address) -> None:
        key, metric = address.get("board"), address.get("metric")
        # A click on a metric should be answered at once, while a board that is just opened may take a second.
        ranked = library.ranked_soon(key, metric, seconds=0.25 if metric else 1)
        self.is_testing = ranked is None
        """Whether the rows are only sorted so far, and their ranks and tests are still to come."""
        board = ranked or library.unranked(key, metric)
        self.choice = Choice(board, address)
        self.table = Table(board, Uncertainty(library.workspace))
        self.table.sort(address.get("sort") or self.table.sorted_by, reverse=bool(address.get("reverse")))

    def sort_link(self, column: SortableColumn) -> Address:
        """A metric ranks the board anew, and a second click on any column turns it round."""
        address = self.choice.address
        reverse = "yes" if column.key == self.table.sorted_by and not address.get("reverse") else None
        if column.is_metric:
            return address.but(metric=column.key, sort=None, reverse=reverse)
        return address.but(sort=column.key, reverse=reverse)

    @staticmethod
    def details(row: Row) -> dict[str, list[tuple[str, str]]]:
        """What a row opens: named values under headings."""
        record, on_this_board = row.run.record, replace(row.run, evaluations=[row.evaluation])
        ids, made = ", ".join(seed.run.id for seed in row.seeds), record.created[:16].replace("T", " ")
        return {
            "Run": [("id", ids), ("made", f"{made} UTC"), *row.marks.items()],
            "Options": [(name, _spelled(value)) for name, value in record.options.items()],
            "Lineage": [(part.system, f"{part.label} (key {part.key[:12]})") for part in record.lineage],
            "Command": [("", command) for command in commands_of(on_this_board)],
        }


def _spelled(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
