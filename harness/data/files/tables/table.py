"""A file's cells by column, whatever its format."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from ....errors import InputError
from ..problems import excerpt, refuse, some
from ..values import Cell, sample_of
from .names import plain_name
from .nested import ABSENT, follow, paths_to_texts, unwrapped
from .rows import Missing, Tags, Value

JSON_FORMS = 'Write {"some id": "its value", …}, or an object a row such as {"ID": …, "Caption": …}.'
KEY, VALUE = "id", "value"
"""The columns of a file that does not name its own."""
_CUI = re.compile(r"\s*[Cc][0-9]+\s*")
_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass
class Table:
    """A cell is a text, or in JSON also null, a list or an object."""

    path: Path
    lines: list[int]
    """Each row's line in the file."""
    cells: dict[str, list[object]]
    header_line: int | None = 1
    """None where the file names no columns."""
    repeats: bool = False
    """Whether the format gives each reference of an image a row, as COCO's does."""

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def names(self) -> list[str]:
        return list(self.cells)

    @property
    def where(self) -> str:
        """The start of a message about its columns."""
        return f"{self.path}, line {self.header_line or 1}"

    def take(self, rows: Sequence[int]) -> "Table":
        cells = {name: [column[row] for row in rows] for name, column in self.cells.items()}
        return replace(self, lines=[self.lines[row] for row in rows], cells=cells)

    def first_filled(self, name: str) -> object:
        return next((cell for cell in self.cells[name] if cell and not isinstance(cell, Missing)), None)

    def texts(self, name: str) -> list[str]:
        """Whatever text each cell holds."""
        return list(map(text_of, self.cells[name]))

    def sample(self, name: str) -> list[str]:
        """The texts of up to a thousand cells that are not empty."""
        filled = [cell for cell in self.cells[name] if cell != "" and not isinstance(cell, Missing)]
        return sample_of(list(map(text_of, filled[:: len(filled) // 1000 + 1])))

    def values(self, name: str, remedy: str = JSON_FORMS) -> list[Value]:
        """Each cell as a caption or a list. Anything else is refused."""
        self.check(name)
        values = []
        for line, cell in zip(self.lines, self.cells[name], strict=True):
            if (value := _value_of(cell)) is None:
                paths = self.paths_in(name) if self.header_line else []
                choices = f"It holds text at {some(paths, 10)}. {remedy}" if paths else JSON_FORMS
                raise InputError(f"{self.path}, line {line}: the value is neither text nor a list of CUIs. {choices}")
            text = value if isinstance(value, str) else "".join(value) if type(value) is list else ""
            if not text.isascii() and _SURROGATE.search(text):
                raise InputError(f"{self.path}, line {line}: half of a \\u surrogate pair is no character. Remove it.")
            values.append(value)
        return values

    def check(self, name: str) -> None:
        """Refuse to read a column that is damaged, or that has a twin."""
        if _twin_of(name) in self.cells:
            raise InputError(f"{self.where}: two columns are named {excerpt(name)}. Keep one.")
        faults = zip(self.lines, self.cells[name], strict=True)
        refuse([f"{self.path}, line {n}: {c.reason}" for n, c in faults if isinstance(c, Missing) and c.is_fault])

    def paths_in(self, name: str) -> list[str]:
        """The paths to the texts inside a column's first objects. Empty unless it holds objects."""
        first = self.first_filled(name)
        if not isinstance(first, list) or all(isinstance(item, str) for item in first):
            return []
        cells = islice((cell for cell in self.cells[name] if isinstance(cell, list)), 20)
        return list(dict.fromkeys(path for cell in cells for path in islice(paths_to_texts(cell, name), 50)))

    @property
    def choices(self) -> list[str]:
        """Whatever a user may name: each column, or the paths inside it."""
        return [path for name in self.cells for path in self.paths_in(name) or [name]]

    def find(self, wanted: str) -> str | None:
        """The column that a user names. A path into JSON, or sections such as findings+impression, becomes a column."""
        wanted = wanted.strip()
        if wanted in self.cells:
            return wanted
        if "+" in wanted and all(sections := [self.find(part) for part in wanted.split("+")]):
            return self._add_joined(list(filter(None, sections)))
        for name in self.names:
            if wanted.startswith((f"{name}.", f"{name}[")) and self._add_nested(name, wanted):
                return wanted
        alike = [name for name in self.cells if plain_name(name) == plain_name(wanted)]
        return alike[0] if len(alike) == 1 else None

    def _add_nested(self, name: str, path: str) -> bool:
        found = [follow(cell, path.removeprefix(name)) for cell in self.cells[name]]
        if all(cell is ABSENT for cell in found):
            return False
        self.cells[path] = [without(path) if cell is ABSENT else cell for cell in found]
        return True

    def _add_joined(self, names: list[str]) -> str:
        for name in names:
            self.values(name)
        rows = zip(*(self.cells[name] for name in names), strict=True)
        joined = "+".join(names)
        self.cells[joined] = [" ".join(filter(None, (text_of(cell, " ").strip() for cell in row))) for row in rows]
        return joined


def named_columns(names: Iterable[str], columns: Iterable[list[object]]) -> dict[str, list[object]]:
    """Columns without a name are dropped. A second one of a name is kept apart, unless it is a copy."""
    cells: dict[str, list[object]] = {}
    for name, column in zip(map(str.strip, names), columns, strict=True):
        if name and cells.setdefault(name, column) != column:
            cells[_twin_of(name)] = column
    return cells


def _twin_of(name: str) -> str:
    return f"{name} (again)"


def without(name: str) -> Missing:
    """The cell of a JSON row that lacks the member."""
    return Missing(f"a row without {excerpt(name)}")


def loose(cell: object) -> Cell:
    """Whatever text a cell holds. A list stays one."""
    if isinstance(cell, str):
        return cell
    if isinstance(cell, bool | float):
        return str(cell).lower().removesuffix(".0")
    inner = unwrapped(cell)
    if type(inner) is list:
        return [item for item in inner if isinstance(item, str)]
    if not isinstance(inner, str):
        return ""
    return [inner] if type(cell) is list and isinstance(cell[0], str) else inner


def text_of(cell: object, between: str = ";") -> str:
    """Whatever text a cell holds, with the members of a list joined."""
    found = loose(cell)
    text = found if isinstance(found, str) else between.join(found)
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def by_id(table: Table, names: Iterable[str], rows: Mapping[str, Sequence[int]]) -> dict[str, dict[str, str]]:
    """The text of each named column for each id. Where an id's rows differ, their texts are joined by ";"."""
    found = {}
    for name in names:
        if not table.paths_in(name):
            texts = [text.strip() for text in table.texts(name)]
            found[name] = {
                key: texts[own[0]] if len(own) == 1 else ";".join(sorted({texts[row] for row in own} - {""}))
                for key, own in rows.items()
            }
    return found


def _value_of(cell: object) -> Value | None:
    if isinstance(cell, str | Missing | Tags):
        return cell
    inner = text_of(cell) if isinstance(cell, float) else unwrapped(cell)
    if inner is None or isinstance(inner, str):
        return inner or ""
    if type(inner) is list and all(isinstance(item, str) for item in inner):
        return ";".join(inner) if all(map(_CUI.fullmatch, inner)) else inner
    return None
