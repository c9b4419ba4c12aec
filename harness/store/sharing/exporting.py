"""Packing runs into one zip file. docs/sharing.md describes it."""

import errno
import hashlib
import io
import json
import os
import zipfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from pydantic import BaseModel

from ...console import progress, warn
from ...disk.formats import FORMAT
from ...disk.writing import digest, naming, read_json
from ...errors import InputError
from ..claims import Claims
from ..damage import MALFORMED
from ..gold import read_gold
from ..models import FittedModel
from ..records import Evaluation, RunRecord, ScoreRecord, SubmissionForm
from ..runs import Run, read_run
from ..workspace import Workspace

MANIFEST = "harness-runs.json"
CHUNK = 1 << 20
_TEXT = (".json", ".jsonl", ".txt")


class Shared(BaseModel):
    """What only the exporting machine can tell about a run."""

    submission: SubmissionForm | None = None
    stale: str | None = None


class Manifest(BaseModel):
    """harness-runs.json: what the file holds."""

    format: int = FORMAT
    runs: dict[str, Shared]
    files: dict[str, str]
    """The SHA-256 of every other member, by its path in a workspace."""
    withheld: list[str] = []
    """The gold labels that the runs were scored against, and that the file does not hold."""

    @property
    def models(self) -> list[str]:
        """The names of the fitted models."""
        return list(dict.fromkeys(name.split("/")[1] for name in self.files if name.startswith("models/")))


def may_repeat_gold(record: RunRecord) -> bool:
    """Whether its predictions or tags can be the gold labels themselves."""
    return record.oracle or (record.split == "train" and bool(record.learned_from))


def came_without_gold(workspace: Workspace, run: Run, evaluation: Evaluation) -> bool:
    """Whether the run was imported, and its gold labels are not here."""
    return run.record.imported and not (workspace.gold / f"{evaluation.gold}.jsonl").exists()


def export_runs(
    workspace: Workspace, runs: dict[str, Shared], out: Path, with_models: bool, with_gold: bool
) -> Manifest:
    """The file appears whole or not at all."""
    _refuse_other_files(out)
    manifest = Manifest(runs=runs, files={})
    with ExitStack() as held:
        claims = _claims(workspace, [workspace.runs / run_id for run_id in runs], held)
        stored = [read_run(workspace.runs / run_id, workspace) for run_id in runs]
        models = {part.model: None for run in stored for part in run.record.lineage if part.model and with_models}
        if claims:
            claims.keep(*(workspace.models / name for name in models))
        members = _members_of_runs(workspace, stored, with_gold)
        members |= {path: None for name in models for path in _model(workspace, name)}
        golds = {evaluation.gold for run in stored for evaluation in run.evaluations}
        manifest.withheld = sorted(key for key in golds if workspace.gold / f"{key}.jsonl" not in members)
        # Without the lock, only its name keeps two exports from one draft.
        stem = digest(out.name) if claims else digest(out.name, os.getpid())
        draft = out.with_name(f".{stem[:16]}.partial")
        if claims:
            held.enter_context(workspace.lock("export", "exporting"))
        with naming(out):
            out.parent.mkdir(parents=True, exist_ok=True)
            # Left by a killed attempt, and as large as the models.
            draft.unlink(missing_ok=True)
            try:
                _pack(workspace, members, manifest, draft)
                draft.replace(out)
            finally:
                draft.unlink(missing_ok=True)
    return manifest


def _claims(workspace: Workspace, folders: list[Path], held: ExitStack) -> Claims | None:
    """None in a read-only workspace. If its owner deletes a file meanwhile, the export fails and writes nothing."""
    claims = Claims(workspace)
    try:
        claims.keep(*folders)
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EPERM, errno.EROFS):
            raise
        return None
    return held.enter_context(closing(claims))


def _refuse_other_files(out: Path) -> None:
    if not out.exists():
        return
    if out.is_file():
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(out) as earlier:
            if MANIFEST in earlier.namelist():
                return
    raise InputError(f"{out} exists and is no earlier export, so it was left alone. Choose another with --out.")


def _members_of_runs(workspace: Workspace, runs: Sequence[Run], with_gold: bool) -> dict[Path, bytes | None]:
    """Each file, with its content where that is not simply the file's."""
    members: dict[Path, bytes | None] = {}
    for run in runs:
        evaluations = run.evaluations if with_gold else list(map(_without_gold, run.evaluations))
        members[run.folder / "run.json"] = _json(run.record.model_dump())
        if evaluations:
            entries = {"format": FORMAT, "evaluations": [each.model_dump() for each in evaluations]}
            members[run.folder / "scores.json"] = _json(entries)
        for name, sha256 in run.files(evaluations).items():
            run.read(name, sha256)
            members[run.folder / name] = None
        for evaluation in (each for each in evaluations if with_gold and not came_without_gold(workspace, run, each)):
            read_gold(workspace, evaluation.gold, run.record.images)
            members[workspace.gold / f"{evaluation.gold}.jsonl"] = None
    datasets = {evaluation.dataset for run in runs for evaluation in run.evaluations}
    for path in sorted(workspace.splits.glob("dev-*.json")):
        with suppress(*MALFORMED):
            if read_json(path)["dataset"] in datasets:
                members[path] = None
    return members


def _without_gold(evaluation: Evaluation) -> Evaluation:
    scores = {name: _score_without_gold(score) for name, score in evaluation.scores.items()}
    return evaluation.model_copy(update={"scores": scores})


def _score_without_gold(score: ScoreRecord) -> ScoreRecord:
    """A metric's details, such as a judge's reply, can quote the gold. Statistics by label spell it out."""
    by_label = {"statistics": None, "pooling": None} if score.pooling == "macro" else {}
    return score.model_copy(update={"details": None, **by_label})


def _json(record: object) -> bytes:
    return json.dumps(record, indent=1).encode()


def _model(workspace: Workspace, name: str) -> list[Path]:
    model = FittedModel(workspace, name)
    if not model.is_complete():
        warn(f"The fitted model {name} is gone or damaged, so it is left out.")
        return []
    return [model.folder / each for each in ["model.json", *read_json(model.folder / "model.json")["files"]]]


def _pack(workspace: Workspace, members: Mapping[Path, bytes | None], manifest: Manifest, file: Path) -> None:
    with zipfile.ZipFile(file, "x") as archive, progress("Packing", len(members)) as advance:
        for path, content in members.items():
            member = zipfile.ZipInfo(path.relative_to(workspace.root).as_posix())
            member.file_size, member.external_attr = path.stat().st_size, 0o644 << 16
            # Weights hardly shrink, and take minutes to try.
            member.compress_type = zipfile.ZIP_DEFLATED if path.suffix in _TEXT else zipfile.ZIP_STORED
            sha256 = hashlib.sha256()
            with (
                path.open("rb") if content is None else io.BytesIO(content) as source,
                archive.open(member, "w") as target,
            ):
                while chunk := source.read(CHUNK):
                    sha256.update(chunk)
                    target.write(chunk)
            manifest.files[member.filename] = sha256.hexdigest()
            advance(1)
        archive.writestr(MANIFEST, json.dumps(manifest.model_dump(), indent=1), zipfile.ZIP_DEFLATED)
