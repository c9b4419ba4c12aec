"""How numbers and names are written in every report."""

import math
import re
from collections.abc import Iterable

from rich.cells import cell_len

from ..console import printable
from ..store.runs import Evaluation, RunRecord

DECIMALS = 4
_MOST_DECIMALS = 6
_INDENT = "  "
# The characters that a line may end with, from the best to the last resort.
_BREAKS = (" ", "(|", r"=/\\")
_FOLDERS = re.compile(r"""(?<![\w./<>\])])(?:~?/|[A-Za-z]:\\+)(?:[^\s/\\'",()|<>]+[/\\]+)+(?=[^\s/\\])""")


def one_line(text: str) -> str:
    return printable(re.sub(r"[\t\n\r\u2028\u2029]+", " ", text))


def wrap(text: str, width: int, indent: str = "") -> list[str]:
    """Break after a space. A word that is longer than a line breaks between its parts, and never inside one."""
    words = [text]
    for marks in _BREAKS:
        words = [
            piece
            for word in words
            for piece in (
                re.split(f"(?<=[{marks}])", word) if cell_len(word.rstrip()) + len(indent) > width else [word]
            )
        ]
    lines = [""]
    for word in words:
        if lines[-1].strip() and cell_len((lines[-1] + word).rstrip()) > width:
            lines.append(indent)
        lines[-1] += word
    return [line.rstrip() for line in lines]


def wrap_name(name: str, width: int) -> list[str]:
    """What follows the first line is indented, so that each run stands out."""
    return [name] if cell_len(name) <= width else wrap(name, width, _INDENT)


def least_width(name: str) -> int:
    """The narrowest column in which `wrap_name` keeps each system's name and each option whole."""
    return max(cell_len(piece.rstrip()) for piece in re.split("(?<=[ (])", name)) + len(_INDENT)


def without_folders(text: str) -> str:
    """Cut each absolute path to its last part, since exports leave the machine."""
    return _FOLDERS.sub("…/", text)


def place_of(record: RunRecord, evaluation: Evaluation | None) -> str:
    dataset = [evaluation.dataset + (" (synthetic)" if evaluation.synthetic else "")] if evaluation else []
    return " · ".join([*dataset, record.split, record.task, f"{record.images:,} images"])


def decimals_for(values: Iterable[float]) -> int:
    """Enough that different scores look different, within reason."""
    distinct = {round(value, _MOST_DECIMALS) for value in values}
    return next(
        decimals
        for decimals in range(DECIMALS, _MOST_DECIMALS + 1)
        if len({round(value, decimals) for value in distinct}) == len(distinct)
    )


def number(value: float | None, decimals: int = DECIMALS, signed: bool = False) -> str:
    """What rounds to zero has no sign."""
    return "" if value is None else f"{value:{'+' if signed and round(value, decimals) else ''}z.{decimals}f}"


def with_spread(value: float | None, spread: float | None, decimals: int = DECIMALS) -> str:
    return number(value, decimals) + ("" if spread is None else f"±{number(spread, decimals)}")


def span(interval: tuple[float, float] | None, signed: bool = False, decimals: int = DECIMALS) -> str:
    if interval is None:
        return ""
    return (" to " if signed or round(interval[0], decimals) < 0 else "–").join(
        number(end, decimals, signed) for end in interval
    )


def percent(share: float | None) -> str:
    """0% and 100% are exact."""
    if share is None:
        return ""
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def with_coverage(cell: str, share: float | None) -> str:
    """Padded, so that the scores line up in a column."""
    return cell if share is None or not cell else f"{cell} {f'({percent(share)})':>6}"


def p_value(p: float | None) -> str:
    """Rounded up, so that a p just over the level never looks as if it met it."""
    return "" if p is None else "<0.001" if p < 0.001 else f"{math.ceil(round(p * 1000, 6)) / 1000:.3f}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    if seconds < 99.5:
        return f"{seconds:.0f}s" if seconds >= 1 else "<1s"
    return f"{seconds / 60:.0f}m" if seconds < 99.5 * 60 else f"{seconds / 3600:.1f}h"
