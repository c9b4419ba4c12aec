"""`harness score RUN`: scoring stored predictions again, with other metrics or against labels that came later."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..data.dataset import BARE
from ..data.files.problems import some
from ..data.gold_file import GOLD, GOLD_OPTIONS
from ..data.images import images_digest
from ..data.split import Split, has
from ..disk.writing import digest
from ..errors import HarnessError, InputError, Unavailable
from ..store.lookup import find_runs, listed_name, only_run, repeats_of
from ..store.runs import Run, list_runs, now, read_run, save_run
from ..store.workspace import Workspace
from .job import Job, Outcome
from .settings import Settings, load_settings


def runs_among(words: Sequence[Path], given: Mapping[str, Any], with_repeats: bool) -> list[Run]:
    """The stored runs that the words name. None if the words are files, or meant to be."""
    if any(os.path.exists(word) for word in words):
        return []
    workspace, split = Workspace(load_settings(home=given.get("home")).home), given.get("split")
    try:
        matches = [find_runs(workspace, str(word), split) for word in words]
    except InputError:
        return []
    every = list_runs(workspace, quiet=True) if with_repeats else []
    named = [only_run(found, str(word)) for found, word in zip(matches, words, strict=True)]
    return list({run.id: run for each in named for run in repeats_of(every, each)}.values())


def where_predicted(runs: Sequence[Run], given: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that reach their data again, for whatever no flag says."""
    if not runs or given.get("split") == GOLD:
        return {}
    places = {(run.record.split, run.record.limit, run.record.environment.get("dataset_path")) for run in runs}
    if len({place[:2] for place in places}) > 1:
        raise InputError("These runs were predicted on different splits. Score each split's runs in one command.")
    split, limit, data = min(places, key=str)
    is_here = len(places) == 1 and not any(run.record.imported for run in runs)
    stored = {"split": None if split == BARE else split, "limit": limit, "data": data if is_here else None}
    if split == GOLD and is_here and given.get("data") is None and runs[0].evaluations:
        stored |= _gold_options(runs[0].evaluations[-1].arguments)
    return {name: value for name, value in stored.items() if value is not None and given.get(name) is None}


def _gold_options(arguments: Sequence[str]) -> dict[str, Any]:
    """How the gold file was read, from an evaluation's flags."""
    options = {}
    for name in GOLD_OPTIONS:
        if (flag := f"--{name.replace('_', '-')}") in arguments:
            is_switch = Settings.model_fields[name].default is False
            options[name] = is_switch or arguments[arguments.index(flag) + 1]
    return options


def score_runs(job: Job, runs: Sequence[Run]) -> list[Outcome]:
    """Score stored runs against the job's labels."""
    outcomes = [Outcome(run.record.label, _fitted_to(job, run, _labelled(job, run.record.task))) for run in runs]
    return score_outcomes(job, outcomes)


def score_outcomes(job: Job, outcomes: list[Outcome]) -> list[Outcome]:
    """Give each outcome the evaluation of its run. The first failure is raised."""
    for task in dict.fromkeys(each.run.record.task for each in outcomes if each.run):
        pairs = [(each, each.run) for each in outcomes if each.run and each.run.record.task == task]
        for (outcome, _), result in zip(pairs, job.run_scorer(task).record([run for _, run in pairs]), strict=True):
            if isinstance(result, HarnessError):
                raise result
            outcome.evaluation = result
    return outcomes


def check_scorable(job: Job, task: str) -> None:
    """Refuse a task for which no metric can run."""
    if not job.run_scorer(task).metrics:
        raise Unavailable("No metric of the protocol can run. Follow the remedies above, or choose --metrics.")


def _labelled(job: Job, task: str) -> Split:
    split = job.split(task)
    if not has(split, task):
        raise InputError(f"{job.dataset.root} has no gold {task} for {split.name}. Name their file with --gold.")
    check_scorable(job, task)
    return split


def _fitted_to(job: Job, run: Run, split: Split) -> Run:
    """The run, or where the gold has another order or fewer images, a copy that can share a board with others."""
    record, rows = run.record, {row["id"]: row for row in run.predictions()}
    if lacking := [each for each in split.ids if each not in rows]:
        raise InputError(
            f"{listed_name(record)} has no prediction for {len(lacking):,} of the {len(split):,} images with gold, "
            f"{some(lacking, 3)}. Give the labels of the images that it ran on."
        )
    ids, name = digest(split.ids)[:16], record.split if split.name == GOLD else split.name
    job.claims.keep(run.folder)
    if (ids, name) == (record.ids, record.split):
        if record.pictures and has(split, "images") and images_digest(split.images) != record.pictures:
            raise InputError(
                f"{listed_name(record)} was predicted on other images with the same ids. Evaluate it again, or give "
                "only the labels, with --gold."
            )
        return run

    def copy_of(run_id: str) -> str:
        return digest(run_id, ids, name)

    changed = {"run": copy_of(run.id)[:12], "key": copy_of(run.id), "ids": ids, "images": len(split), "split": name}
    changed |= {"repeat_of": record.repeat_of and copy_of(record.repeat_of)[:12], "pictures": None, "batches": None}
    tags = dict(zip(rows, run.lines(record.tags), strict=True)) if record.tags else None
    copy = read_run(run.folder, job.workspace).record.model_copy(update=changed | {"created": now()})
    return save_run(
        job.workspace, copy, [rows[each] for each in split.ids], [tags[each] for each in split.ids] if tags else None
    )
