"""The result of `predictions`."""

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from rich.console import Console

from ...boards.analysis.context import Context
from ...execution.settings import load_settings
from ...reports.errors.marking import Piece, mark_caption, mark_concepts, mark_text
from ...reports.errors.reader import Reader, open_reader
from ...reports.formats.terminal import print_fields, print_title
from ...reports.pages.notebook import images_html
from ...reports.text import number
from ...store.workspace import Workspace
from .base import Row, Rows

if TYPE_CHECKING:
    from PIL import Image


class ImageRow(dict[str, Any]):
    """One image's id, gold, prediction and scores. `row["image"]` and `row.image` open its picture."""

    def __init__(self, row: Row, context: Context) -> None:
        super().__init__(row)
        self.context = context

    @property
    def image(self) -> "Image.Image | None":
        """None where the dataset has no images, or is gone."""
        return self.context.image(self["id"])

    def __missing__(self, key: str) -> "Image.Image | None":
        # No stored key, so that the row stays JSON and 10,000 rows open no file.
        if key != "image":
            raise KeyError(key)
        return self.image

    def __reduce__(self) -> tuple[type, tuple[Row]]:
        return dict, (dict(self),)


class Predictions(Rows):
    """A dictionary an image, as `harness predictions --format json` prints them. It shows the first few, marked."""

    most_shown = 12

    def __init__(self, rows: Iterable[Row], context: Context, title: str) -> None:
        super().__init__(ImageRow(row, context) for row in rows)
        self._context, self._title = context, title

    def _print(self, console: Console) -> None:
        print_title(console, self._title)
        for row in self[: self.most_shown]:
            console.print()
            lines = [(name, "".join(piece.text for piece in pieces)) for name, pieces in self._lines(row)]
            print_fields(console, lines)
        for note in self.notes_on_hidden_rows():
            console.print(f"\n{note}")

    def _repr_html_(self) -> str:
        shown = [(self._context.views(row["id"]), self._lines(row)) for row in self[: self.most_shown]]
        return images_html(self._title, shown, self.notes_on_hidden_rows())

    def _lines(self, row: Row) -> list[tuple[str, list[Piece]]]:
        """What is said of one image, each line with its heading."""
        scores = [f"{name} {number(value)}" for name, value in row["scores"].items() if value is not None]
        lines = [("image", [Piece(" · ".join([row["id"], *scores]))])]
        lines += self._caption_lines(row) if isinstance(row["prediction"], str) else self._concept_lines(row)
        if "tags" in row:
            lines.append(("tags", [Piece(self._context.as_text(row["tags"]))]))
        return lines

    def _caption_lines(self, row: Row) -> list[tuple[str, list[Piece]]]:
        if not row["gold"]:
            return [("prediction", [Piece(row["prediction"])])]
        references = row.get("references", [row["gold"]])
        marked = mark_caption(self._reader, row["prediction"], references)
        gold = mark_text(references[marked.reference], marked.mistakes, "reference")
        reasons = [("errors", _joined(marked.reasons, ". "))] if marked.reasons else []
        return [("gold", gold), ("prediction", marked.caption), *reasons]

    def _concept_lines(self, row: Row) -> list[tuple[str, list[Piece]]]:
        concepts = mark_concepts(row["prediction"], row["gold"], lambda cui: self._context.as_text([cui]))
        headings = {"": "prediction", "right": "right", "wrong": "wrong", "missed": "missed"}
        by_mark = {mark: [piece for piece in concepts if piece.mark == mark] for mark in headings}
        return [(headings[mark], _joined(pieces, "; ")) for mark, pieces in by_mark.items() if pieces]

    @cached_property
    def _reader(self) -> Reader:
        settings = load_settings()
        return open_reader(Workspace(settings.home), settings)[0]


def _joined(pieces: list[Piece], separator: str) -> list[Piece]:
    return [each for piece in pieces for each in (Piece(separator), piece)][1:]
