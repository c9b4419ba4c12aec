"""The source behind a plug-in: its file, and the local modules that it imports, directly or not."""

import ast
import contextlib
import importlib.util
import sys
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from ...disk.writing import digest_bytes
from ..blame import is_library

_loaded: dict[Path, str] = {}


class Mentions(NamedTuple):
    """What some code says of the harness."""

    modules: set[str]
    words: set[str]
    """Every name in it."""


def mentions_in(path: Path) -> Mentions:
    """What a file imports from the harness, and the names that it uses."""
    source = path.read_bytes()
    imported = [
        each
        for level, module, names in _imports(source)
        for each in [module, *(f"{module}.{name}" for name in names)]
        if not level and module.partition(".")[0] == "harness"
    ]
    return Mentions(set(imported), _words(source))


@lru_cache(maxsize=512)
def _words(source: bytes) -> set[str]:
    try:
        nodes = ast.walk(ast.parse(source))
    except (SyntaxError, ValueError):
        return set()
    named = (node for node in nodes if isinstance(node, ast.Name | ast.Attribute | ast.alias))
    return {word for node in named for field in ("id", "attr", "name") for word in getattr(node, field, "").split(".")}


def remember_modules(plugin: Path) -> None:
    """Note the content of a plug-in's modules, and drop any bytecode that might predate it."""
    for path in with_imports([plugin]) - {plugin}:
        content = digest_bytes(path.read_bytes())
        if _loaded.get(path) != content and not is_library(path):
            with contextlib.suppress(OSError):
                Path(importlib.util.cache_from_source(str(path))).unlink()
        _loaded[path] = content


def forget_edited_modules() -> None:
    """In a notebook, make plug-ins import their edited modules again, or new keys would label old code."""
    if all(path.exists() and digest_bytes(path.read_bytes()) == content for path, content in _loaded.items()):
        return
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        if file and name != "__main__" and Path(file).resolve() in _loaded:
            del sys.modules[name]
    _loaded.clear()


def with_imports(paths: list[Path]) -> set[Path]:
    """These files, and the local modules that they import at any depth."""
    found: set[Path] = set()
    while paths:
        path = paths.pop()
        if path not in found:
            found.add(path)
            paths += _local_imports(path)
    return found


@lru_cache(maxsize=512)
def _imports(source: bytes) -> list[tuple[int, str, list[str]]]:
    """Each import statement, at any depth, as (level, module, names)."""
    try:
        pending: list[ast.AST] = [ast.parse(source)]
    except (SyntaxError, ValueError):
        return []
    found: list[tuple[int, str, list[str]]] = []
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Import):
            found += [(0, alias.name, []) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            found.append((node.level, node.module or "", [alias.name for alias in node.names]))
        else:
            pending += [child for child in ast.iter_child_nodes(node) if not isinstance(child, ast.expr)]
    return found


def _local_imports(path: Path) -> Iterator[Path]:
    for level, module, names in _imports(path.read_bytes()):
        parts = module.split(".") if module else []
        root = path.parents[level - 1] if level else _import_root(parts[0], path)
        if root is None:
            continue
        target = root.joinpath(*parts)
        submodules = [_module_file(target / name) for name in names]
        yield from filter(None, submodules)
        # A package's __init__ counts for `from . import x` only where x comes from it.
        depths = range(1, len(parts) + 1) if parts or all(submodules) else [0]
        yield from filter(None, (_module_file(root.joinpath(*parts[:depth])) for depth in depths))


def _module_file(stem: Path) -> Path | None:
    files = [stem / "__init__.py", stem.with_name(f"{stem.name}.py")]
    return next((file.resolve() for file in files if file.is_file()), None)


def _import_root(top: str, importer: Path) -> Path | None:
    """The folder that holds the top-level module, unless that is somebody else's library."""
    if top == "harness" or top in sys.stdlib_module_names:
        return None
    try:
        found = importlib.util.find_spec(top)
    except (ImportError, ValueError):
        found = None
    if found is None:
        return importer.parent
    places = [*(found.submodule_search_locations or []), *([found.origin] if found.has_location else [])]
    if not places:
        return None
    place = Path(str(places[0])).resolve()
    return place.parent if importer.is_relative_to(place) or not is_library(place) else None
