"""The code of a class that was typed into a notebook, and so has no file."""

import inspect
import marshal
import re
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from types import CellType, FunctionType

from ...disk.writing import digest_bytes
from ..blame import is_library
from ..options import Options
from .reachable import Named, nested_code, unwrapped
from .source import Mentions

_PLAIN = (str, int, float, tuple, list, dict)
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+(?=[>;,])")


def describe_unfiled(cls: type) -> tuple[list[str], Mentions]:
    """Its members, and whatever of the user's own they use: functions, classes, objects and values.

    Stored keys depend on this form.
    """
    described: list[str] = []
    pending: list[Named] = _members(cls, "")
    seen_names: set[str] = set()
    entered: dict[int, object] = {id(cls): cls}
    mentions = Mentions(set(), set())
    while pending:
        name, value = pending.pop()
        if name in seen_names:
            continue
        seen_names.add(name)
        value = unwrapped(value)
        home = value.__name__ if inspect.ismodule(value) else getattr(value, "__module__", None)
        if isinstance(home, str) and home.partition(".")[0] == "harness":
            mentions.modules.add(home)
            mentions.words.add(getattr(value, "__name__", type(value).__name__))
            if home.startswith(("harness.systems", "harness.metrics", "harness.toolkit")):
                continue
        if inspect.isfunction(value):
            described += _function(name, value)
            mentions.words.update(
                word for code in nested_code(value.__code__) for each in code.co_names for word in each.split(".")
            )
        elif isinstance(value, _PLAIN):
            described.append(f"{name}={value!r}")
        elif isinstance(value, set | frozenset) and all(isinstance(each, str | int | float) for each in value):
            described.append(f"{name}={sorted(map(repr, value))}")
        if id(value) not in entered:
            entered[id(value)] = value
            pending += _used_by(name, value, cls)
    # A function or an object inside a list shows its address, which differs in every process.
    return [_ADDRESS.sub("", text) for text in described], mentions


def _function(name: str, function: FunctionType) -> Iterator[str]:
    for code in nested_code(function.__code__):
        constants = [item for item in code.co_consts if not inspect.iscode(item)]
        yield digest_bytes(marshal.dumps((name, code.co_code, code.co_names, constants), 2))
    yield repr(function.__defaults__)
    if function.__kwdefaults__:
        yield repr(function.__kwdefaults__)


def _used_by(name: str, value: object, plugin: type) -> list[Named]:
    if inspect.isfunction(value):
        return _names_in(name, value) if _is_users(value.__module__, plugin) else []
    if isinstance(value, type):
        bases = [base for base in value.__mro__[:-1] if _is_users(base.__module__, plugin)]
        return [member for base in bases for member in _members(base, f"{name}.{base.__name__}.")]
    if isinstance(value, partial):
        return [(f"{name}.func", value.func), (f"{name}.arguments", (value.args, value.keywords))]
    if inspect.ismethod(value):
        return [(f"{name}.func", value.__func__), (f"{name}.self", value.__self__)]
    if isinstance(value, dict | list | tuple):
        items = value.values() if isinstance(value, dict) else value
        return [(f"{name}[{index}]", item) for index, item in enumerate(items) if callable(item)]
    if _is_users(type(value).__module__, plugin) and not isinstance(value, Options):
        # Containers and private attributes are left out, since objects keep their caches there.
        fields = getattr(value, "__dict__", {}).items()
        own = [(f"{name}.{key}", each) for key, each in fields if key[0] != "_" and not isinstance(each, list | dict)]
        return [(f"{name}.type", type(value)), *own]
    return []


def _names_in(name: str, function: FunctionType) -> list[Named]:
    names = {used for code in nested_code(function.__code__) for used in code.co_names}
    home = f"{function.__module__} " if _is_local(function.__module__) else ""
    found: list[Named] = []
    for used in sorted(names & function.__globals__.keys()):
        value = function.__globals__[used]
        found.append((f"global {home}{used}", value))
        if inspect.ismodule(value) and _is_local(value.__name__):
            found += [
                (f"global {value.__name__} {each}", vars(value)[each]) for each in sorted(names & vars(value).keys())
            ]
    for variable, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        if variable != "__class__":
            found += [(f"{name} {variable}", content) for content in _content(cell)]
    return found


def _content(cell: CellType) -> list[object]:
    try:
        return [cell.cell_contents]
    except ValueError:
        return []


def _members(cls: type, prefix: str) -> list[Named]:
    """Of the special members only those that the user wrote, and of an `Options` class only the methods."""
    return [
        (prefix + name, value)
        for name, value in vars(cls).items()
        if not (name.startswith("__") or issubclass(cls, Options)) or _is_written_in(cls, unwrapped(value))
    ]


def _is_written_in(cls: type, value: object) -> bool:
    return inspect.isfunction(value) and value.__module__ == cls.__module__ and "__annotate" not in value.__name__


def _is_users(module: str, plugin: type) -> bool:
    return module == plugin.__module__ or _is_local(module)


def _is_local(module: str) -> bool:
    path = _file_of(module)
    return path is not None and module.partition(".")[0] != "harness" and not is_library(path)


def _file_of(module: str) -> Path | None:
    file = getattr(sys.modules.get(module), "__dict__", {}).get("__file__")
    return Path(file).resolve() if file else None
