"""A system's options, from the words of a command line that are no flags of the command itself."""

from collections.abc import Sequence

from pydantic.fields import FieldInfo

from ...errors import InputError, suggest
from ...plugins.expression import parse_values
from ...plugins.options import role_of
from ...plugins.system import Part
from .hints import owner_hint
from .planner import Planner


class UnknownFlag(InputError):
    """A flag that the system does not have. The command line may know a nearer one of its own."""

    def __init__(self, system: str, flag: str, known: Sequence[str]) -> None:
        super().__init__(f"{system} has no option {flag}. {suggest(flag, known)}")
        self.system, self.flag, self.known = system, flag, known


def read_flags(planner: Planner, expression: str, words: Sequence[str]) -> dict[str, object]:
    """The options of the expression's system. A value with commas is a list, and so a sweep."""
    cls = planner.registry.get("system", planner.parse(expression).name)
    fields = cls.Options.model_fields
    options: dict[str, object] = {}
    words = list(words)
    while words:
        word = words.pop(0)
        if not word.startswith("--"):
            raise InputError(f"Unexpected {word!r}. Write options as --name value, and a sweep as --name 1,2,3.")
        flag, equals, text = word[2:].partition("=")
        name = flag.replace("-", "_")
        if not equals:
            if name not in fields and name.removeprefix("no_") in fields:
                name, text = name.removeprefix("no_"), "false"
            elif words and not words[0].startswith("--"):
                text = words.pop(0)
            elif name in fields and fields[name].annotation is not bool:
                raise InputError(f"--{flag} needs a value.")
            else:
                text = "true"
        if name in options:
            raise InputError(f"--{flag} is given twice. For a sweep, write --{flag} 1,2,3.")
        if name not in fields:
            raise _unknown(planner, cls, name, text)
        options[name] = text if _is_free_text(fields[name], text) else parse_values(text)
    return options


def _unknown(planner: Planner, cls: type[Part], name: str, text: str) -> InputError:
    if hint := owner_hint(planner.registry, cls, name, text, as_flag=True):
        return InputError(f"{cls.name} has no option {_flag(name)}. {hint}")
    return UnknownFlag(cls.name, _flag(name), [_flag(each) for each in cls.Options.model_fields])


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _is_free_text(field: FieldInfo, text: str) -> bool:
    """A prompt or a path with spaces is one value, whatever commas and brackets it holds."""
    if role_of(field) in ("concepts", "captions"):
        return " " in text and not any(mark in text for mark in "(,\"'")
    is_text = field.annotation in (str, str | None) or role_of(field) == "checkpoint"
    return is_text and not text.startswith('"') and (not text or any(mark in text for mark in " \n()[]='"))
