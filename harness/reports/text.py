"""How numbers and names are written in every report."""

import math
import re
from collections.abc import Iterable

from ..console import printable

DECIMALS = 4
_MOST_DECIMALS = 6
_FOLDERS = re.compile(r"""(?<![\w./<>\])])(?:~?/|[A-Za-z]:\\+)(?:[^\s/\\'",()|<>]+[/\\]+)+(?=[^\s/\\])""")


def one_line(text: str) -> str:
    return printable(re.sub(r"[\t\n\r\u2028\u2029]+", " ", text))


def wrap_name(name: str, width: int) -> list[str]:
    """Break after a space or an opening bracket, and indent what follows, so that each run stands out."""
    lines = [""]
    for piece in re.split(r"(?<=[ (])", name):
        if lines[-1].strip() and len((lines[-1] + piece).rstrip()) > width:
            lines.append("  ")
        lines[-1] += piece
    return [line.rstrip() for line in lines]


def without_folders(text: str) -> str:
    """Cut each absolute path to its last part, since exports leave the machine."""
    return _FOLDERS.sub("…/", text)


def decimals_for(values: Iterable[float]) -> int:
    """Enough that different scores look different, within reason."""
    distinct = {round(value, _MOST_DECIMALS) for value in values}
    return next(
        decimals
        for decimals in range(DECIMALS, _MOST_DECIMALS + 1)
        if len({round(value, decimals) for value in distinct}) == len(distinct)
    )


def number(value: float | None, decimals: int = DECIMALS, signed: bool = False) -> str:
    return "" if value is None else f"{value:{'+' if signed and value else ''}.{decimals}f}"


def span(interval: tuple[float, float] | None, signed: bool = False) -> str:
    if interval is None:
        return ""
    return (" to " if signed or interval[0] < 0 else "–").join(number(end, signed=signed) for end in interval)


def p_value(p: float | None) -> str:
    """Rounded up, so that a p just over the level never looks as if it met it."""
    return "" if p is None else "<0.001" if p < 0.001 else f"{math.ceil(round(p * 1000, 6)) / 1000:.3f}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    if seconds < 99.5:
        return f"{seconds:.0f}s" if seconds >= 1 else "<1s"
    return f"{seconds / 60:.0f}m" if seconds < 99.5 * 60 else f"{seconds / 3600:.1f}h"
