"""Arguments that the Python functions share."""

import os
from collections.abc import Sequence

PathLike = str | os.PathLike[str]
Plugins = PathLike | type | Sequence[PathLike | type] | None


def sort_plugins(plugin: object) -> tuple[list[object], list[type]]:
    """The files and the classes among what was given as `plugin`."""
    given = [] if plugin is None else list(plugin) if isinstance(plugin, list | tuple) else [plugin]
    return [each for each in given if not isinstance(each, type)], [each for each in given if isinstance(each, type)]
