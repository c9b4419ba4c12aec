"""What reading a table gives."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ..values import Cell, listed


class Missing(NamedTuple):
    """Stands for the value of a row that has none."""

    reason: str


class Row(NamedTuple):
    line: int
    key: str
    value: Cell | Missing
    group: str = ""
    split: str = ""

    @property
    def text(self) -> str:
        return self.value if isinstance(self.value, str) else ";".join(self.value) if type(self.value) is list else ""


class NamedRow(NamedTuple):
    line: int
    cells: dict[str, Cell]


class Choice(NamedTuple):
    """The positions of the columns that are read."""

    key: int | None
    """None where the rows have no ids and are paired by position."""
    values: list[int]
    spare: Sequence[str] = ()
    """The names of the other columns that could hold the predictions, should the chosen one hold the gold."""
    group: int | None = None
    split: int | None = None

    @property
    def last(self) -> int:
        return max(self.key or 0, *self.values, self.group or 0)

    def row(self, line: int, text: Callable[[int], str], value: Callable[[int], Cell | Missing]) -> Row:
        """`text` and `value` give the cell at a position."""
        found, *others = map(value, self.values)
        if others and (cells := [cell for cell in (found, *others) if not isinstance(cell, Missing)]):
            found = [each for cell in cells for each in _texts(cell)]
        key, group, split = ("" if at is None else text(at) for at in (self.key, self.group, self.split))
        return Row(line, key, found, group.strip(), split.strip())


def _texts(cell: Cell) -> list[str]:
    texts = listed(cell)
    return [str(cell)] if texts is None else texts


class Table(NamedTuple):
    rows: list[Row]
    names: Sequence[str] = ()
    choice: Choice = Choice(0, [1])
    repeats: bool = False
    """Whether the format gives each reference of an image a row, as COCO's does."""

    @property
    def key(self) -> str | None:
        return self.names[self.choice.key] if self.names and self.choice.key is not None else None

    @property
    def columns(self) -> list[str]:
        """The names of the values' columns."""
        return [self.names[index] for index in self.choice.values] if self.names else []
