"""Turning a plug-in's exception into a message that points into its file."""

import errno
import inspect
import sys
import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

from ..data.images import read_by
from ..errors import HarnessError, InputError, Unavailable
from ..memory import is_out_of_memory

CORE = Path(__file__).resolve().parent.parent
_LIBRARIES = [Path(sysconfig.get_path(name)).resolve() for name in ("stdlib", "purelib", "platlib")]


def is_library(path: Path) -> bool:
    """Whether the file belongs to Python or to an installed package."""
    return "site-packages" in path.parts or any(path.is_relative_to(folder) for folder in _LIBRARIES)


def file_of(cls: type) -> Path | None:
    """The file that a class is written in. None for one that was typed into a notebook."""
    try:
        path = Path(inspect.getfile(cls))
    except (TypeError, OSError):
        return None
    return path.resolve() if path.is_file() else None


def place_of(cls: type, method: str | None = None) -> str:
    """Where a class or its method is written, as file:line."""
    try:
        target = getattr(cls, method) if method and method in vars(cls) else cls
        return f"{inspect.getfile(target)}:{inspect.getsourcelines(target)[1]}"
    except (TypeError, OSError):
        return str(file_of(cls) or cls.__qualname__)


def describe(error: BaseException, home: Path | None) -> str:
    """The error, after the last line of the plug-in's own code that it passed through."""
    if isinstance(error, SyntaxError) and error.filename:
        return f"{error.filename}:{error.lineno}: SyntaxError: {error.msg}"
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if home and (path := Path(frame.filename).resolve()).is_relative_to(home.parent)
        if path == home or (path.is_file() and not path.is_relative_to(CORE) and is_library(path) == is_library(home))
    ]
    place = f"{frames[-1].filename}:{frames[-1].lineno}: " if frames else f"{home}: " if home else ""
    return f"{place}{error}" if isinstance(error, InputError) else f"{place}{type(error).__name__}: {error}"


@contextmanager
def blame(cls: type, action: str) -> Iterator[None]:
    """Around every call into a plug-in. What it prints goes to standard error, clear of the results."""
    try:
        with redirect_stdout(sys.stderr), read_by(getattr(cls, "name", cls.__name__)):
            yield
    except HarnessError:
        raise
    except (Exception, SystemExit) as error:
        if is_out_of_memory(error) or (isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)):
            raise
        message = f"{getattr(cls, 'name', cls.__name__)} failed in {action}: {describe(error, file_of(cls))}"
        if isinstance(error, ModuleNotFoundError):
            raise Unavailable(f"{message}. Install that package with pip.") from error
        if isinstance(error, AttributeError) and isinstance(error.obj, cls) and action != "fit":
            message += ". Attributes set in fit are not kept: return the values, and read them from self.state"
        kind = InputError if isinstance(error, NotImplementedError) else HarnessError
        raise kind(f"{message}. (HARNESS_DEBUG=1 shows the traceback.)") from error
