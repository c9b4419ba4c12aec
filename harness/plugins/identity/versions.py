"""What stands for a plug-in's code in its key, so that work is done again exactly when the code has changed.

There are three cases, in `code_of`: a built-in counts by its version, a user's class by the version that it declares,
and any other class by its source. A user's class also follows the versions of the built-ins and tools that it uses.
"""

import importlib.util
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from ...disk.writing import digest, digest_bytes
from ..base import Plugin
from ..blame import CORE, file_of
from ..options import Options, added_mark
from ..system import Part
from .built_in import built_ins, is_built_in
from .declared import raised_tools, version_in_file
from .frozen_keys import FIRST_VERSION, always_keyed_options, frozen_digests
from .source import Mentions, mentions_in, with_imports
from .tools import TOOLS
from .unfiled import describe_unfiled

_BUILT_IN_PACKAGES = ("harness.systems", "harness.metrics")


@dataclass(frozen=True)
class Code:
    """The code of one class, as keys and run records see it."""

    digest: str
    """Independent of where the files lie, so that moving a project reruns nothing. Stored keys depend on its form."""
    files: frozenset[Path]
    """The files whose every edit makes a row stale."""
    versions: dict[str, str]
    """The versions that the digest stands on: of built-ins, of tools, and of the user's classes as "file:class"."""


def code_of(cls: type[Plugin], by_source: bool = False) -> Code:
    """The code of any plug-in. With `by_source`, a user's class counts as if it declared no version."""
    if is_built_in(cls):
        return _code_of_built_in(cls)
    users_classes = [base for base in cls.__mro__[:-1] if not is_built_in(base)]
    files = with_imports([path for base in users_classes if (path := file_of(base))])
    in_notebook = [describe_unfiled(base) for base in users_classes if file_of(base) is None]
    used_versions = _versions_used_by(cls, [*map(mentions_in, files), *(mentions for _, mentions in in_notebook)])
    # A first version adds nothing, so a key does not move when a part of the harness is first given a version.
    raised_versions = [[name, version] for name, version in used_versions.items() if version != FIRST_VERSION]

    version = declared_version(cls)
    if version is None or by_source:
        texts = [text for text, _ in in_notebook]
        source_digest = digest(cls.__qualname__, _source_digests(cls, files), texts, *raised_versions)
        return Code(source_digest, frozenset(files), used_versions)
    version_digest, path = digest(cls.name, version, raised_versions), file_of(cls)
    if path is None:
        return Code(version_digest, frozenset(), used_versions)
    # Where the board cannot read the version, it watches the files. A repeat then clears the mark at no cost.
    watched = frozenset() if version_in_file(path, cls.__qualname__) == version else frozenset(files)
    return Code(version_digest, watched, used_versions | {f"{path}:{cls.__qualname__}": version})


def _code_of_built_in(cls: type[Plugin]) -> Code:
    version = version_of(cls)
    versions = {name: version for name, each in built_ins().items() if each is cls}
    if version == FIRST_VERSION and (frozen := frozen_digests(cls)):
        return Code(digest(cls.__qualname__, sorted(frozen.values()), []), frozenset(), versions)
    return Code(digest(cls.name, version), frozenset(), versions)


def _source_digests(cls: type, files: set[Path]) -> list[str]:
    """The digests of the user's files, and those that stand for the built-ins that the class inherits from."""
    inherited = {name: sha for base in cls.__mro__ if is_built_in(base) for name, sha in frozen_digests(base).items()}
    # Line ends differ between checkouts of the same code.
    contents = [digest_bytes(path.read_bytes().replace(b"\r\n", b"\n")) for path in files]
    return sorted([*contents, *inherited.values()])


def declared_version(cls: type) -> str | None:
    """The version that stands for a system's code. A subclass is other code, and inherits none.

    A metric has none here: its version concerns its signature, not its stored scores.
    """
    version = vars(cls).get("version") if issubclass(cls, Part) else None
    return None if version is None else str(version)


def signed_version(metric: type[Plugin]) -> str | None:
    """The version in a metric's signature. A subclass is other code, and inherits none."""
    return version_of(metric) if is_built_in(metric) else vars(metric).get("version")


def version_of(built_in: type[Plugin]) -> str:
    """A built-in's own version, with that of each tool behind it that was ever raised, as in "1+Trainer.2"."""
    tool_versions = raised_tools()
    tools = sorted(tools_behind(built_in) & tool_versions.keys()) if tool_versions else []
    return "+".join([str(built_in.version), *(f"{name}.{tool_versions[name]}" for name in tools)])


def present_versions() -> dict[str, str]:
    """The version of every built-in and tool, under the name that runs record it by."""
    tools = {f"toolkit.{name}": tool.version for name, tool in TOOLS.items()}
    return {name: version_of(cls) for name, cls in built_ins().items()} | tools


def files_behind(built_in: type) -> set[Path]:
    """The files of its own package that a built-in is made of."""
    bases = [base for base in built_in.__mro__ if base.__module__.startswith(_BUILT_IN_PACKAGES)]
    return with_imports([path for base in bases if (path := file_of(base))])


@cache
def tool_files(name: str) -> set[Path]:
    """The toolkit's files that a tool is made of."""
    module = CORE.joinpath(*TOOLS[name].module.split(".")).with_suffix(".py")
    return {module} | {path for path in with_imports([module]) if path.is_relative_to(CORE / "toolkit")}


def tools_behind(built_in: type) -> set[str]:
    """The tools that a built-in's files name, and those that these are built with."""
    named = _tools_named_in(files_behind(built_in))
    return named | _tools_named_in({path for tool in named for path in tool_files(tool)})


def _tools_named_in(files: set[Path]) -> set[str]:
    return {word for path in files for word in mentions_in(path).words} & TOOLS.keys()


def _versions_used_by(cls: type, mentions: list[Mentions]) -> dict[str, str]:
    """The version of each built-in and tool that a user's class inherits from, imports or names, in order of name."""
    words = {word for each in mentions for word in each.words}
    modules = {module for each in mentions for module in each.modules}
    if "harness" in words:
        modules |= {package for package in _BUILT_IN_PACKAGES if package.partition(".")[2] in words}
    bases = [base for base in cls.__mro__ if is_built_in(base)]
    # Of a base without a name, such as that of the taggers with thresholds, only the module can be told.
    if not any("name" in vars(base) for base in bases):
        modules |= {base.__module__ for base in bases if base.__module__.startswith(_BUILT_IN_PACKAGES)}

    names = {f"toolkit.{tool}" for tool in _tools_used(bases, modules, words)}
    for module in modules:
        if module.startswith(_BUILT_IN_PACKAGES):
            names |= _built_ins_used(module, words)
    if any(base.__module__.startswith(_BUILT_IN_PACKAGES) for base in bases):
        names |= {name for name, each in built_ins().items() if each in bases}
    # Looking versions up loads every built-in.
    versions = present_versions() if names else {}
    return {name: versions[name] for name in sorted(names)}


def _tools_used(bases: list[type], modules: set[str], words: set[str]) -> set[str]:
    tools = {base.__name__ for base in bases} & TOOLS.keys()
    if "toolkit" in words or any(module.startswith("harness.toolkit") for module in modules):
        tools |= words & TOOLS.keys()
    for module in modules:
        if module.startswith("harness.toolkit."):
            # An inner module that is no tool's own may serve any of them.
            tools |= {name for name, tool in TOOLS.items() if module == f"harness.{tool.module}"} or TOOLS.keys()
    return tools


def _built_ins_used(module: str, words: set[str]) -> set[str]:
    """Those of the module that the user names. A helper has no version, so the built-ins made with it stand for it."""
    inside = {name: cls for name, cls in built_ins().items() if f"{cls.__module__}.".startswith(f"{module}.")}
    named = {name for name, cls in inside.items() if cls.__name__ in words}
    file = _file_of_module(module)
    if named or file is None or module in _BUILT_IN_PACKAGES:
        return named
    return {name for name, cls in built_ins().items() if Path(file).resolve() in files_behind(cls)}


def _file_of_module(module: str) -> str | None:
    try:
        found = importlib.util.find_spec(module)
    except ImportError:
        return None
    return found.origin if found else None


def neutral_options(cls: type[Plugin]) -> dict[str, object]:
    """Each option that was added to a version, with the value at which it changes nothing and stays out of keys."""
    neutral: dict[str, object] = {}
    for base in reversed(cls.__mro__):
        if is_built_in(base) and "name" in vars(base) and (keyed := always_keyed_options(base)) is not None:
            fields: dict[str, FieldInfo] = base.Options.model_fields  # type: ignore[attr-defined]
            added = {name: field for name, field in fields.items() if name not in keyed}
            neutral = {name: field.get_default(call_default_factory=True) for name, field in added.items()}
    for name, field in cls.Options.model_fields.items():
        if mark := added_mark(field):
            neutral[name] = mark.before
    return neutral


def unkeyed_options(cls: type[Plugin], options: Options) -> list[str]:
    """The names of the options that have their neutral value."""
    neutral, values = neutral_options(cls), options.model_dump(mode="json")
    return [name for name, value in neutral.items() if name in values and values[name] == to_jsonable_python(value)]
