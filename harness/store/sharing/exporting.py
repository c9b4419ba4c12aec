"""Packing runs into one zip file. docs/sharing.md describes it."""

import hashlib
import json
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path

from pydantic import BaseModel

from ..console import progress, warn
from ..disk import digest, naming, read_json
from ..errors import InputError
from ..workspace.claims import Claims
from ..workspace.home import FORMAT, Workspace
from .damage import MALFORMED
from .gold import read_gold
from .models import FittedModel
from .records import SubmissionForm
from .runs import Run, read_run

MANIFEST = "harness-runs.json"
CHUNK = 1 << 20
_TEXT = (".json", ".jsonl", ".txt")


class Shared(BaseModel):
    """What only the exporting machine can tell about a run."""

    submission: SubmissionForm | None = None
    stale: str | None = None


class Manifest(BaseModel):
    format: int = FORMAT
    runs: dict[str, Shared]
    files: dict[str, str]
    """The SHA-256 of every other member, by its path in a workspace."""


def export_runs(workspace: Workspace, runs: dict[str, Shared], out: Path, with_models: bool) -> Manifest:
    """The file appears whole or not at all."""
    _check_destination(workspace, out)
    manifest = Manifest(runs=runs, files={})
    draft = out.with_name(f".{digest(out.name)[:16]}.partial")
    with closing(Claims(workspace)) as claims:
        claims.keep(*(workspace.runs / run_id for run_id in runs))
        stored = [read_run(workspace.runs / run_id) for run_id in runs]
        models = {part.model: None for run in stored for part in run.record.lineage if part.model and with_models}
        claims.keep(*(workspace.models / name for name in models))
        paths = [*_files_of_runs(workspace, stored), *(path for name in models for path in _model(workspace, name))]
        with workspace.lock("export", "exporting"), naming(out):
            out.parent.mkdir(parents=True, exist_ok=True)
            # Left by a killed attempt, and as large as the models.
            draft.unlink(missing_ok=True)
            try:
                _pack(workspace, list(dict.fromkeys(paths)), manifest, draft)
                draft.replace(out)
            finally:
                draft.unlink(missing_ok=True)
    return manifest


def _check_destination(workspace: Workspace, out: Path) -> None:
    if out.is_dir():
        raise InputError(f"{out} is a folder. Give --out a file name, such as runs.zip.")
    if any(out.resolve().is_relative_to(folder.resolve()) for folder in (workspace.runs, workspace.models)):
        raise InputError(f"{out} lies among the workspace's runs or models. Choose another place with --out.")
    if out.exists():
        if out.is_file():
            with suppress(zipfile.BadZipFile), zipfile.ZipFile(out) as earlier:
                if MANIFEST in earlier.namelist():
                    return
        raise InputError(f"{out} exists and is no earlier export, so it was left alone. Choose another with --out.")


def _files_of_runs(workspace: Workspace, runs: Sequence[Run]) -> Iterator[Path]:
    for run in runs:
        files = run.files(run.evaluations)
        for name, sha256 in files.items():
            run.read(name, sha256)
        yield from (run.folder / name for name in ["run.json", *["scores.json"] * bool(run.evaluations), *files])
        for evaluation in run.evaluations:
            read_gold(workspace, evaluation.gold, run.record.images)
            yield workspace.gold / f"{evaluation.gold}.jsonl"
    datasets = {evaluation.dataset for run in runs for evaluation in run.evaluations}
    for path in sorted(workspace.splits.glob("dev-*.json")):
        with suppress(*MALFORMED):
            if read_json(path)["dataset"] in datasets:
                yield path


def _model(workspace: Workspace, name: str) -> list[Path]:
    model = FittedModel(workspace, name)
    if not model.is_complete():
        warn(f"The fitted model {name} is gone or damaged, so it is left out.")
        return []
    return [model.folder / each for each in ["model.json", *read_json(model.folder / "model.json")["files"]]]


def _pack(workspace: Workspace, paths: Sequence[Path], manifest: Manifest, file: Path) -> None:
    with zipfile.ZipFile(file, "x") as archive, progress("Packing", len(paths)) as advance:
        for path in paths:
            member = zipfile.ZipInfo(path.relative_to(workspace.root).as_posix())
            member.file_size, member.external_attr = path.stat().st_size, 0o644 << 16
            # Weights hardly shrink, and take minutes to try.
            member.compress_type = zipfile.ZIP_DEFLATED if path.suffix in _TEXT else zipfile.ZIP_STORED
            sha256 = hashlib.sha256()
            with path.open("rb") as source, archive.open(member, "w") as target:
                while chunk := source.read(CHUNK):
                    sha256.update(chunk)
                    target.write(chunk)
            manifest.files[member.filename] = sha256.hexdigest()
            advance(1)
        archive.writestr(MANIFEST, json.dumps(manifest.model_dump(), indent=1), zipfile.ZIP_DEFLATED)
