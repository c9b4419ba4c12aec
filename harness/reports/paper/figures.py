"""Drawing a figure into a file."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

from ...errors import InputError
from ..output import write

WIDTH = 7.0
"""In inches: the text of a two-column page."""
LINE = 0.145
"""The height of a line of text, in inches."""
# Dollar signs stay text, fonts are of the kind that publishers accept, and one board always gives the same file.
_STYLE: dict[Any, Any] = {"font.size": 8, "text.parse_math": False, "pdf.fonttype": 42, "svg.hashsalt": "harness"}
_UNDATED: dict[str, Any] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": None}


@contextmanager
def figure_in(out: Path) -> Iterator[Figure]:
    if (form := out.suffix.lower().lstrip(".")) not in _UNDATED:
        raise InputError(f"--out {out} must end in .pdf, .svg or .png.")
    with rc_context(_STYLE | {"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        figure, buffer = Figure(), io.BytesIO()
        yield figure
        figure.savefig(buffer, format=form, dpi=200, bbox_inches="tight", metadata=_UNDATED[form])
    write(buffer.getvalue(), out)
