"""Running a user's file as a module."""

import importlib
import sys
from contextlib import redirect_stdout
from pathlib import Path
from types import ModuleType

from ..disk.writing import digest
from ..errors import InputError
from .blame import describe
from .identity.source import remember_modules

_PREFIX = "harness_plugin_"
_folders: list[Path] = []
"""Those that were added to the path."""


def is_loaded_from_file(cls: type) -> bool:
    """Whether the harness ran its file, so that nobody else has touched its globals."""
    return cls.__module__.startswith(_PREFIX)


def load_file(path: Path) -> ModuleType:
    """Run the file afresh, with its folder on the path for its own imports."""
    if not path.is_file():
        raise InputError(f"The plug-in file {path} does not exist. Check --plugin and harness.toml.")
    _put_on_path(path.parent)
    importlib.invalidate_caches()
    module = ModuleType(f"{_PREFIX}{digest(str(path))[:12]}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    try:
        remember_modules(path)
        # Compiled afresh: cached bytecode misses an edit that keeps the size and the second.
        with redirect_stdout(sys.stderr):
            exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        raise InputError(f"The plug-in did not load: {describe(error, path)}") from error
    return module


def _put_on_path(folder: Path) -> None:
    """After the libraries, which a neighbour such as tokenizers.py must not hide, and before other plug-ins."""
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
        _folders.append(folder)
    for other in {each for each in _folders if each != folder and str(each) in sys.path}:
        sys.path.remove(str(other))
        sys.path.append(str(other))
        # Two projects in one notebook may each have a model.py.
        for name in {file.stem for file in folder.glob("*.py")} & {file.stem for file in other.glob("*.py")}:
            if getattr(sys.modules.get(name), "__file__", None) == str(other / f"{name}.py"):
                del sys.modules[name]
