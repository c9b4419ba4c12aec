"""Typed options of systems and metrics."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, TypeVar, get_args, get_origin

from pydantic import BaseModel, ConfigDict, PydanticUserError, ValidationError, model_validator
from pydantic.fields import FieldInfo

from ..errors import InputError, suggest

Mark = TypeVar("Mark")

_TEXT = (str, str | None)


class _ExplainsMissingTypes(type(BaseModel)):  # type: ignore[misc]
    def __new__(cls, name: str, bases: tuple[type, ...], namespace: dict[str, Any], **keywords: Any) -> type:
        written = dict(namespace)
        try:
            return super().__new__(cls, name, bases, namespace, **keywords)
        except PydanticUserError as error:
            untyped = [key for key in written if f"`{key} = " in error.message or f"Field {key!r}" in error.message]
            if error.code not in ("model-field-missing-annotation", "model-field-overridden") or not untyped:
                raise
            raise InputError(_missing_type(untyped[0], written[untyped[0]])) from None


def _missing_type(name: str, value: object) -> str:
    if isinstance(value, FieldInfo):
        kind, shown = "int" if value.is_required() else type(value.default).__name__, "Field(…)"
    else:
        kind, shown = type(value).__name__, repr(value)
    return f"The option {name} needs a type. Write `{name}: {kind.replace('NoneType', 'str | None')} = {shown}`."


if TYPE_CHECKING:
    _Model = BaseModel
else:

    class _Model(BaseModel, metaclass=_ExplainsMissingTypes):
        model_config = ConfigDict(defer_build=True)


class Options(_Model):
    """The base of a plug-in's nested `Options` class. Each field is a flag and a part of the run's identity."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        validate_default=True,
        coerce_numbers_to_str=True,
        protected_namespaces=(),
        use_attribute_docstrings=True,
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _paths_as_text(cls, given: object) -> object:
        if not isinstance(given, dict):
            return given
        texts = {name for name, field in cls.model_fields.items() if role_of(field) or field.annotation in _TEXT}
        return given | {name: os.fspath(given[name]) for name in texts if isinstance(given.get(name), os.PathLike)}


@dataclass(frozen=True)
class Role:
    """What a text option names: a "checkpoint", or a system for the task "concepts" or "captions"."""

    name: str


@dataclass(frozen=True)
class Added:
    """Marks an option of a versioned plug-in as a later addition: `size: Annotated[int, Added(2)] = 3`.

    While it equals `before`, the value that gives the earlier behaviour, it is no part of any key.
    """

    before: object


@dataclass(frozen=True)
class KeyedAs:
    """Marks an option that gives the same results when it is None as when it is `unset`, and so the same keys."""

    unset: object


@dataclass(frozen=True)
class PredictOnly:
    """Marks an option that `fit` does not depend on: `threshold: Annotated[float, PredictOnly()] = 0.5`.

    Another value is another run of the same fitted model. In `fit` the option has its default.
    """


Checkpoint = Annotated[str, Role("checkpoint")]
TaggerRef = Annotated[str, Role("concepts")]
CaptionerRef = Annotated[str, Role("captions")]


def _mark(field: FieldInfo, kind: type[Mark]) -> Mark | None:
    """At any depth of the annotation, as in `list[Checkpoint] | None`."""
    pending = [*field.metadata, field.annotation]
    while pending:
        item = pending.pop()
        if isinstance(item, kind):
            return item
        if item is kind is PredictOnly:
            return kind()
        pending.extend(get_args(item))
    return None


def role_of(field: FieldInfo) -> str | None:
    """The name of the option's `Role`, if it has one."""
    return role.name if (role := _mark(field, Role)) else None


def added_mark(field: FieldInfo) -> Added | None:
    """The option's `Added` mark, if it has one."""
    return _mark(field, Added)


def keyed_value(field: FieldInfo, value: object) -> object:
    """What stands for the option's value in a key."""
    mark = _mark(field, KeyedAs)
    return mark.unset if mark and value is None else value


def predict_only(model: type[Options]) -> list[str]:
    """The names of the options that are marked `PredictOnly`."""
    return [name for name, field in model.model_fields.items() if _mark(field, PredictOnly)]


def takes_list(model: type[Options], option: str) -> bool:
    """Whether a list is one value of this option, and so no sweep."""
    field = model.model_fields.get(option)
    return field is not None and get_origin(field.annotation) in (list, tuple)


def map_values(value: Any, convert: Callable[[Any], object]) -> Any:
    """Convert an option that holds one name, several or none."""
    if isinstance(value, list | tuple):
        return [convert(item) for item in value]
    return None if value is None else convert(value)


def checkpoints_of(options: Options) -> dict[str, Any]:
    """The options that name checkpoints, with their values."""
    return {
        name: getattr(options, name)
        for name, field in type(options).model_fields.items()
        if role_of(field) == "checkpoint"
    }


def checkpoint_names(options: Options) -> list[str]:
    """Every checkpoint that the options name."""
    values = checkpoints_of(options).values()
    return [name for value in values for name in (value if isinstance(value, list | tuple) else [value]) if name]


def validate_options(model: type[Options], given: Mapping[str, object], owner: str) -> Options:
    """The typed options. An error begins with `owner`, and names the option and what it accepts."""
    for name in given:
        if name not in model.model_fields:
            raise InputError(f"{owner} has no option {name!r}. {suggest(name, model.model_fields)}")
    try:
        return model.model_validate(dict(given))
    except ValidationError as error:
        raise InputError(_explain(error, owner)) from None


def _explain(error: ValidationError, owner: str) -> str:
    # A union reports once for each of its members.
    reasons: dict[str, list[str]] = {}
    for problem in error.errors():
        if not problem["loc"]:
            subject = owner
        elif problem["type"] == "missing":
            subject = f"{owner} needs its option {problem['loc'][0]}"
        else:
            subject = f"{owner}: {problem['loc'][0]} cannot be {problem['input']!r}"
        reasons.setdefault(subject, []).append(problem["msg"].removeprefix("Value error, "))
    return "\n".join(f"{subject}: {'; or: '.join(messages)}." for subject, messages in reasons.items())
