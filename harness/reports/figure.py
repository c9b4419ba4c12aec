"""A matplotlib figure that needs no pyplot, and is always saved the same way."""

import io
import warnings
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

from ..errors import InputError

# Dollar signs stay text, fonts are of the kind that publishers accept, and one board always gives the same file.
STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "pdf.fonttype": 42,
    "svg.hashsalt": "harness",
    "svg.fonttype": "none",
}
_UNDATED: dict[str, Any] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": None}


def picture_format(out: Path) -> str:
    if (form := out.suffix.lower().lstrip(".")) not in _UNDATED:
        raise InputError(f"--out {out} must end in .pdf, .svg or .png.")
    return form


class Drawing(Figure):
    """A figure that shows in a notebook, and keeps our style when it is saved later."""

    def savefig(self, *arguments: Any, **keywords: Any) -> None:
        with rc_context(STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")
            super().savefig(*arguments, **keywords)

    def to_bytes(self, form: str, dpi: int = 200, **keywords: Any) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format=form, dpi=dpi, metadata=_UNDATED[form], **keywords)
        return buffer.getvalue()

    def _repr_png_(self) -> bytes:
        return self.to_bytes("png", dpi=100)
