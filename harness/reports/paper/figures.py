"""Drawing a paper's figure into a file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

from ..figure import STYLE, Drawing, picture_format
from ..output import write

WIDTH = 7.0
"""In inches: the text of a two-column page."""
LINE = 0.145
"""The height of a line of text, in inches."""


@contextmanager
def figure_in(out: Path) -> Iterator[Figure]:
    """An empty figure, which is written to `out` if the block ends without an error."""
    form = picture_format(out)
    with rc_context(STYLE | {"font.size": 8}):
        figure = Drawing()
        yield figure
        content = figure.to_bytes(form, bbox_inches="tight")
    write(content, out)
