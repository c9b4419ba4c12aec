"""A plug-in's options, for listings and for `--help`."""

from typing import TYPE_CHECKING, Any, Literal, get_args, get_origin

if TYPE_CHECKING:
    from ..plugins.metric import Metric
    from ..plugins.registry import Registry
    from ..plugins.system import Part


def open_registry(plugin: list[str] | None) -> "Registry":
    """The registry with these files' plug-ins and harness.toml's."""
    from ..execution.planning.stored import Stored
    from ..execution.settings import load_settings
    from ..plugins.registry import Registry

    registry = Registry(load_settings(plugin=plugin).plugin)
    registry.add(Stored)
    return registry


def describe(cls: "type[Part] | type[Metric]") -> dict[str, Any]:
    """A plug-in's name, task, summary and options, as `--json` prints them."""
    from ..plugins.base import summary

    options = {}
    for name, field in cls.Options.model_fields.items():
        kinds = [field.annotation, *get_args(field.annotation)]
        options[name] = {
            "required": field.is_required(),
            "default": None if field.is_required() else field.get_default(call_default_factory=True),
            "choices": [choice for kind in kinds if get_origin(kind) is Literal for choice in get_args(kind)],
            "help": field.description or "",
        }
        if name in (paper := getattr(cls, "paper", {})):
            options[name]["paper"] = paper[name]
    return {"name": cls.name, "task": cls.task, "summary": summary(cls), "options": options}


def option_rows(entry: dict[str, Any], flag: str) -> list[tuple[str, str, str]]:
    """Each option's flag, its default and choices, and its help."""
    from ..plugins.expression import render

    rows = []
    for name, option in entry["options"].items():
        facts = ["required" if option["required"] else f"default {render(option['default'])}"]
        facts += [f"paper size {render(option['paper'])}"] if "paper" in option else []
        facts += [f"takes {', '.join(map(render, option['choices']))}"] if option["choices"] else []
        rows.append((flag + name.replace("_", "-"), "; ".join(facts), option["help"]))
    return rows
