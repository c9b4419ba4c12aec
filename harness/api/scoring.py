"""`harness.score`, `harness.score_texts` and `harness.score_concepts`."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from ..data.gold_file import gold_settings
from ..data.run_file import Reading
from ..errors import InputError
from ..execution.importing import score_files
from ..execution.job import summaries
from ..execution.lists import score_lists
from ..execution.opening import open_job
from ..execution.rescoring import runs_among, score_runs, where_predicted
from ..execution.settings import load_settings
from ..store.given_names import name_scored, names_for_files
from .arguments import PathLike, Plugins, sort_plugins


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
    """`harness score`: score run files or stored runs. Further keywords are those of `evaluate`, such as `data`.

    `gold` is a file of gold labels, which takes the place of `data`; `split` then picks its rows. `gold_column`,
    `gold_id_column`, `group_column`, `several_references`, `free_labels` and `by_line` are the command's flags.
    """
    paths = [Path(file).expanduser() for file in ([files] if isinstance(files, str | os.PathLike) else files)]
    if not paths:
        raise InputError("There is nothing to score. Give at least one run file.")
    names = names_for_files(name, len(paths))
    runs = runs_among(paths, settings)
    settings |= gold_settings(gold, settings)
    settings |= where_predicted(runs, settings)
    plugin_files, classes = sort_plugins(settings.pop("plugin", None))
    with open_job(load_settings(plugin=plugin_files, **settings), classes) as job:
        reading = Reading(task, allow_missing, column, id_column)
        outcomes = score_runs(job, runs) if runs else score_files(job, paths, reading)
        name_scored(job.workspace, [outcome.run for outcome in outcomes if outcome.run], names)
        return summaries(outcomes)


def score_texts(
    candidates: Iterable[str],
    references: Iterable[str | Iterable[str]],
    metrics: str | Sequence[str] | None = None,
    *,
    protocol: str | None = None,
    numbers: str | None = None,
    set: dict[str, Any] | Sequence[str] | None = None,
    plugin: Plugins = None,
    device: str | None = None,
    keep_thinking: bool = False,
    keep_models: bool = True,
) -> dict[str, float]:
    """Each metric's score for two lists of captions, as `harness score` gives it. No run is stored.

    An image with several references has a list of them, and one whose reference is blank is left out.
    A reasoning model's thinking is dropped from the candidates, unless `keep_thinking`.
    `protocol` (by default clef2024) gives the metrics' settings, and the metrics too if none are named.
    Up to 4 GB of models stay loaded for the next call. `keep_models=False` frees them all when this one ends.
    """
    files, classes = sort_plugins(plugin)
    given = {"metrics": metrics, "protocol": protocol, "numbers": numbers, "set": set, "device": device}
    settings = load_settings(**given, plugin=files, keep_models=keep_models)
    lists = {"candidates": candidates, "references": references}
    return score_lists("captions", lists, settings, classes, keep_thinking)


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
    files, classes = sort_plugins(plugin)
    lists = {"candidates": candidates, "references": references} | ({} if manual is None else {"manual": manual})
    settings = load_settings(metrics=metrics, protocol=protocol, set=set, plugin=files, keep_models=True)
    return score_lists("concepts", lists, settings, classes)
