"""Listing the plug-ins, and starting a new one."""

import keyword
import re
from pathlib import Path
from typing import Annotated, Any

import typer

from ...errors import InputError
from .. import flags
from ..options import describe, open_registry, option_rows
from ..output import print_json, print_wrapped

commands = typer.Typer()

Name = Annotated[str | None, typer.Argument(help="Show this one's options.")]
_HEADINGS = {"concepts": "Taggers", "captions": "Captioners", None: "Parts that they build on"}


def _print_options(entry: dict[str, Any], flag: str) -> None:
    print_wrapped(f"{entry['name']}: {entry['summary']}")
    for name, facts, text in option_rows(entry, flag):
        print_wrapped(f"{name}  ({facts})", 2, 4)
        if text:
            print_wrapped(text, 6, 0)


def _print_section(heading: str, lines: dict[str, str]) -> None:
    print(heading)
    for name, text in lines.items():
        print_wrapped(f"{name:<19} {text}", 2, 20)


def _summary_of_metric(entry: dict[str, Any]) -> str:
    return f"{entry['summary']} (unconfirmed)" if entry["unconfirmed"] else entry["summary"]


@commands.command()
def systems(name: Name = None, plugin: flags.Plugin = None, as_json: flags.Json = False) -> None:
    """List the systems, or one's options."""
    registry = open_registry(plugin)
    entries = [describe(cls) for cls in ([registry.get("system", name)] if name else registry.systems.values())]
    if as_json:
        print_json(entries)
    elif name:
        _print_options(entries[0], "--")
    else:
        for task, heading in _HEADINGS.items():
            _print_section(heading, {entry["name"]: entry["summary"] for entry in entries if entry["task"] == task})


@commands.command()
def metrics(name: Name = None, plugin: flags.Plugin = None, as_json: flags.Json = False) -> None:
    """List the metrics and protocols, or a metric's options."""
    registry = open_registry(plugin)
    classes = [registry.get("metric", name)] if name else registry.metrics.values()
    entries: list[dict[str, Any]] = [describe(cls) | {"unconfirmed": cls.unconfirmed} for cls in classes]
    if as_json:
        print_json(entries)
    elif name:
        _print_options(entries[0], f"--set {name}.")
    else:
        for task in ("concepts", "captions"):
            lines = {entry["name"]: _summary_of_metric(entry) for entry in entries if entry["task"] == task}
            _print_section(f"Metrics of {task}", lines)
        protocols = {each.name: ", ".join([*each.captions, *each.concepts]) for each in registry.protocols.values()}
        _print_section("Protocols", protocols)


_TEMPLATES = Path(__file__).parent.parent / "templates"


@commands.command()
def new(
    name: Annotated[str, typer.Argument(help="The system's name, such as my_tagger.")],
    task: Annotated[str, typer.Option("--task", metavar="TASK", help="concepts (a tagger) or captions.")] = "concepts",
) -> None:
    """Write a working system of your own, and its test."""
    import sys
    from importlib.util import find_spec

    from ...plugins.registry import Registry

    if task not in ("concepts", "captions"):
        raise InputError(f"There is no task {task!r}. Give --task concepts or --task captions.")
    name = name.replace("-", "_")
    class_name = name.title().replace("_", "")
    if not re.fullmatch(r"[a-z][a-z0-9_]*", name) or keyword.iskeyword(name) or keyword.iskeyword(class_name):
        raise InputError(f"{name!r} cannot name a system. Use lower-case letters, digits and _, as in my_tagger.")
    files = {Path(f"{name}.py"): f"{task}.py.txt", Path(f"test_{name}.py"): "test.py.txt"}
    for path in files:
        if path.exists():
            raise InputError(f"{path} exists already. Choose another name, or move the file.")
    if name in ("stored", *Registry().systems, *sys.stdlib_module_names) or getattr(find_spec(name), "origin", None):
        raise InputError(f"{name} is taken by a system or a Python module. Choose another name, such as my_{name}.")
    values = {"NAME": name, "CLASS": class_name, "METRIC": "f1" if task == "concepts" else "rouge1"}
    for path, template in files.items():
        text = (_TEMPLATES / template).read_text("utf-8")
        path.write_text(re.sub("|".join(values), lambda match: values[match[0]], text), "utf-8")
    print(f"Wrote {name}.py and test_{name}.py. Put your model into its function predict, and run:")
    print(f"  harness eval --system {name}.py:predict")
    print("Or, to have the harness train it, fill in the class below the function, and run:")
    print(f"  harness eval --system {name} --plugin {name}.py")
