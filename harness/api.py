"""The commands as Python functions."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .errors import InputError
from .execution.bench import Bench, summaries
from .execution.evaluating import Evaluator
from .execution.importing import score_files
from .execution.sweeps import expand
from .settings import load_settings

PathLike = str | os.PathLike[str]


def evaluate(
    system: str | type,
    *,
    data: PathLike | None = None,
    split: str | None = None,
    limit: int | None = None,
    models: str | None = None,
    protocol: str | None = None,
    metrics: str | Sequence[str] | None = None,
    numbers: str | None = None,
    set: dict[str, Any] | Sequence[str] | None = None,
    plugin: PathLike | type | Sequence[PathLike | type] | None = None,
    device: str | None = None,
    batch_size: int | None = None,
    workers: int | None = None,
    ray_address: str | None = None,
    home: PathLike | None = None,
    **options: Any,
) -> list[dict[str, Any]]:
    """`harness eval`: fit what is missing, predict, score and store. Returns a dictionary a run, as `--json` does.

    `system` is an expression or a class. Further keywords are its options, and a list is a sweep.
    """
    files, classes = _sort_plugins(plugin)
    if isinstance(system, type):
        classes.append(system)
    settings = load_settings(
        **{"data": data, "split": split, "limit": limit, "models": models, "protocol": protocol, "metrics": metrics},
        **{"numbers": numbers, "set": set, "plugin": files, "device": device, "batch_size": batch_size},
        **{"workers": workers, "ray_address": ray_address, "home": home},
    )
    with Bench(settings, classes) as bench:
        nodes = expand(bench.planner, system if isinstance(system, str) else vars(system)["name"], options)
        return summaries(Evaluator(bench).evaluate(nodes))


def score(
    files: PathLike | Sequence[PathLike], *, task: str | None = None, allow_missing: bool = False, **settings: Any
) -> list[dict[str, Any]]:
    """`harness score`: score and store run files. Further keywords are those of `evaluate`, such as `data`."""
    paths = [Path(file).expanduser() for file in ([files] if isinstance(files, str | os.PathLike) else files)]
    if not paths:
        raise InputError("There is nothing to score. Give at least one run file.")
    plugin_files, classes = _sort_plugins(settings.pop("plugin", None))
    with Bench(load_settings(plugin=plugin_files, **settings), classes) as bench:
        return summaries(score_files(bench, paths, task, allow_missing))


def _sort_plugins(plugin: Any) -> tuple[list[Any], list[type]]:
    given = [] if plugin is None else list(plugin) if isinstance(plugin, list | tuple) else [plugin]
    return [each for each in given if not isinstance(each, type)], [each for each in given if isinstance(each, type)]
