"""Wording that the readers share."""

from collections.abc import Sequence
from pathlib import Path

from ...errors import InputError

_LISTED = 10


def excerpt(text: str, length: int = 60) -> str:
    """The start of a text, in quotes."""
    return repr(text if len(text) <= length else text[:length] + "…")


def some(items: Sequence[object], count: int = 5) -> str:
    """The first few, and how many more there are."""
    more = f" and {len(items) - count:,} more" if len(items) > count else ""
    return ", ".join(map(str, items[:count])) + more


def quoted(names: Sequence[str], count: int = 20) -> str:
    """Names in quotes, with commas between them."""
    return some(list(map(excerpt, names)), count)


def counted(number: int, noun: str) -> str:
    """Such as "1 row" or "1,200 rows"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def at_lines(path: Path, lines: Sequence[int]) -> str:
    """The start of a message about some lines of a file."""
    return f"{path}, line{'s' if len(lines) > 1 else ''} {some(lines)}"


def refuse(problems: Sequence[str]) -> None:
    """Raise the first few problems together, so that they can be corrected in one go."""
    if problems:
        more = [f"… and {len(problems) - _LISTED:,} more."] if len(problems) > _LISTED else []
        raise InputError("\n".join([*problems[:_LISTED], *more]))
