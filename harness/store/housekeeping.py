"""Listing and removing what a workspace holds."""

import shutil
from collections.abc import Sequence
from typing import Any

from ..errors import InputError
from .disk import size_of
from .naming import find_run
from .runs import current_evaluations, intact_run, list_runs
from .workspace import Workspace


def describe_runs(workspace: Workspace) -> list[dict[str, Any]]:
    runs = list_runs(workspace)
    current = {run.id for run, _ in current_evaluations(runs)}
    return [
        run.summary(run.evaluations[-1] if run.evaluations else None)
        | {
            "created": run.record.created,
            "state": "current" if run.id in current else "superseded" if run.evaluations else "unscored",
        }
        for run in runs
    ]


def remove_runs(workspace: Workspace, names: Sequence[str]) -> list[str]:
    """Nothing is removed unless every name is found. A whole id also names a run too damaged to read."""
    folders = {folder.name for folder in workspace.runs.glob("[!.]*/")}
    chosen = list(dict.fromkeys(name if name in folders else find_run(workspace, name).folder.name for name in names))
    for run_id in chosen:
        with workspace.lock(f"run-{run_id}"):
            _drop_batches(workspace, run_id)
            # Renamed first, so that an interruption leaves no half of a run in sight.
            shutil.rmtree((workspace.runs / run_id).rename(workspace.runs / f".{run_id}.removed"))
    return chosen


def _drop_batches(workspace: Workspace, run_id: str) -> None:
    """Those of a damaged run stay, since it can be made again from them."""
    run = intact_run(workspace, run_id)
    if run and run.record.batches and run.record.batches.isalnum():
        shutil.rmtree(workspace.predictions / run.record.batches, ignore_errors=True)


def usage(workspace: Workspace) -> dict[str, int]:
    """Bytes by folder."""
    folders = [workspace.runs, workspace.models, *sorted(workspace.caches.glob("*/"))]
    return {folder.relative_to(workspace.root).as_posix(): size_of(folder) for folder in folders}


def prune(workspace: Workspace, keep_bytes: int, unused_models: bool) -> None:
    runs = list_runs(workspace)
    if unused_models and len(runs) < len(list(workspace.runs.glob("[!.]*/"))):
        raise InputError(
            "Some runs cannot be read, so it is unknown which models they use. Repair or remove them first."
        )
    workspace.cache.prune(keep_bytes)
    # Other batches are unfinished work, or drafts and tags that took long to make.
    for run in runs:
        _drop_batches(workspace, run.id)
    if unused_models:
        used = {ancestor.model for run in runs for ancestor in run.record.lineage}
        for record in workspace.models.glob("*/model.json"):
            if record.parent.name not in used:
                record.unlink()
                shutil.rmtree(record.parent)
