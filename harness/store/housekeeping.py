"""Listing and removing what a workspace holds."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from ..disk.formats import NewerFormat
from ..disk.writing import size_of
from ..errors import InputError
from .claims import Deleter, deleting
from .damage import Unreadable
from .lookup import family_of, find_run
from .models import FittedModel
from .runs import Run, current_evaluations, intact_run, list_runs
from .workspace import Workspace


def describe_runs(workspace: Workspace) -> list[dict[str, Any]]:
    """Every run's summary, with when it was made and whether it is current, superseded or unscored."""
    runs = list_runs(workspace)
    current = {run.id for run, _ in current_evaluations(runs)}

    def describe(run: Run) -> dict[str, Any]:
        if not run.evaluations:
            return run.summary(None) | {"created": run.record.created, "state": "unscored"}
        state = "current" if run.id in current else "superseded"
        return run.summary(run.evaluations[-1]) | {"created": run.record.created, "state": state}

    return [describe(run) for run in runs]


def remove_runs(workspace: Workspace, names: Sequence[str]) -> list[str]:
    """Nothing is removed unless every name is found. A whole id also names a run too damaged to read.

    An id stands for one run, and a name or a label for all its repeats or steps.
    """
    folders = {folder.name for folder in workspace.runs.glob("[!.]*/")}
    found = [[name] if name in folders else _folders_called(workspace, name) for name in names]
    chosen = list(dict.fromkeys(folder for each in found for folder in each))
    with deleting(workspace) as deleter:
        if busy := [run_id for run_id in chosen if workspace.runs / run_id in deleter.in_use]:
            raise InputError(
                f"A running command is working on {', '.join(busy)}, so nothing was removed. "
                "Wait for it to end, or stop it."
            )
        for run_id in chosen:
            _drop_batches(workspace, run_id, deleter)
            deleter.discard(workspace.runs / run_id)
    return chosen


def _folders_called(workspace: Workspace, name: str) -> list[str]:
    run = find_run(workspace, name)
    others = [] if run.id.startswith(name) else list_runs(workspace, quiet=True)
    return [each.folder.name for each in family_of(others, run)]


def _drop_batches(workspace: Workspace, run_id: str, deleter: Deleter) -> None:
    """Those of a damaged run stay, since it can be made again from them."""
    with suppress(Unreadable, NewerFormat):
        run = intact_run(workspace, run_id)
        if run and run.record.batches and run.record.batches.isalnum():
            deleter.discard(workspace.predictions / run.record.batches)


def usage(workspace: Workspace) -> dict[str, int]:
    """Bytes by folder."""
    folders = [workspace.runs, workspace.models, *workspace.root.glob("damaged/"), *sorted(workspace.caches.glob("*/"))]
    return {folder.relative_to(workspace.root).as_posix(): size_of(folder) for folder in folders}


def prune(workspace: Workspace, keep_bytes: int, unused_models: bool) -> None:
    """Delete what can be computed again, and with `unused_models` the models that no stored run was made with."""
    if not workspace.root.exists():
        return
    with deleting(workspace) as deleter:
        # Listed now: a command that ended before this block has stored its runs, and any other has its claims.
        folders, runs = set(workspace.runs.glob("[!.]*/")), list_runs(workspace)
        if unused_models and folders - {run.folder for run in runs}:
            raise InputError(
                "Some runs cannot be read, so it is unknown which models they use. Repair or remove them first."
            )
        # Other batches are unfinished work, or drafts and tags that took long to make.
        for run in runs:
            _drop_batches(workspace, run.id, deleter)
        used = {ancestor.model for run in runs for ancestor in run.record.lineage}
        for folder in workspace.models.glob("[!.]*/") if unused_models else []:
            if folder.name not in used and FittedModel(workspace, folder.name).is_ours():
                deleter.discard(folder)
    workspace.cache.prune(keep_bytes)
