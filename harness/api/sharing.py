"""Moving runs between workspaces."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..console import say, warn
from ..data.dataset import BARE, open_dataset
from ..disk.writing import digest
from ..errors import InputError
from ..execution.submitting import submission_form
from ..store.lookup import family_of, find_runs, listed_name, live_runs
from ..store.outputs import check_output
from ..store.records import RunRecord, SubmissionForm
from ..store.runs import Run, list_runs
from ..store.sharing import exporting, receiving
from ..store.sharing.disclosure import what_it_holds
from ..store.workspace import Workspace
from .arguments import PathLike
from .housekeeping import open_workspace, stale_reasons


@dataclass(frozen=True)
class Exported:
    """What `export_runs` wrote."""

    path: Path
    runs: int
    models: int


def export_runs(
    names: Sequence[str] | None,
    out: PathLike,
    *,
    split: str | None = None,
    models: bool = False,
    with_gold: bool = False,
) -> Exported:
    """Pack the named runs, or all that are not superseded, into a zip, and say what it holds of the dataset."""
    workspace, path = open_workspace(), Path(out).expanduser()
    check_output(path, workspace)
    runs = _chosen(workspace, names, split, with_gold)
    manifest = exporting.export_runs(workspace, _shared(workspace, runs), path, models, with_gold)
    for sentence in what_it_holds(runs, manifest):
        say(f"note: {sentence}")
    return Exported(path, len(runs), len(manifest.models))


def _chosen(workspace: Workspace, names: Sequence[str] | None, split: str | None, with_gold: bool) -> list[Run]:
    stored = list_runs(workspace, quiet=bool(names))
    named = [run for name in names for run in find_runs(workspace, name, split)] if names else live_runs(stored)
    runs = {each.id: each for run in named if split in (None, run.record.split) for each in family_of(stored, run)}
    for run in [run for run in runs.values() if not with_gold and exporting.may_repeat_gold(run.record)]:
        warn(
            f"{listed_name(run.record)} ({run.id}) saw the gold labels and may repeat them, so it is left out. "
            "--with-gold includes it."
        )
        del runs[run.id]
    if not runs:
        where = f" on {split}" if split else ""
        raise InputError(f"There is no run to export{where}. `harness runs` lists them.")
    return list(runs.values())


def _shared(workspace: Workspace, runs: list[Run]) -> dict[str, exporting.Shared]:
    stale, shared = stale_reasons(workspace, runs), {}
    forms: dict[tuple[object, ...], SubmissionForm | None] = {}
    for run in runs:
        record = run.record
        images = record.task, record.split, record.ids, record.environment.get("dataset_path")
        forms[images] = forms.get(images) or submission_form(workspace, run)
        shared[run.id] = exporting.Shared(submission=forms[images], stale=stale.get(run.id))
        if run.id in stale:
            warn(f"{listed_name(record)} ({run.id}) is stale, and stays marked: {stale[run.id]}.")
    return shared


def import_runs(file: PathLike, *, data: PathLike | None = None) -> receiving.Received:
    """Add the runs of an exported file to the workspace. `data` is their dataset here, for reports with images."""
    workspace = open_workspace()
    dataset = open_dataset(Path(data), workspace) if data else None

    def dataset_of(record: RunRecord) -> str | None:
        if dataset is None or record.split == BARE:
            return None
        if record.split in dataset.split_names:
            split = dataset.split(record.split, record.task, record.limit)
            if digest(split.ids)[:16] == record.ids:
                return str(dataset.root)
        warn(f"{record.run} was made on other images than the {record.split} of {data}, so it is not tied to it.")
        return None

    return receiving.import_runs(workspace, Path(file).expanduser(), dataset_of)
