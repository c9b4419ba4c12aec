"""Sheets as HTML for a notebook's cell. It sets no text colour, so the notebook's light or dark theme applies."""

from collections.abc import Sequence
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from ..sheet import Sheet
from ..text import one_line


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


def notebook_html(sheets: Sequence[Sheet]) -> str:
    return _templates().get_template("notebook_sheets.html").render(sheets=sheets)
