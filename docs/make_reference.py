"""Write docs/reference.md from the commands' help and the built-ins' options. `make reference` runs this file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer

from harness.cli.app import app
from harness.cli.help import JOBS
from harness.cli.options import describe, open_registry, option_rows

PAGE = Path(__file__).with_name("reference.md")
OPENING = """# Reference

Look up a flag or an option here, or ask for it: `harness eval --system knn --help`. This page is written by
`make reference`, so edit the help texts in the code instead."""


def text(prose: str | None) -> str:
    return " ".join((prose or "").split()).replace("|", "\\|").replace("<", "&lt;")


def table(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows] if rows else []
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def command_sections(name: str, command: Any) -> Iterator[str]:
    yield f"### {name}"
    yield text(command.help)
    rows = []
    for each in command.params:
        is_option = each.param_type_name == "option"
        words = [*each.opts, *each.secondary_opts] if is_option else [each.metavar or each.name.upper()]
        value = f" {each.metavar}" if is_option and each.metavar else ""
        rows.append([f"`{', '.join(words)}{value}`".replace("|", "\\|"), text(each.help)])
    yield table(["argument", "meaning"], rows)
    for inner, subcommand in getattr(command, "commands", {}).items():
        yield from command_sections(f"{name} {inner}", subcommand)


def plugin_sections(cls: type) -> Iterator[str]:
    entry = describe(cls)
    yield f"### {entry['name']}"
    yield text(entry["summary"])
    rows = [[f"`{name.replace('-', '_')}`", text(facts), text(help)] for name, facts, help in option_rows(entry, "")]
    yield table(["option", "values", "meaning"], rows)


def sections() -> Iterator[str]:
    commands, registry = typer.main.get_command(app).commands, open_registry(None)
    yield OPENING
    for job, names in JOBS.items():
        yield f"## {job}"
        yield from (section for name in names for section in command_sections(f"harness {name}", commands[name]))
    for heading, task in [("Taggers", "concepts"), ("Captioners", "captions"), ("Parts that they build on", None)]:
        yield f"## {heading}"
        yield from (each for cls in registry.systems.values() if cls.task == task for each in plugin_sections(cls))
    yield "## Metrics\n\nSet an option with `--set METRIC.OPTION=VALUE`."
    yield from (each for cls in registry.metrics.values() for each in plugin_sections(cls))
    yield "## Protocols"
    rows = [[f"`{name}`", ", ".join(cls.captions), ", ".join(cls.concepts)] for name, cls in registry.protocols.items()]
    yield table(["protocol", "captions", "concepts"], rows)


def render() -> str:
    return "\n\n".join(filter(None, sections())) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render(), "utf-8")
