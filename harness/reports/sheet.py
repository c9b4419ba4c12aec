"""A table as cells and notes, from which each format draws its own."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from rich.cells import cell_len

from ..boards.model import Note
from .names import with_usual_names
from .text import least_width, one_line, without_folders

GAP = 2
_LEAST_NAME_WIDTH = 18


@dataclass
class Column:
    name: str
    cells: list[str]
    bold: set[int] = field(default_factory=set)
    """The rows that hold its best value."""
    left: bool = False

    @cached_property
    def width(self) -> int:
        return max(cell_len(one_line(text)) for text in [self.name, *self.cells])


@dataclass
class Sheet:
    title: str
    keys: list[Column]
    """What names a row. The last of them may be wrapped."""
    columns: list[Column]
    notes: list[Note] = field(default_factory=list)
    rule: int | None = None
    """The first of the rows that are set apart."""
    label: str = ""
    """What a paper refers to it by, if not its title."""
    unbroken: int = 40
    """A name of up to this width stays on one line."""

    def exported(self) -> "Sheet":
        """Without this machine's folders, which the names of the rows never hold."""
        notes = [Note(*map(without_folders, note)) for note in self.notes]
        return replace(self, title=without_folders(self.title), notes=notes)

    def for_readers(self, metrics: Sequence[str]) -> "Sheet":
        """With the metrics' usual names in its notes. Advice keeps the names that commands take."""
        return replace(self, notes=[Note(with_usual_names(fact, metrics), advice) for fact, advice in self.notes])

    def panels(self, width: int) -> list[list[Column]]:
        """Columns that do not fit go to further tables under the same row names, so that nothing is ever cut."""
        narrowest = max(map(self._room_for, [self.keys[-1].name, *self.keys[-1].cells]))
        panels: list[list[Column]] = [[]]
        for column in self.columns:
            if panels[-1] and self.name_width([*panels[-1], column], width) < narrowest:
                panels.append([])
            panels[-1].append(column)
        return panels

    def name_width(self, panel: list[Column], width: int) -> int:
        *others, name = self.keys
        return max(1, min(name.width, width - sum(column.width + GAP for column in others + panel)))

    def _room_for(self, name: str) -> int:
        whole = cell_len(name := one_line(name))
        wrapped = max(least_width(name), _LEAST_NAME_WIDTH, self.unbroken * 3 // 4)
        return whole if whole <= self.unbroken else min(whole, wrapped)
