"""The submission file that each edition of the task asks for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ....errors import InputError, suggest

MEMBER = "submission.csv"
STATING_AN_EDITION = "--protocol chooses another, and `protocol` in harness.toml sets one for both eval and submit."
HEADERS = {"captions": ["ID", "Caption"], "concepts": ["ID", "CUIs"]}
# The organizers' checker ends a line wherever str.splitlines does.
LINE_BREAK = re.compile("\r\n|[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]")


@dataclass(frozen=True)
class Edition:
    name: str
    separators: str
    """Those that the organizers accept. We write the first. Only comma-separated files have quotes."""
    strict: bool
    """Whether it takes a zip of one CSV file with an exact header."""
    ordered: bool = False
    """Whether the rows must follow the gold file's order."""


_EDITIONS = {
    "clef2023": Edition("clef2023", "|\t", strict=False),
    "clef2024": Edition("clef2024", ",|", strict=False),
    "clef2025": Edition("clef2025", ",", strict=True),
    "clef2026": Edition("clef2026", ",", strict=True, ordered=True),
}


def choose_edition(asked: str | None, *defaults: str | None) -> Edition:
    """The edition that was asked for, or the first default that is one, or else the latest."""
    if asked not in (None, "quick", *_EDITIONS):
        raise InputError(f"{asked!r} is no edition of the task. {suggest(str(asked), _EDITIONS)} (--protocol)")
    return next((_EDITIONS[name] for name in (asked, *defaults) if name in _EDITIONS), _EDITIONS["clef2026"])


@dataclass(frozen=True)
class Order:
    """The ids that a submission must hold, in their order."""

    ids: Sequence[str]
    origin: str
    """Such as "the gold file's order"."""
