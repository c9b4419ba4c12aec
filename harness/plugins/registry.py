"""The one registry of systems, metrics and protocols: built-in, installed or in a file."""

import importlib.util
import re
import sys
from collections.abc import Iterable
from contextlib import redirect_stdout
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Literal, overload

from ..console import warn
from ..disk.writing import digest
from ..errors import InputError, suggest
from .blame import describe, file_of, place_of
from .identity.built_in import ENTRY_POINT_GROUP
from .identity.source import forget_edited_modules, remember_modules
from .metric import Metric, Protocol
from .options import Options
from .system import Part

_KINDS: dict[str, type] = {"system": Part, "metric": Metric, "protocol": Protocol}


class Registry:
    def __init__(self, files: Iterable[str] = (), classes: Iterable[type] = ()) -> None:
        self.systems: dict[str, type[Part]] = {}
        self.metrics: dict[str, type[Metric]] = {}
        self.protocols: dict[str, type[Protocol]] = {}
        self.broken: list[str] = []
        forget_edited_modules()
        # Ours first, so that a clash is reported against the newcomer.
        points = sorted(
            entry_points(group=ENTRY_POINT_GROUP), key=lambda p: (not p.value.startswith("harness."), p.name)
        )
        for point in points:
            try:
                with redirect_stdout(sys.stderr):
                    self._add_all(point.load())
            except (Exception, SystemExit) as error:
                # One broken package must not stop the commands that do not use it.
                reason = error if isinstance(error, InputError) else describe(error, _module_file(point.module))
                self.broken.append(f"The installed plug-in {point.name} did not load: {reason}")
                warn(self.broken[-1])
        for path in dict.fromkeys(Path(file).expanduser().resolve() for file in files):
            if not self._add_all(_load_file(path)):
                raise InputError(
                    f"{path} defines no plug-in. Subclass harness.Tagger, harness.Captioner or harness.Metric, "
                    'and give the class a name: name = "mine".'
                )
        for cls in classes:
            self.add(cls)

    def add(self, cls: type) -> None:
        kind = next((kind for kind, base in _KINDS.items() if issubclass(cls, base)), None)
        if kind is None:
            raise InputError(f"{place_of(cls)}: subclass harness.Tagger, harness.Captioner or harness.Metric.")
        name = vars(cls).get("name")
        if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
            raise InputError(f"{place_of(cls)}: the name {name!r} must be letters, digits and _, as in my_system.")
        options = getattr(cls, "Options", Options)
        if not (isinstance(options, type) and issubclass(options, Options)):
            raise InputError(f"{place_of(cls)}: write the options as `class Options(harness.Options):`.")
        table = self._table(kind)
        known = table.get(name)
        if known and (file_of(known), known.__qualname__) != (file_of(cls), cls.__qualname__):
            raise InputError(f"{place_of(cls)}: the {kind} name {name} is taken by {place_of(known)}. Choose another.")
        table[name] = cls

    @overload
    def get(self, kind: Literal["system"], name: str) -> type[Part]: ...
    @overload
    def get(self, kind: Literal["metric"], name: str) -> type[Metric]: ...
    @overload
    def get(self, kind: Literal["protocol"], name: str) -> type[Protocol]: ...
    def get(self, kind: str, name: str) -> type:
        table = self._table(kind)
        if name not in table:
            hint = f"There is no {kind} named {name!r}. {suggest(name, table)} Your own needs --plugin FILE."
            raise InputError("\n".join([hint, *self.broken]))
        return table[name]

    def _table(self, kind: str) -> dict[str, type]:
        return getattr(self, f"{kind}s")

    def _add_all(self, loaded: ModuleType | type) -> int:
        members = vars(loaded).values() if isinstance(loaded, ModuleType) else [loaded]
        classes = [
            member
            for member in members
            if isinstance(member, type) and issubclass(member, tuple(_KINDS.values())) and "name" in vars(member)
        ]
        for cls in classes:
            self.add(cls)
        return len(classes)


def _module_file(name: str) -> Path | None:
    try:
        found = importlib.util.find_spec(name.partition(".")[0])
    except (ImportError, ValueError):
        return None
    return Path(found.origin).resolve() if found and found.origin else None


def _load_file(path: Path) -> ModuleType:
    if not path.is_file():
        raise InputError(f"The plug-in file {path} does not exist. Check --plugin and harness.toml.")
    # Last, so that a neighbour such as tokenizers.py cannot hide a library.
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    importlib.invalidate_caches()
    module = ModuleType(f"harness_plugin_{digest(str(path))[:12]}")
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
