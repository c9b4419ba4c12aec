"""`harness import`: adding an exported file's runs to a workspace, without replacing anything in it."""

import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from ...console import progress, warn
from ...disk.writing import read_json, write_atomically, write_json
from ...errors import InputError
from ..claims import Claims
from ..damage import MALFORMED
from ..given_names import Names, checked_name
from ..lookup import display_name
from ..migrate import migrate
from ..models import FittedModel
from ..pins import Pins
from ..records import Evaluation, RunRecord
from ..runs import Run, current_evaluations, intact_run, list_runs, now, read_run, write_evaluations
from ..workspace import Workspace
from .unpacking import Archive


@dataclass
class Received:
    """What an import added, or found to be here already."""

    runs: list[tuple[Run, str]] = field(default_factory=list)
    """Each run, with what became of it."""
    models: dict[str, str] = field(default_factory=dict)


def import_runs(workspace: Workspace, path: Path, dataset_of: Callable[[RunRecord], str | None]) -> Received:
    """All is unpacked and checked before anything is added. `dataset_of` gives the folder of a run's data here."""
    with closing(Archive(path)) as archive, closing(Claims(workspace)) as claims:
        names, models = archive.manifest.files, archive.manifest.models
        claims.keep(*(workspace.runs / each for each in archive.manifest.runs), *(workspace.models / m for m in models))
        new_models = [name for name in models if not (workspace.models / name).exists()]
        with _draft(workspace.runs) as draft, _draft(workspace.models) as model_draft:
            wanted = [name for name in names if not name.startswith("models/") or name.split("/")[1] in new_models]
            with progress("Unpacking", len(wanted)) as advance:
                for name in wanted:
                    archive.unpack(name, (model_draft if name.startswith("models/") else draft) / name)
                    advance(1)
            unpacked, unpacked_models = Workspace(draft), Workspace(model_draft)
            with archive.checking("a record"):
                migrate(unpacked, announce=False)
                migrate(unpacked_models, announce=False)
            runs = [archive.checked_run(unpacked, run_id) for run_id in archive.manifest.runs]
            for name in new_models:
                archive.check_model(model_draft / "models" / name)
            for name in archive.under("splits"):
                archive.check_split(draft / name)
            places = [dataset_of(run.record) for run in runs]

            _add_labels(workspace, draft, [*archive.under("gold"), *archive.under("splits")])
            _add_pins(workspace, [*unpacked.pins.glob("*"), *unpacked_models.pins.glob("*")])
            received = Received(models={name: _add_model(workspace, model_draft / "models" / name) for name in models})
            before = list_runs(workspace, quiet=True)
            _keep_free_names(workspace, runs)
            for run, place in zip(runs, places, strict=True):
                _mark(run, archive, place)
                received.runs.append((run, _add_run(workspace, run)))
    _explain_superseded(before, list_runs(workspace, quiet=True), {run.id for run in runs})
    return received


@contextmanager
def _draft(parent: Path) -> Iterator[Path]:
    """On the same disk as its destination. If the command is killed, a later one sweeps it up."""
    folder = parent / f".{uuid.uuid4().hex}.partial"
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _add_labels(workspace: Workspace, draft: Path, names: list[str]) -> None:
    for name in names:
        if not (workspace.root / name).exists():
            write_atomically(workspace.root / name, (draft / name).read_bytes())
        elif name.startswith("splits/") and _drawn_ids(workspace.root / name) != _drawn_ids(draft / name):
            warn(f"Your {name} differs from the imported one and is kept, so the runs on dev may not share a board.")


def _drawn_ids(path: Path) -> list[str] | None:
    with suppress(*MALFORMED):
        return read_json(path)["dev"]
    return None


def _add_pins(workspace: Workspace, files: list[Path]) -> None:
    """Those that migrating the unpacked records made. An archive itself can hold none."""
    pins = Pins(workspace)
    for file in files:
        pins.pin(file.name, file.read_text("ascii"))


def _add_model(workspace: Workspace, unpacked: Path) -> str:
    folder = workspace.models / unpacked.name
    if not folder.exists():
        with workspace.lock(f"fit-{folder.name[-16:]}", f"fitting {folder.name}"):
            if not folder.exists():
                unpacked.rename(folder)
                return "added"
    if not FittedModel(workspace, folder.name).is_complete():
        warn(f"{folder} is unfinished or damaged, and is kept. To take the imported one, move it away and repeat.")
    return "already here"


def _keep_free_names(workspace: Workspace, runs: list[Run]) -> None:
    names, refused = Names(workspace), set()
    for record in (run.record for run in runs if run.record.name and not (workspace.runs / run.id).exists()):
        try:
            if checked_name(record.name) and not record.repeat and record.step is None:
                names.reserve(str(record.name), record.identity, record.task, record.split, record.ids)
        except InputError:
            refused.add(record.seed_group)
            warn(f"The name {record.name!r} is not free here. Choose another: harness runs rename {record.run} NAME")
    for run in (run for run in runs if run.record.seed_group in refused):
        run.record.name = None


def _mark(run: Run, archive: Archive, dataset: str | None) -> None:
    shared, record = archive.manifest.runs[run.id], run.record
    changed = {
        "imported": True,
        "batches": None,
        "name": record.name,
        "stale_when_exported": shared.stale,
        "environment": record.environment | ({"dataset_path": dataset} if dataset else {}),
    }
    write_json(run.folder / "run.json", read_json(run.folder / "run.json") | changed)
    if shared.submission:
        write_json(run.folder / "submission.json", shared.submission.model_dump())
    for evaluation in run.evaluations:
        # A clock that ran ahead would let it supersede every later run.
        evaluation.time = min(evaluation.time, now())
        evaluation.dataset_path = dataset or evaluation.dataset_path
    if run.evaluations:
        write_evaluations(run)


def _add_run(workspace: Workspace, run: Run) -> str:
    folder = workspace.runs / run.id
    with workspace.lock(f"run-{run.id}"):
        if not folder.exists():
            run.folder.rename(folder)
            run.folder, run.record = folder, read_run(folder, workspace).record
            return "added"
        ours = intact_run(workspace, run.id)
        if ours is None:
            warn(f"Your {run.id} is damaged, and is kept. To take the imported one: harness runs remove {run.id}")
        elif ours.record.predictions != run.record.predictions:
            warn(f"Your {run.id} has other predictions than the imported one, as after a change of device. It is kept.")
        elif added := [name for theirs in run.evaluations for name in _add_scores(ours, run, theirs)]:
            write_evaluations(ours)
            return f"already here; added {', '.join(dict.fromkeys(added))}"
    return "already here"


def _add_scores(ours: Run, source: Run, theirs: Evaluation) -> list[str]:
    """Those that our copy of the run lacks, such as the ones that needed a GPU."""
    own = next((each for each in ours.evaluations if each.agrees_with(theirs)), None)
    target, added = own or theirs.model_copy(update={"scores": {}}), []
    for name, score in theirs.scores.items():
        contents = {ours.folder / file: source.read(file, sha256) for file, sha256 in score.files.items()}
        if name in target.scores or any(path.exists() and path.read_bytes() != new for path, new in contents.items()):
            continue
        for path in (path for path in contents if not path.exists()):
            write_atomically(path, contents[path])
        target.scores[name] = score
        target.unavailable.pop(name, None)
        added.append(name)
    target.ranking = list(dict.fromkeys(target.ranking + added))
    if added and not own and theirs.groups:
        write_atomically(ours.folder / theirs.groups.file, source.read(theirs.groups.file, theirs.groups.sha256))
    if added and not own:
        ours.evaluations = sorted([*ours.evaluations, target], key=lambda each: each.time)
    return added


def _explain_superseded(before: list[Run], after: list[Run], imported: set[str]) -> None:
    was_current, is_current = ({run.id for run, _ in current_evaluations(runs)} for runs in (before, after))
    for run in after:
        if run.evaluations and not run.record.repeat and run.id in (was_current | imported) - is_current:
            whose = "The imported" if run.id not in was_current else "Your"
            warn(
                f"{whose} {display_name(run.record)} ({run.id}) is kept but left off the board, since a run of the "
                "same system and options was evaluated later."
            )
