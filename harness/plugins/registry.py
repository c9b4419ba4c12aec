"""The one registry of systems, metrics and protocols: built-in, installed or in a file."""

import importlib.util
import re
import sys
from collections.abc import Callable, Iterable
from contextlib import redirect_stdout
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Literal, overload

from ..console import warn
from ..errors import InputError, suggest
from .blame import describe, file_of, place_of
from .given import FunctionSystem, function_in_file, system_for
from .identity.built_in import ENTRY_POINT_GROUP, is_built_in
from .identity.source import forget_edited_modules, with_imports
from .loading import load_file
from .metric import Metric, Protocol
from .options import Options
from .system import Part, System

_KINDS: dict[str, type] = {"system": Part, "metric": Metric, "protocol": Protocol}


class Registry:
    """Every plug-in that a command can name: the built-in and installed ones, and those of its files and classes."""

    def __init__(self, files: Iterable[str] = (), classes: Iterable[type] = ()) -> None:
        self.systems: dict[str, type[Part]] = {}
        self.metrics: dict[str, type[Metric]] = {}
        self.protocols: dict[str, type[Protocol]] = {}
        self.broken: list[str] = []
        """Why each installed plug-in that failed did not load."""
        self.on_function: Callable[[type[System]], None] = lambda cls: None
        """Called with each function's new system, whose task is known only once it has seen images."""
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
            if not self._add_all(load_file(path)):
                raise InputError(
                    f"{path} defines no plug-in. Subclass harness.Tagger, harness.Captioner or harness.Metric, "
                    'and give the class a name: name = "mine".'
                )
        for cls in classes:
            self.add(cls)

    def add(self, cls: type) -> None:
        """Register a plug-in class under its name, which no other may have."""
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

    @property
    def files(self) -> set[Path]:
        """The files that the user's plug-ins are written in, with the local modules that they import."""
        classes = [*self.systems.values(), *self.metrics.values(), *self.protocols.values()]
        return with_imports([file for cls in classes if not is_built_in(cls) and (file := file_of(cls))])

    def add_object(self, source: object, name: str | None) -> type[Part]:
        """Register a function, a pipeline or a plug-in's instance, under a free name that is close to `name`."""
        return self._add_given(system_for(source, name, taken=self.systems))

    def _add_given(self, cls: type[System]) -> type[System]:
        if cls.task is None and issubclass(cls, FunctionSystem):
            self.on_function(cls)
        self.systems[cls.name] = cls
        return cls

    @overload
    def get(self, kind: Literal["system"], name: str) -> type[Part]: ...
    @overload
    def get(self, kind: Literal["metric"], name: str) -> type[Metric]: ...
    @overload
    def get(self, kind: Literal["protocol"], name: str) -> type[Protocol]: ...
    def get(self, kind: str, name: str) -> type:
        """The plug-in of this name. A system may also be a function in a file, as in my_model.py:predict."""
        table = self._table(kind)
        if name not in table and kind == "system" and (function := function_in_file(name)):
            self._add_given(function)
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
