"""What release 0.1 knew of its built-in plug-ins, so that its keys and runs stay valid."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any

VERSION = "1"


@cache
def _table() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))


def files_of(built_in: type) -> dict[str, str]:
    """The digest of each file that the class was keyed by. Empty for a later class."""
    names = _table()["classes"].get(built_in.__qualname__, {}).get("files", "").split()
    return {name: _table()["files"][name][0] for name in names}


def options_of(built_in: type) -> list[str] | None:
    entry = _table()["classes"].get(built_in.__qualname__)
    return entry["options"].split() if entry else None


@cache
def names() -> frozenset[str]:
    return frozenset(entry["name"] for entry in _table()["classes"].values() if "name" in entry)


def had(name: str) -> bool:
    """Whether one of its systems, metrics or protocols had this name."""
    return name in names() or name in ("stored", "quick", "clef2023", "clef2024", "clef2025", "clef2026")


@cache
def _digest_starts() -> frozenset[str]:
    return frozenset(digest[:16] for digests in _table()["files"].values() for digest in digests)


def is_its_file(digest: str) -> bool:
    return digest[:16] in _digest_starts()
