"""`harness.score`, `harness.score_texts` and `harness.score_concepts`."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any

from ..data.gold_file import gold_settings
from ..data.run_file import Reading, is_held
from ..errors import InputError
from ..execution.imported_scores import ScoresFile
from ..execution.importing import score_files
from ..execution.job import Outcome, summaries
from ..execution.lists import score_lists
from ..execution.opening import open_job
from ..execution.per_image import write_per_image
from ..execution.rescoring import runs_among, score_runs, where_predicted
from ..execution.settings import load_settings
from ..plugins.registry import Registry
from ..store.given_names import name_scored, names_for_files
from ..store.outputs import check_output
from ..store.workspace import Workspace
from .arguments import PathLike, Plugins, sort_plugins
from .results import RunName, Runs, run_name

_NOT_SCORING = ("home", "split", "by_line", "device")


def score(
    files: PathLike | Sequence[PathLike] | RunName | Any,
    *,
    data: PathLike | None = None,
    split: str | None = None,
    gold: PathLike | None = None,
    name: str | Sequence[str] | None = None,
    step: int | None = None,
    task: str | None = None,
    column: str | None = None,
    id_column: str | None = None,
    by_line: bool | None = None,
    allow_missing: bool = False,
    keep_thinking: bool = False,
    threshold: float | None = None,
    scores: PathLike | Sequence[PathLike] = (),
    higher_is_better: str | Sequence[str] = (),
    lower_is_better: str | Sequence[str] = (),
    protocol: str | None = None,
    metrics: str | Sequence[str] | None = None,
    per_image: PathLike | None = None,
    plugin: Plugins = None,
    keep_models: bool = True,
    **settings: Any,
) -> Runs:
    """Score and store predictions that were made elsewhere, as `harness score` does. Returns a dictionary a run.

    >>> harness.score("run.csv", data="rocov2", split="valid")
    >>> harness.score({"img1": "A chest X-ray."}, gold="captions.csv", name="ours", step=500)

    files: Run files, or stored runs by name or as `evaluate` returned them. Or one system's predictions in memory: a
        mapping from id to value, a pandas Series or DataFrame, or a `datasets.Dataset`. A value is a caption, a list
        of concepts, or a dictionary of their probabilities.
    data, split: The labelled images. `gold` is a file of labels in place of `data`, and `split` then picks its rows.
    name: What boards call the run; one for each file.
    step: The step of a training. A board shows one row for all the steps of a name.
    task, column, id_column: How to read the predictions, where that is not plain from them.
    by_line: Pair predictions that have no ids, such as a list, with the split's images by position.
    allow_missing: Score an image without a prediction as empty, and mark the run partial.
    keep_thinking: Score a reasoning model's thinking as part of its caption.
    threshold: The probability from which a concept counts as predicted. By default 0.5.
    scores: A table of per-image scores from another tool, to put beside ours; one for each run.
    higher_is_better, lower_is_better: Its columns whose direction we do not know by their name.
    per_image: A CSV file to write each image's scores to.
    keep_models: Whether the metrics' models stay loaded for the next call.

    Further keywords are the command's other flags, such as `gold_column`, `limit`, `set` and `device`.
    """
    settings |= {"data": None if data is None else os.fspath(data), "split": split, "by_line": by_line or None}
    settings |= {"protocol": protocol, "metrics": metrics}
    held = is_held(files, bool(by_line))
    sources: list[Any] = [files] if held else _paths(files)
    reading = Reading(task, allow_missing, column, id_column, bool(by_line), keep_thinking, threshold)
    tables = [ScoresFile(path, _names(higher_is_better), _names(lower_is_better), reading) for path in _paths(scores)]
    _check_counts(sources, tables, step)
    if not held and sources == _paths(scores) and len(tables[0].caption_columns) == 1:
        # The run file holds its own scores, which must not be taken for predictions.
        reading = replace(reading, task=task or "captions", column=column or tables[0].caption_columns[0])
    names = names_for_files(name, len(sources))
    runs = [] if held else runs_among(sources, settings, with_repeats=not tables)
    if runs and (step is not None or threshold is not None):
        raise InputError("A stored run keeps its predictions and its step. Leave out --threshold and --step.")
    plugin_files, classes = sort_plugins(plugin)
    out = None if per_image is None else Path(per_image).expanduser()
    reads = [*([] if held else sources), *_paths(scores)]
    # Scores that are only added to a scored run need neither its data nor a metric.
    only_adds = gold is None and not any(value for key, value in settings.items() if key not in _NOT_SCORING)
    if tables and runs and only_adds and all(run.evaluations for run in runs):
        loaded = load_settings(home=settings.get("home"), plugin=plugin_files)
        workspace, registry = Workspace(loaded.home), Registry(loaded.plugin, classes)
        check_output(out, workspace, reads, "--per-image")
        outcomes = [Outcome(run.record.label, run, max(run.evaluations, key=lambda each: each.time)) for run in runs]
    else:
        settings |= gold_settings(gold, settings)
        settings |= where_predicted(runs, settings)
        with open_job(load_settings(plugin=plugin_files, keep_models=keep_models, **settings), classes) as job:
            workspace, registry = job.workspace, job.registry
            check_output(out, workspace, [*reads, job.dataset, *job.settings.plugin], "--per-image")
            outcomes = score_runs(job, runs) if runs else score_files(job, sources, reading, names, step and int(step))
    if runs:
        name_scored(workspace, [outcome.run for outcome in outcomes if outcome.run], names)
    for table, outcome in zip(tables, outcomes, strict=False):
        if outcome.run and outcome.evaluation:
            outcome.evaluation = table.attach(workspace, outcome.run, outcome.evaluation, registry.metrics)
    if out:
        write_per_image(out, outcomes)
    return Runs(summaries(outcomes))


def _paths(given: Any) -> list[Path]:
    """Files, and the names of stored runs, which only the disk tells apart."""
    listed = given if isinstance(given, list | tuple) else [given]
    return [Path(each if isinstance(each, os.PathLike) else run_name(each)).expanduser() for each in listed]


def _names(given: str | Sequence[str]) -> list[str]:
    words = [given] if isinstance(given, str) else given
    return [name.strip() for word in words for name in word.split(",") if name.strip()]


def _check_counts(sources: Sequence[object], tables: Sequence[ScoresFile], step: int | None) -> None:
    if not sources:
        raise InputError("There is nothing to score. Give at least one run file.")
    if tables and len(tables) != len(sources):
        raise InputError(f"Give --scores once for each run, in their order: {len(sources)} times, not {len(tables)}.")
    if step is not None and (isinstance(step, bool) or not isinstance(step, Integral) or step < 0):
        raise InputError(f"The step cannot be {step!r}. Give a whole number from 0.")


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
    home: PathLike | None = None,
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
    settings = load_settings(**given, plugin=files, home=home and os.fspath(home), keep_models=keep_models)
    lists = {"candidates": candidates, "references": references}
    return score_lists("captions", lists, settings, classes, keep_thinking)


def score_concepts(
    candidates: Iterable[Iterable[str]],
    references: Iterable[Iterable[str]],
    metrics: str | Sequence[str] | None = None,
    *,
    manual: Iterable[Iterable[str]] | None = None,
    free_labels: bool = False,
    protocol: str | None = None,
    set: dict[str, Any] | Sequence[str] | None = None,
    plugin: Plugins = None,
) -> dict[str, float]:
    """`score_texts` for concepts: a list of CUIs an image, or a string such as "C0040405;C0817096".

    `manual` holds the manually curated concepts, which are the gold of f1_secondary.
    `free_labels` allows labels that are not CUIs, such as "Edema".
    """
    files, classes = sort_plugins(plugin)
    lists = {"candidates": candidates, "references": references} | ({} if manual is None else {"manual": manual})
    settings = load_settings(
        metrics=metrics, protocol=protocol, set=set, plugin=files, free_labels=free_labels, keep_models=True
    )
    return score_lists("concepts", lists, settings, classes)
