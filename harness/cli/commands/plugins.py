"""`harness new`."""

import keyword
import re
from pathlib import Path
from typing import Annotated

import typer

from ...errors import InputError

commands = typer.Typer()

_TEMPLATES = Path(__file__).parent.parent / "templates"


@commands.command()
def new(
    name: Annotated[str, typer.Argument(help="The system's name, such as my_tagger.")],
    task: Annotated[str, typer.Option("--task", metavar="TASK", help="concepts (a tagger) or captions.")] = "concepts",
) -> None:
    """Write a working plug-in and its test into this folder."""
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
    print(f"Wrote {name}.py and test_{name}.py. Next:\n  harness eval --system {name} --plugin {name}.py")
    print(f"  pytest test_{name}.py")
