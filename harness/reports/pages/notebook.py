"""Results as HTML for a notebook's cell. It sets no text colour, so the notebook's light or dark theme applies."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ...boards.model import Note
from ...data.images.burned_in import has_burned_in_text
from ..errors.marking import Piece
from ..pictures import data_address
from ..sheet import Sheet
from .rendering import render

if TYPE_CHECKING:
    from PIL.Image import Image

_MOST_VIEWS = 2
_PIXELS = 320


def sheets_html(sheets: Sequence[Sheet]) -> str:
    return render("notebook_sheets.html", sheets=sheets)


def images_html(
    title: str, rows: Sequence[tuple[Sequence["Image"], Sequence[tuple[str, Sequence[Piece]]]]], notes: Sequence[Note]
) -> str:
    """Each row is a study's views, and the lines beside them with their headings."""
    # A notebook is saved with its pictures, and passed on.
    shown = [
        ([None if has_burned_in_text(view) else data_address(view, _PIXELS) for view in views[:_MOST_VIEWS]], lines)
        for views, lines in rows
    ]
    return render("notebook_images.html", title=title, rows=shown, notes=notes)
