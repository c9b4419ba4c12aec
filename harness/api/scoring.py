"""The commands as Python functions."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from .data.gold_file import gold_settings
from .data.run_file import Reading
from .errors import InputError
from .execution.asking import asked_runs
from .execution.bench import summaries
from .execution.evaluating import Evaluator
from .execution.importing import score_files
from .execution.lists import score_lists
from .execution.opening import open_bench
from .execution.sweeps import takes_images_option
from .settings import load_settings
from .store.names import name_scored, names_for_files

PathLike = str | os.PathLike[str]
Plugins = PathLike | type | Sequence[PathLike | type] | None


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
    plugin: Plugins = None,
    device: str | None = None,
    batch_size: int | None = None,
    workers: int | None = None,
    ray_address: str | None = None,
    home: PathLike | None = None,
    seeds: int | None = None,
    name: str | None = None,
    **options: object,
) -> list[dict[str, Any]]:
    """`harness eval`: fit what is missing, predict, score and store. Returns a dictionary a run, as `--json` does.

    `system` is an expression or a class. Further keywords are its options, and a list is a sweep.
    `images=FOLDER` predicts a bare folder of images in place of a split.
    `seeds=3` repeats the system with every trained part reseeded, and `name` is what boards call it.
    """
    files, classes = _sort_plugins(plugin)
    if isinstance(system, type):
        classes.append(system)
    given: dict[str, Any] = {"data": data, "split": split, "limit": limit, "models": models, "protocol": protocol}
    given |= {"metrics": metrics, "numbers": numbers, "set": set, "plugin": files, "device": device}
    given |= {"batch_size": batch_size, "workers": workers, "ray_address": ray_address, "home": home}
    settings = load_settings(**given)
    expression = system if isinstance(system, str) else vars(system)["name"]
    if "images" in options and not takes_images_option(settings, classes, expression):
        settings = load_settings(**given, images=options.pop("images"))
    with open_bench(settings, classes) as bench:
        runs = asked_runs(bench.planner, expression, options, name, seeds)
        return summaries(Evaluator(bench).evaluate(list(runs), runs))


def score(
    files: PathLike | Sequence[PathLike],
    *,
    task: str | None = None,
    allow_missing: bool = False,
    column: str | None = None,
    id_column: str | None = None,
    name: str | Sequence[str] | None = None,
    gold: PathLike | None = None,
    **settings: Any,
) -> list[dict[str, Any]]:
    """`harness score`: score and store run files. Further keywords are those of `evaluate`, such as `data`.

    `gold` is a file of gold labels, which takes the place of `data` and `split`.
    """
    paths = [Path(file).expanduser() for file in ([files] if isinstance(files, str | os.PathLike) else files)]
    if not paths:
        raise InputError("There is nothing to score. Give at least one run file.")
    names = names_for_files(name, len(paths))
    settings |= gold_settings(gold, settings.get("data"), settings.get("split"))
    plugin_files, classes = _sort_plugins(settings.pop("plugin", None))
    with open_bench(load_settings(plugin=plugin_files, **settings), classes) as bench:
        outcomes = score_files(bench, paths, Reading(task, allow_missing, column, id_column))
        name_scored(bench.workspace, [outcome.run for outcome in outcomes if outcome.run], names)
        return summaries(outcomes)


def score_texts(
    candidates: Iterable[str],
    references: Iterable[str],
    metrics: str | Sequence[str] | None = None,
    *,
    protocol: str | None = None,
    numbers: str | None = None,
    set: dict[str, Any] | Sequence[str] | None = None,
    plugin: Plugins = None,
    device: str | None = None,
    keep_models: bool = True,
) -> dict[str, float]:
    """Each metric's score for two lists of captions, as `harness score` gives it. No run is stored.

    `protocol` (by default clef2024) gives the metrics' settings, and the metrics too if none are named.
    Models stay loaded for the next call. `keep_models=False` frees them all when this one ends.
    """
    files, classes = _sort_plugins(plugin)
    settings = load_settings(metrics=metrics, protocol=protocol, numbers=numbers, set=set, plugin=files, device=device)
    return score_lists("captions", {"candidates": candidates, "references": references}, settings, classes, keep_models)


def score_concepts(
    candidates: Iterable[Iterable[str]],
    references: Iterable[Iterable[str]],
    metrics: str | Sequence[str] | None = None,
    *,
    manual: Iterable[Iterable[str]] | None = None,
    protocol: str | None = None,
    set: dict[str, Any] | Sequence[str] | None = None,
    plugin: Plugins = None,
) -> dict[str, float]:
    """`score_texts` for concepts: a list of CUIs an image, or a string such as "C0040405;C0817096".

    `manual` holds the manually curated concepts, which are the gold of f1_secondary.
    """
    files, classes = _sort_plugins(plugin)
    lists = {"candidates": candidates, "references": references} | ({} if manual is None else {"manual": manual})
    settings = load_settings(metrics=metrics, protocol=protocol, set=set, plugin=files)
    return score_lists("concepts", lists, settings, classes, keep_models=True)


def _sort_plugins(plugin: object) -> tuple[list[object], list[type]]:
    given = [] if plugin is None else list(plugin) if isinstance(plugin, list | tuple) else [plugin]
    return [each for each in given if not isinstance(each, type)], [each for each in given if isinstance(each, type)]
