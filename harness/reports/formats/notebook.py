"""Results as HTML for a notebook's cell. It sets no text colour, so the notebook's light or dark theme applies."""

from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

from jinja2 import Environment, PackageLoader, StrictUndefined

from ...boards.model import Note
from ...data.images.burned_in import has_burned_in_text
from ..errors.marking import Piece
from ..pictures import data_address
from ..sheet import Sheet
from ..text import one_line

if TYPE_CHECKING:
    from PIL.Image import Image

_MOST_VIEWS = 2
_PIXELS = 320


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("harness.reports", "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["one_line"] = one_line
    return environment


def sheets_html(sheets: Sequence[Sheet]) -> str:
    return _templates().get_template("notebook_sheets.html").render(sheets=sheets)


def images_html(
    title: str, rows: Sequence[tuple[Sequence["Image"], Sequence[tuple[str, Sequence[Piece]]]]], notes: Sequence[Note]
) -> str:
    """Each row is a study's views, and the lines beside them with their headings."""
    # A notebook is saved with its pictures, and passed on.
    shown = [
        ([None if has_burned_in_text(view) else data_address(view, _PIXELS) for view in views[:_MOST_VIEWS]], lines)
        for views, lines in rows
    ]
    return _templates().get_template("notebook_images.html").render(title=title, rows=shown, notes=notes)
