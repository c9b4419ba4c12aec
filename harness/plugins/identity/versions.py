"""What stands for a plug-in's code in its key: a declared version, or else its source."""

import importlib.util
from dataclasses import dataclass
from pathlib import Path

from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from ...compat import first_release
from ...compat.moved import present_homes
from ...disk.writing import digest, digest_bytes
from ..base import Plugin
from ..blame import CORE, file_of
from ..options import Options, added_mark
from ..system import Part
from .built_in import built_ins, is_built_in
from .declared import raised_tools, version_in_file
from .source import Mentions, mentions_in, with_imports
from .tools import TOOLS
from .unfiled import describe_unfiled

_PACKAGES = ("harness.systems", "harness.metrics")


@dataclass(frozen=True)
class Code:
    digest: str
    """Independent of where the files lie, so that moving a project reruns nothing. Stored keys depend on its form."""
    files: frozenset[Path]
    """Those whose every edit makes a row stale."""
    versions: dict[str, str]
    """Those that the digest stands on: of built-ins, of tools, and of the user's classes as "file:class"."""


def code_of(cls: type[Plugin], by_source: bool = False) -> Code:
    """With `by_source`, a user's class counts as if it declared no version."""
    if is_built_in(cls):
        ours = version_of(cls)
        released = sorted(first_release.files_of(cls).values()) if ours == first_release.VERSION else []
        own = {name: ours for name, each in built_ins().items() if each is cls}
        key = digest(cls.__qualname__, released, []) if released else digest(cls.name, ours)
        return Code(key, frozenset(), own)
    classes = [base for base in cls.__mro__[:-1] if not is_built_in(base)]
    files = with_imports([path for base in classes if (path := file_of(base))])
    unfiled = [describe_unfiled(base) for base in classes if file_of(base) is None]
    used = _ours_used(cls, [*map(mentions_in, files), *(mentions for _, mentions in unfiled)])
    # A first version adds nothing, so that the keys of release 0.1 hold.
    raised = [[name, version] for name, version in sorted(used.items()) if version != first_release.VERSION]
    if (version := declared_version(cls)) is not None and not by_source:
        own = {f"{path}:{cls.__qualname__}": version} if (path := file_of(cls)) else {}
        # Where the board cannot read the version, it watches the files. A repeat then clears the mark at no cost.
        watched = files if path and version_in_file(path, cls.__qualname__) != version else set()
        return Code(digest(cls.name, version, raised), frozenset(watched), used | own)
    inherited = {
        name: sha for base in cls.__mro__ if is_built_in(base) for name, sha in first_release.files_of(base).items()
    }
    # Line ends differ between checkouts of the same code.
    contents = [*(digest_bytes(path.read_bytes().replace(b"\r\n", b"\n")) for path in files), *inherited.values()]
    return Code(
        digest(cls.__qualname__, sorted(contents), [text for text, _ in unfiled], *raised), frozenset(files), used
    )


def declared_version(cls: type) -> str | None:
    """A subclass is other code, and inherits none. A metric's version concerns its signature, not its stored scores."""
    version = vars(cls).get("version") if issubclass(cls, Part) else None
    return None if version is None else str(version)


def signed_version(metric: type[Plugin]) -> str | None:
    """For a metric's signature. A subclass is other code, and inherits none."""
    return version_of(metric) if is_built_in(metric) else vars(metric).get("version")


def tool_files(name: str) -> set[Path]:
    """The toolkit's files that a tool is made of."""
    own = CORE.joinpath(*TOOLS[name].module.split(".")).with_suffix(".py")
    return {own} | {path for path in with_imports([own]) if path.is_relative_to(CORE / "toolkit")}


def tools_behind(built_in: type) -> set[str]:
    """The tools that its files name, and those that these are built with."""
    named = {word for path in files_behind(built_in) for word in mentions_in(path).words} & TOOLS.keys()
    return (
        named | {word for tool in named for path in tool_files(tool) for word in mentions_in(path).words} & TOOLS.keys()
    )


def version_of(built_in: type[Plugin]) -> str:
    """Its own, with that of each tool behind it that was ever raised."""
    raised = raised_tools()
    used = sorted(tools_behind(built_in) & raised.keys()) if raised else []
    return "+".join([str(built_in.version), *(f"{name}.{raised[name]}" for name in used)])


def present_versions() -> dict[str, str]:
    tools = {f"toolkit.{name}": tool.version for name, tool in TOOLS.items()}
    return {name: version_of(cls) for name, cls in built_ins().items()} | tools


def _ours_used(cls: type, mentions: list[Mentions]) -> dict[str, str]:
    words = {word for each in mentions for word in each.words}
    modules = {home for each in mentions for module in each.modules for home in present_homes(module)}
    modules |= {package for package in _PACKAGES if "harness" in words and package.partition(".")[2] in words}
    # Of a base without a name, such as that of the taggers with thresholds, only the module can be told.
    bases = [base for base in cls.__mro__ if is_built_in(base)]
    if not any("name" in vars(base) for base in bases):
        modules |= {base.__module__ for base in bases if base.__module__.startswith(_PACKAGES)}
    used = {f"toolkit.{base.__name__}" for base in bases if base.__name__ in TOOLS}
    if "toolkit" in words or any(module.startswith("harness.toolkit") for module in modules):
        used |= {f"toolkit.{name}" for name in TOOLS if name in words}
    for module in modules:
        if module.startswith("harness.toolkit."):
            at_home = [name for name, tool in TOOLS.items() if module == f"harness.{tool.module}"]
            used |= {f"toolkit.{name}" for name in at_home or TOOLS}
        elif module.startswith(_PACKAGES):
            used |= _built_ins_behind(module, words)
    if any(base.__module__.startswith(_PACKAGES) for base in bases):
        used |= {name for name, each in built_ins().items() if each in bases}
    versions = present_versions() if used else {}
    return {name: versions[name] for name in sorted(used)}


def _built_ins_behind(module: str, words: set[str]) -> set[str]:
    """Those that the user names. A helper has no version, so every built-in that is made with it stands for it."""
    inside = {name: cls for name, cls in built_ins().items() if f"{cls.__module__}.".startswith(f"{module}.")}
    named = {name for name, cls in inside.items() if cls.__name__ in words}
    file = _file_of_module(module)
    if named or file is None or module in _PACKAGES:
        return named
    return {name for name, cls in built_ins().items() if Path(file).resolve() in files_behind(cls)}


def _file_of_module(module: str) -> str | None:
    try:
        found = importlib.util.find_spec(module)
    except ImportError:
        return None
    return found.origin if found else None


def files_behind(built_in: type) -> set[Path]:
    """Its own package's files that it is made of."""
    bases = [base for base in built_in.__mro__ if base.__module__.startswith(_PACKAGES)]
    return with_imports([path for base in bases if (path := file_of(base))])


def neutral_options(cls: type[Plugin]) -> dict[str, object]:
    """Each option that was added later, with the value that keeps it out of keys."""
    neutral: dict[str, object] = {}
    for base in reversed(cls.__mro__):
        if is_built_in(base) and "name" in vars(base) and (released := first_release.options_of(base)) is not None:
            fields: dict[str, FieldInfo] = base.Options.model_fields  # type: ignore[attr-defined]
            later = {name: field for name, field in fields.items() if name not in released}
            neutral = {name: field.get_default(call_default_factory=True) for name, field in later.items()}
    for name, field in cls.Options.model_fields.items():
        if mark := added_mark(field):
            neutral[name] = mark.before
    return neutral


def unkeyed_options(cls: type[Plugin], options: Options) -> list[str]:
    neutral, values = neutral_options(cls), options.model_dump(mode="json")
    return [name for name, value in neutral.items() if name in values and values[name] == to_jsonable_python(value)]
