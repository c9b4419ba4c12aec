"""Settings, suites and dataset descriptions."""

import tomllib
from pathlib import Path
from typing import Any

from ...errors import InputError
from .text import read_text

_MAX_DEPTH = 32


def read_toml(path: Path) -> dict[str, Any]:
    too_deep = InputError(f"{path} nests lists or tables over {_MAX_DEPTH} deep. Flatten them.")
    try:
        table = tomllib.loads(read_text(path))
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML: {error}. Correct the file.") from None
    # Dotted keys nest without the parser's recursion, and would overflow whatever reads them next.
    level: list[object] = [table]
    for _ in range(_MAX_DEPTH):
        nested = [each for each in level if isinstance(each, dict | list)]
        level = [inner for each in nested for inner in (each.values() if isinstance(each, dict) else each)]
    if level:
        raise too_deep
    return table
