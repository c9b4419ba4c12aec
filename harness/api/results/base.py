"""Lists and dictionaries that show as tables, in a terminal and in a notebook."""

import io
import shutil
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self, SupportsIndex, overload

from rich.console import Console

from ...boards.model import Note
from ...errors import require
from ...reports.formats.terminal import open_console, print_sheets
from ...reports.sheet import Sheet

if TYPE_CHECKING:
    import pandas

Row = dict[str, Any]


class Displayed:
    """A result that shows as its sheets."""

    def sheets(self) -> Sequence[Sheet]:
        """The tables that it shows as."""
        raise NotImplementedError

    def __repr__(self) -> str:
        text = io.StringIO()
        self._print(open_console(text, shutil.get_terminal_size((120, 24)).columns))
        return text.getvalue().rstrip("\n")

    def _print(self, console: Console) -> None:
        print_sheets(console, self.sheets())

    def _repr_html_(self) -> str:
        from ...reports.pages.notebook import sheets_html

        return sheets_html(self.sheets())


class Rows(Displayed, list[Row]):
    """A list of dictionaries. A slice of it is a result of the same kind."""

    most_shown = 50

    @overload
    def __getitem__(self, index: SupportsIndex) -> Row: ...
    @overload
    def __getitem__(self, index: slice) -> Self: ...
    def __getitem__(self, index: SupportsIndex | slice) -> Row | Self:
        if isinstance(index, slice):
            return self._with_rows(super().__getitem__(index))
        return super().__getitem__(index)

    def __add__(self, other: list[Any]) -> list[Any]:
        joined = super().__add__(other)
        return self._with_rows(joined) if type(other) is type(self) else joined

    def __reduce__(self) -> tuple[type, tuple[list[Row]]]:
        # Saved as plain data, so that the file opens without the workspace and under any release.
        return list, (list(self),)

    def to_pandas(self) -> "pandas.DataFrame":
        """A DataFrame with a row an item, and a column a metric in place of `scores`."""
        return data_frame(map(_with_flat_scores, self))

    def _with_rows(self, rows: Iterable[Row]) -> Self:
        twin = type(self).__new__(type(self))
        vars(twin).update(vars(self))
        twin.extend(rows)
        return twin

    def notes_on_hidden_rows(self) -> list[Note]:
        if len(self) <= self.most_shown:
            return []
        return [Note(f"These are the first {self.most_shown} of {len(self):,} rows.", "A slice shows others.")]


class Report(Displayed, dict[str, Any]):
    """A dictionary that shows as the tables that were made from it."""

    def __init__(self, values: Mapping[str, Any], sheets: Sequence[Sheet] = ()) -> None:
        super().__init__(values)
        self._sheets = sheets

    def sheets(self) -> Sequence[Sheet]:
        return self._sheets

    def __reduce__(self) -> tuple[type, tuple[dict[str, Any]]]:
        return dict, (dict(self),)


def data_frame(rows: Iterable[Row]) -> "pandas.DataFrame":
    require("pandas", "pandas")
    import pandas

    return pandas.DataFrame(list(rows))


def _with_flat_scores(row: Row) -> Row:
    flat: Row = {}
    for key, value in row.items():
        if key == "scores":
            # A metric of the user's may be called like another column.
            flat |= {f"{name} (score)" if name in row else name: score for name, score in value.items()}
        else:
            flat[key] = value
    return flat
