"""The result of `predictions`."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from ...boards.analysis.context import Context
from ...reports.sheet import Column, Sheet
from ...reports.text import number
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
    """A dictionary an image, as `harness predictions --format json` prints them."""

    most_shown = 12

    def __init__(self, rows: Iterable[Row], context: Context, title: str) -> None:
        super().__init__(ImageRow(row, context) for row in rows)
        self._context, self._title = context, title

    def sheets(self) -> list[Sheet]:
        rows = self[: self.most_shown]
        ids = Column("id", [row["id"] for row in rows], left=True)
        texts = Column("prediction", [self._context.as_text(row["prediction"]) for row in rows], left=True)
        names = dict.fromkeys(name for row in rows for name in row["scores"])
        scores = [Column(name, [number(row["scores"].get(name)) for row in rows]) for name in names]
        return [Sheet(self._title, [ids, texts], scores, self._notes_on_hidden_rows())]
