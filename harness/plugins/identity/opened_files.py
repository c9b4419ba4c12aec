"""Hearing which files a user's code opens, through Python's audit events and safetensors' one entry point."""

import glob
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any, Literal

from ..blame import is_library

Access = Literal["read", "written", "listed"]
Listener = Callable[[str, Access], None]
"""Gets a path as the code spelled it, or for a listing a glob pattern."""

_WRITING = os.O_WRONLY | os.O_TRUNC | os.O_APPEND | os.O_CREAT
_EVENTS = {"open", "sqlite3.connect", "os.listdir", "glob.glob", "pathlib.Path.glob", "pathlib.Path.rglob"}
_SYSTEM = ("/proc/", "/sys/", "/dev/", "/etc/", "/usr/lib/", "/usr/share/", "/System/")
_listeners: list[Listener] = []
_busy = threading.local()


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Inside this block, and outside any inner one, the listener hears of each file just before it is opened."""
    _install()
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


@cache
def _install() -> None:
    import safetensors

    sys.addaudithook(_audit)
    # It opens files in Rust. The class does its work in __new__, so __init__ is free to take the same arguments.
    with suppress(TypeError):
        safetensors.safe_open.__init__ = lambda self, filename, *_, **__: _audit("open", (filename, "r", os.O_RDONLY))  # type: ignore[method-assign]


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if not _listeners or event not in _EVENTS or getattr(_busy, "is_set", False):
        return
    _busy.is_set = True
    try:
        # An error here would be raised from the user's own call.
        with suppress(OSError, TypeError, ValueError, IndexError):
            if _is_for_the_user(sys._getframe(1)):
                _report(event, os.fsdecode(arguments[0] or "."), arguments)
    finally:
        _busy.is_set = False


def _report(event: str, path: str, arguments: tuple[Any, ...]) -> None:
    absolute = os.path.abspath(path)
    if absolute.startswith(_SYSTEM) or is_library(Path(absolute)) or _is_a_librarys_own(absolute):
        return
    if event == "open":
        _listeners[-1](path, "written" if arguments[2] & _WRITING else "read")
    elif event == "sqlite3.connect":
        _listeners[-1](path.removeprefix("file:").partition("?")[0], "read")
    elif event == "glob.glob":
        _listeners[-1](path, "listed")
    else:
        pattern = "*" if event == "os.listdir" else f"**/{arguments[1]}" if "rglob" in event else str(arguments[1])
        _listeners[-1](os.path.join(glob.escape(path), pattern), "listed")


def _is_for_the_user(frame: FrameType | None) -> bool:
    """False where the harness reads its own files or the dataset, and where Python imports or prints a traceback."""
    while frame:
        module, file = str(frame.f_globals.get("__name__")), frame.f_code.co_filename
        if module.startswith(("importlib", "_frozen_importlib", "linecache", "tempfile")):
            return False
        if module.startswith("harness.") and module != __name__:
            # These call the user's code, and an installed plug-in's frames look like a library's.
            return module.startswith(("harness.execution.running", "harness.plugins.given"))
        if module != __name__ and not file.startswith("<frozen") and not _is_library_file(file):
            return True
        frame = frame.f_back
    return True


@cache
def _is_library_file(file: str) -> bool:
    return os.path.isfile(file) and is_library(Path(file).resolve())


def _is_a_librarys_own(path: str) -> bool:
    """Whether it is among the tokens, settings and caches that libraries hide in the home folder."""
    hidden = os.path.join(Path.home(), ".")
    return path.startswith(hidden) and not os.getcwd().startswith(hidden)
