"""The values in memory that a user's code can reach: globals, closures and attributes, at any depth."""

import dis
import inspect
import sys
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from ..base import Plugin
from ..blame import is_library
from ..options import Options

Named = tuple[str, object]
"""A value, with the name of the variable that it was reached through."""

LITERAL = ""
"""In place of a variable's name, for a string that is written in the code or given as an option."""

PLAIN = (str, bytes, bytearray, int, float, complex, type(None), PurePath)
_MODES = ("training", "kernels_mode")
"""The attributes that `train()` and `eval()` set, in torch and in transformers."""
_WRITING = {"append", "extend", "write_text", "write_bytes", "a", "ab", "w", "wb"}


class Seen(NamedTuple):
    """Stands for an object that was reached before, and tells which."""

    variable: str
    position: int


def is_array(value: object) -> bool:
    """Whether it is a tensor or a numpy array of numbers. Neither library is imported for the question."""
    numpy, torch = sys.modules.get("numpy"), sys.modules.get("torch")
    if numpy and isinstance(value, numpy.ndarray):
        return not value.dtype.hasobject
    return bool(torch) and isinstance(value, torch.Tensor)  # type: ignore[union-attr]


def is_network(value: object) -> bool:
    """Whether it is a torch module."""
    torch = sys.modules.get("torch")
    return bool(torch) and isinstance(value, torch.nn.Module)  # type: ignore[union-attr]


def nested_code(code: object) -> Iterator[CodeType]:
    """A function's code, and that of the functions and comprehensions inside it."""
    if inspect.iscode(code):
        yield code
        for constant in code.co_consts:
            yield from nested_code(constant)


def unwrapped(value: object) -> object:
    """The function behind a property, a static or class method, or a cache."""
    if isinstance(value, cached_property):
        return value.func
    if isinstance(value, property | staticmethod | classmethod):
        return value.fget if isinstance(value, property) else value.__func__
    return value.__wrapped__ if type(value).__name__ == "_lru_cache_wrapper" else value  # type: ignore[attr-defined]


class Walk:
    """A walk from some values to everything that they hold and, for the user's functions, that they name.

    `selves` are what `self.name` may refer to in those functions: a plug-in's class, an instance, its options.
    Without `thorough` it keeps to attributes and stops at torch modules, which is enough to find those, and quick.
    """

    def __init__(self, selves: Sequence[object] = (), thorough: bool = True) -> None:
        self._selves, self._thorough = selves, thorough
        # A plug-in that was installed with pip is still the user's code.
        self._own_packages = {each.__module__.partition(".")[0] for each in selves if isinstance(each, type)}

    def starting_at(self, roots: Iterable[Named]) -> Iterator[Named]:
        """Each value, in an order that depends only on the values."""
        pending = deque(roots)
        # The objects are kept, or a temporary one's id could be given to another.
        met: dict[int, tuple[Seen, object]] = {}
        counts = Counter[str]()
        while pending:
            variable, value = pending.popleft()
            if isinstance(value, PLAIN):
                yield variable, value
            elif id(value) in met:
                yield variable, met[id(value)][0]
            else:
                # Whether two equal tuples are one object is the interpreter's affair.
                if not isinstance(value, tuple):
                    counts[variable] += 1
                    met[id(value)] = Seen(variable, counts[variable]), value
                yield variable, (value := unwrapped(value))
                if isinstance(value, FunctionType):
                    pending += self._named_by(variable, value)
                else:
                    pending += ((variable, each) for each in self._held_by(value))

    def is_users(self, module: object) -> bool:
        """Whether the module of this name is the user's, and neither a library's nor the harness's."""
        package = str(module).partition(".")[0]
        if package == "harness" or package in sys.stdlib_module_names:
            return False
        about = getattr(sys.modules.get(package), "__dict__", {})
        place = about.get("__file__") or next(iter(about.get("__path__", ())), None)
        return package in self._own_packages or not (place and _is_library(place))

    def _named_by(self, variable: str, function: FunctionType) -> list[Named]:
        closure: dict[str, object] = {}
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # a variable that has no value yet
                closure[name] = cell.cell_contents
        if not self.is_users(function.__globals__.get("__name__")):
            # A library's decorator holds the user's function in its closure.
            return [(variable, each) for each in closure.values() if callable(each)]
        words = _words_of(function.__code__)
        found = words.among(closure) + words.among(function.__globals__)
        found += words.among({name: sys.modules[name] for name in words.imported if name in sys.modules})
        # Of a module or a plug-in, only the members that the function names. The list grows with what they hold.
        holders = [*self._selves, *(value for _, value in found if self._is_namespace(value))]
        for holder in holders:
            members = words.among(_members_of(holder))
            found += [(LITERAL, value) for _, value in members] if isinstance(holder, Options) else members
            if isinstance(holder, type):
                found += [each for base in holder.__mro__[1:] for each in words.among(self._users_members(base))]
            holders += [value for _, value in members if self._is_namespace(value) and value not in holders]
        defaults = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
        return [*found, *((variable, each) for each in defaults), *((LITERAL, text) for text in words.literals)]

    def _is_namespace(self, value: object) -> bool:
        if isinstance(value, ModuleType):
            return self.is_users(value.__name__)
        return isinstance(value, type) and issubclass(value, Plugin) and self.is_users(value.__module__)

    def _users_members(self, cls: type) -> Mapping[str, object]:
        return vars(cls) if self.is_users(cls.__module__) else {}

    def _held_by(self, value: Any) -> Iterable[object]:
        if isinstance(value, ModuleType) or is_array(value):
            return []
        if isinstance(value, type):
            bases = [] if issubclass(value, Plugin | Options) else value.__mro__
            members = [entry for base in bases for entry in self._users_members(base).items()]
            return [each for name, each in members if name[:2] != "__" or isinstance(each, FunctionType)]
        if isinstance(value, MethodType):
            return [value.__func__, value.__self__]
        if isinstance(value, dict):
            return [*value, *value.values(), *getattr(value, "__dict__", {}).values()]
        if isinstance(value, set | frozenset):
            return sorted(value, key=repr)
        if isinstance(value, list | tuple | deque):
            return value
        if type(value).__module__.startswith("harness."):
            # Such as a dataset, whose content is in the keys and whose caches fill as it is used.
            return []
        if is_network(value):
            # Whether it is in training mode says nothing about what it has learned.
            attributes = [each for name, each in vars(value).items() if not name.endswith(_MODES)]
            return [type(value), *attributes, *value.parameters(), *value.buffers()] if self._thorough else []
        if self._thorough:
            # What pickle would store also covers native objects, such as a DataFrame's columns or a booster's trees.
            with suppress(Exception):
                if isinstance(recipe := value.__reduce_ex__(4), tuple):
                    return [type(value), *recipe[1:3], *(list(items or ()) for items in recipe[3:5])]
        wrapped = [getattr(value, name, None) for name in ("func", "args", "keywords")] if _is_partial(value) else []
        return [type(value), *_members_of(value).values(), *wrapped]


def _is_partial(value: object) -> bool:
    return type(value).__name__ in ("partial", "partialmethod")


def _members_of(holder: object) -> Mapping[str, object]:
    members = getattr(holder, "__dict__", None)
    return members if isinstance(members, Mapping) else {}


@lru_cache(maxsize=1024)
def _is_library(file: str) -> bool:
    return is_library(Path(file).resolve())


class _Words(NamedTuple):
    """The names and strings in a function's code."""

    names: list[str]
    only_written: set[str]
    """Those that are only appended to, or opened for writing: a list of losses, or a log's path."""
    imported: list[str]
    literals: list[str]

    def among(self, members: Mapping[str, object]) -> list[Named]:
        found = [(name, members[name]) for name in self.names if name in members]
        return [each for each in found if each[0] not in self.only_written or not isinstance(each[1], _WRITABLE)]


_WRITABLE = (list, str, PurePath)


@lru_cache(maxsize=4096)
def _words_of(code: CodeType) -> _Words:
    names, literals, imported, read = set[str](), set[str](), set[str](), set[str]()
    for each in nested_code(code):
        steps = [step for step in dis.get_instructions(each) if step.opname.startswith(("LOAD_", "IMPORT_"))]
        steps = [step for step in steps if step.argval != "open" and step.opname != "LOAD_CLOSURE"]
        for step, following in zip(steps, [*steps[1:], None], strict=False):
            is_written = following is not None and isinstance(following.argval, str) and following.argval in _WRITING
            words = step.argval if isinstance(step.argval, tuple | frozenset) else [step.argval]
            for word in words if not step.opname.startswith("LOAD_FAST") else ():
                if isinstance(word, str):
                    (literals if step.opname == "LOAD_CONST" else names).add(word)
                    read.update([] if is_written else [word])
                    imported.update([word, word.partition(".")[0]] if step.opname == "IMPORT_NAME" else [])
    # A string may be an attribute's name, as in getattr(self, "head").
    every = names | literals | imported
    return _Words(sorted(every), every - read, sorted(imported), sorted(literals & read))
