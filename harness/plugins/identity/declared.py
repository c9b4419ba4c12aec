"""The versions that classes declare, read from their files without running them."""

import ast
import importlib.util
import re
from functools import cache
from pathlib import Path

from .frozen_keys import FIRST_VERSION
from .tools import TOOLS

_RAISED = re.compile(rb'\bversion = "(?!1")')


def version_in_file(path: Path, qualname: str) -> str | None:
    """What a user's class declares now. None if that cannot be told."""
    try:
        [found] = [each for each in _classes(path) if each.name == qualname.rpartition(".")[2]]
        return _declared(found, "version") or "none"
    except (OSError, SyntaxError, ValueError):
        return None


def raised_tools() -> dict[str, str]:
    """The version of each tool that is past its first."""
    return {name: tool.version for name, tool in TOOLS.items() if tool.version != FIRST_VERSION}


def declared_by_built_in(name: str) -> str:
    """The version that the built-in of this name declares."""
    return _raised_built_ins().get(name, FIRST_VERSION)


@cache
def _raised_built_ins() -> dict[str, str]:
    raised = {}
    for package, prefix in [("harness.systems", ""), ("harness.metrics", "metric ")]:
        found = importlib.util.find_spec(package)
        for path in Path(found.origin).parent.rglob("*.py") if found and found.origin else []:
            for each in _classes(path) if _RAISED.search(path.read_bytes()) else []:
                if (name := _declared(each, "name")) and (version := _declared(each, "version")):
                    raised[prefix + name] = version
    return raised


def _classes(path: Path) -> list[ast.ClassDef]:
    return [node for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.ClassDef)]


def _declared(cls: ast.ClassDef, attribute: str) -> str | None:
    for node in cls.body:
        targets = node.targets if isinstance(node, ast.Assign) else [getattr(node, "target", None)]
        if any(isinstance(target, ast.Name) and target.id == attribute for target in targets):
            return str(ast.literal_eval(node.value))  # type: ignore[attr-defined]
    return None
