"""What a release promises: its names, flags, defaults and JSON keys. `make snapshot` runs this file to record them."""

import contextlib
import inspect
import json
import tempfile
from pathlib import Path

import miniature
import typer
from pydantic_core import to_jsonable_python

import harness
from harness.cli.app import app, main
from harness.execution.settings import Settings
from harness.plugins.registry import Registry

FILE = Path(__file__).resolve().parents[1] / "project" / "released.json"
COMMANDS = {
    "eval": "eval --system frequent --k 1,2 --json",
    "score": "score elsewhere.csv --json",
    "leaderboard": "leaderboard --format json",
    "compare": "compare frequent(k=1) frequent(k=2) --json",
    "runs": "runs --json",
    "systems": "systems --json",
    "metrics": "metrics --json",
    "suite": "suite own.toml --json",
    "suite --dry-run": "suite own.toml --dry-run --json",
    "data info": "data info --json",
}


def plain(value):
    return to_jsonable_python(value, fallback=lambda each: type(each).__name__)


def names():
    for prefix, module in {"harness": harness, "toolkit": harness.toolkit}.items():
        for name in set(module.__all__) - {"toolkit"}:
            value = getattr(module, name)
            if inspect.isclass(value):
                ours = [base for base in value.__mro__ if base.__module__.startswith("harness")]
                members = {each for base in ours for each in [*vars(base), *vars(base).get("__annotations__", ())]}
                # Type checkers alone are told of `options` and `state`, and pydantic adds its own.
                public = [each for each in members - {"options", "state"} if not each.startswith(("_", "model_"))]
                yield f"class {prefix}.{name}", dict.fromkeys(public, True)
            elif inspect.isfunction(value):
                yield f"function {prefix}.{name}", dict(arguments(value))
            else:
                yield f"constant {prefix}.{name}", {"value": plain(value)}


def arguments(function):
    for index, each in enumerate(inspect.signature(function).parameters.values()):
        place = index if each.kind <= each.POSITIONAL_OR_KEYWORD else each.kind.description
        yield each.name, [place, *([] if each.default is each.empty else [plain(each.default)])]


def flags(command=None, path="harness"):
    command = command or typer.main.get_command(app)
    options = [each for each in command.params if each.param_type_name == "option"]
    yield (
        f"command {path}",
        {flag: plain(each.default) for each in options for flag in [*each.opts, *each.secondary_opts]},
    )
    for name, inner in getattr(command, "commands", {}).items():
        yield from flags(inner, f"{path} {name}")


def declared(options):
    fields = options.model_fields.items()
    return {
        name: "(required)" if f.is_required() else plain(f.get_default(call_default_factory=True)) for name, f in fields
    }


def defaults():
    registry = Registry()
    for name, cls in registry.systems.items():
        yield f"system {name}", declared(cls.Options)
        if cls.paper:
            yield f"system {name} at paper size", declared(cls.Options) | plain(dict(cls.paper))
    for name, cls in registry.metrics.items():
        yield f"metric {name}", declared(cls.Options)
    for name, cls in registry.protocols.items():
        yield f"protocol {name}", plain({"captions": cls.captions, "concepts": cls.concepts, **cls.settings})
    yield "settings", declared(Settings)


def json_keys():
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        gold = miniature.read_table(miniature.make_dataset(Path("data")) / "dev_concepts.csv")
        miniature.write_table("elsewhere.csv", ["ID", "CUIs"], [(key, "C0000004") for key in gold])
        Path("harness.toml").write_text('data = "data"\nmetrics = "f1"\nhome = "home"\n')
        Path("own.toml").write_text('[[run]]\nsystem = "frequent"\n')
        for name, command in COMMANDS.items():
            with open("out", "w") as out, contextlib.redirect_stdout(out), contextlib.suppress(SystemExit):
                main(command.split())
            printed = json.loads(Path("out").read_text())
            rows = printed if isinstance(printed, list) else [printed["f1"] if name == "compare" else printed]
            yield f"JSON of {name}", {key: True for row in rows for key in row}
        for name in ("run.json", "scores.json", "model.json"):
            records = [json.loads(path.read_text()) for path in Path("home").glob(f"*/*/{name}")]
            yield f"JSON of {name}", {key: True for each in records for key in each.get("evaluations", [each])[0]}


def take():
    return dict(sorted([*names(), *flags(), *defaults(), *json_keys()]))


def broken(then, now):
    """What a release had that is gone or different."""
    return [
        f"{group}: {name} was {value!r}, and is {now.get(group, {}).get(name, '(gone)')!r}"
        for group, facts in then.items()
        for name, value in facts.items()
        if now.get(group, {}).get(name, "(gone)") != value
    ] + [f"{group} is gone" for group in then.keys() - now.keys()]


if __name__ == "__main__":
    lines = [f"{json.dumps(group)}: {json.dumps(facts, sort_keys=True)}" for group, facts in take().items()]
    FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")
