"""The constants in frozen_keys.toml, which keep the keys of the built-ins' first versions from ever moving."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any

FIRST_VERSION = "1"


def frozen_digests(built_in: type) -> dict[str, str]:
    """The digests that stand for the class's code, by name. Empty if it is not listed."""
    entry = _table()["classes"].get(built_in.__qualname__)
    return {name: _table()["digests"][name] for name in entry["files"].split()} if entry else {}


def always_keyed_options(built_in: type) -> list[str] | None:
    """The options that the class's keys hold whatever their values. None if it is not listed."""
    entry = _table()["classes"].get(built_in.__qualname__)
    return entry["options"].split() if entry else None


@cache
def _table() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
