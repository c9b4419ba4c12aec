"""Stored runs. docs/run-format.md describes the files."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from ..console import warn
from ..disk.fingerprints import Fingerprints
from ..disk.formats import FORMAT, NewerFormat, check_format
from ..disk.writing import digest_bytes, json_lines, parse_json_lines, read_json, write_atomically, write_json
from .damage import ABSENT, MALFORMED, Damaged, Unreadable, set_aside
from .predictions import PredictionRow
from .records import Ancestor as Ancestor
from .records import Evaluation as Evaluation
from .records import RunRecord as RunRecord
from .records import ScoreRecord as ScoreRecord
from .records import StoredFile as StoredFile
from .relabelling import tell_plugins_apart
from .workspace import Workspace


def now() -> str:
    """The time as records hold it, which sorts as text."""
    return datetime.now(UTC).isoformat(timespec="microseconds")


@dataclass
class Run:
    """A stored run: its folder, what ran, and each scoring of it. Its files are checked as they are read."""

    folder: Path
    record: RunRecord
    evaluations: list[Evaluation]

    @property
    def id(self) -> str:
        return self.record.run

    def predictions(self) -> list[PredictionRow]:
        """A row an image: "id", "value", and any of "confidence", "alternatives" and "stats"."""
        return parse_json_lines(self.read("predictions.jsonl", self.record.predictions))

    def per_image(self, score: ScoreRecord) -> list[float]:
        """The score of each image in the order of the predictions; NaN where it is left out."""
        return list(map(float, self.read(score.file, score.sha256).split()))

    def lines(self, stored: StoredFile) -> list[Any]:
        """The tags, or a score's statistics or details, in the order of the predictions."""
        return parse_json_lines(self.read(stored.file, stored.sha256))

    def files(self, evaluations: Iterable[Evaluation]) -> dict[str, str]:
        """The SHA-256 of each file that the record and these evaluations name."""
        files = {"predictions.jsonl": self.record.predictions}
        files |= {self.record.tags.file: self.record.tags.sha256} if self.record.tags else {}
        for evaluation in evaluations:
            files |= {evaluation.groups.file: evaluation.groups.sha256} if evaluation.groups else {}
            files |= {name: sha256 for score in evaluation.scores.values() for name, sha256 in score.files.items()}
        return files

    def read(self, name: str, sha256: str) -> bytes:
        try:
            content = (self.folder / name).read_bytes()
        except ABSENT as error:
            raise _damaged(self.folder, f"{name}: {error.strerror}") from None
        except OSError as error:
            raise Unreadable(error, self.folder / name) from error
        if digest_bytes(content) != sha256:
            raise _damaged(self.folder, f"{name} was changed")
        return content

    def verify(self, fingerprints: Fingerprints, evaluation: Evaluation) -> None:
        """As reading the predictions and the scores would, but only once while the files are unchanged."""
        files = self.files([evaluation])
        for (name, written), found in zip(files.items(), self._digests(fingerprints, files), strict=True):
            if found != written:
                raise _damaged(self.folder, f"{name} was changed")

    def _digests(self, fingerprints: Fingerprints, names: Iterable[str]) -> list[str]:
        try:
            return fingerprints.of([self.folder / name for name in names])
        except OSError as error:
            raise Unreadable(error, self.folder) from error

    def summary(self, evaluation: Evaluation | None) -> dict[str, Any]:
        """The run as the JSON output and the Python API give it."""
        record = self.record
        scores = evaluation.scores if evaluation else {}
        return {
            "run": record.run,
            "system": record.system,
            "options": record.options,
            "task": record.task,
            "split": record.split,
            "images": record.images,
            "scores": {name: score.value for name, score in scores.items() if score.value is not None},
            "label": record.label,
            "dataset": evaluation.dataset if evaluation else None,
            "protocol": evaluation.protocol if evaluation else None,
            "synthetic": evaluation.synthetic if evaluation else False,
            "oracle": record.oracle,
            "partial": record.missing > 0,
            "stats": record.stats,
            "name": record.name,
            "repeat": record.repeat,
            "step": record.step,
            "overlap": record.overlap,
            "may_have_learned_split": record.may_have_learned_split,
            "without_reference": evaluation.without_reference if evaluation else 0,
            "seed_group": record.seed_group,
            "chosen_from": record.chosen.count if record.chosen else None,
            "covered": {name: score.covered for name, score in scores.items() if score.covered is not None},
        }


def _damaged(folder: Path, reason: str) -> Damaged:
    return Damaged(f"The run {folder} is damaged ({reason}). Run it again, or: harness runs remove {folder.name}")


def read_run(folder: Path, workspace: Workspace) -> Run:
    """The run in a folder of the workspace. Raises `Damaged`, `Unreadable` or `NewerFormat`."""
    name = "run.json"
    try:
        record = RunRecord.model_validate(_read_record(folder / name, workspace))
        name = "scores.json"
        stored = _read_record(folder / name, workspace)["evaluations"] if (folder / name).exists() else []
        evaluations = [Evaluation.model_validate(entry) for entry in stored]
    except (*ABSENT, *MALFORMED):
        raise _damaged(folder, f"{name} cannot be read") from None
    except OSError as error:
        raise Unreadable(error, folder / name) from error
    run = Run(folder, record, evaluations)
    for name in run.files(evaluations):
        if not (folder / name).is_file():
            raise _damaged(folder, f"{name} is missing")
    return run


def _read_record(path: Path, workspace: Workspace) -> dict[str, Any]:
    """Always in the present format."""
    fields = read_json(path)
    check_format(fields, path)
    if fields["format"] == FORMAT:
        return fields
    if path not in workspace.migrated_in_memory:
        from .migrate import migrate

        if error := migrate(workspace).get(path):
            raise error
    fields = workspace.migrated_in_memory.get(path) or read_json(path)
    if fields["format"] != FORMAT:
        raise ValueError("it could not be migrated")
    return fields


def list_runs(workspace: Workspace, quiet: bool = False) -> list[Run]:
    """Every readable run, oldest first. Damaged ones are named and skipped."""
    runs = []
    for folder in sorted(workspace.runs.glob("[!.]*/")):
        try:
            runs.append(read_run(folder, workspace))
        except (Damaged, Unreadable, NewerFormat) as error:
            if not quiet:
                warn(f"{error} Skipped.")
    tell_plugins_apart([run.record for run in runs])
    return sorted(runs, key=lambda run: run.record.created)


def current_evaluations(runs: list[Run]) -> list[tuple[Run, Evaluation]]:
    """The evaluations that belong on a board: for each name and options, those of the run evaluated last."""
    pairs = sorted(((run, each) for run in runs for each in run.evaluations), key=lambda pair: pair[1].time)

    def slots(run: Run, evaluation: Evaluation) -> list[tuple]:
        record = run.record
        same = record.task, record.split, record.limit, evaluation.dataset
        systems = [record.identity, *([(record.repeat_of, record.repeat)] if record.repeat_of else [])]
        # Two datasets of one name are the same only if they lie in one place, or hold the same ids and labels.
        places = [evaluation.dataset_path, (record.ids, evaluation.gold)]
        return [(system, *same, place) for system in systems for place in places]

    latest = {slot: (run.id, each.gold) for run, each in pairs for slot in slots(run, each)}
    kept = [(run, each) for run, each in pairs if all(latest[slot] == (run.id, each.gold) for slot in slots(run, each))]
    # Repeats go with their first run, or a mean would mix two versions of the code.
    superseded = {run.id for run, _ in pairs} - {run.id for run, _ in kept}
    return [(run, each) for run, each in kept if run.record.repeat_of not in superseded]


def intact_run(workspace: Workspace, run_id: str) -> Run | None:
    """The stored run, if it exists and its predictions are as they were written."""
    try:
        run = read_run(workspace.runs / run_id, workspace)
        for name, sha256 in run.files([]).items():
            run.read(name, sha256)
    except Damaged:
        return None
    return run


def save_run(
    workspace: Workspace, record: RunRecord, predictions: list[PredictionRow], tags: list[list[str]] | None = None
) -> Run:
    """Store predictions. The folder appears whole or not at all."""
    folder = workspace.runs / record.run
    with workspace.lock(f"run-{record.run}"):
        if run := intact_run(workspace, record.run):
            return run
        content = json_lines(predictions).encode("utf-8", "backslashreplace")
        record.predictions = digest_bytes(content)
        draft = workspace.runs / f".{record.run}.partial"
        write_atomically(draft / "predictions.jsonl", content)
        if tags is not None:
            record.tags = store_lines(draft, "tags.jsonl", tags)
        write_json(draft / "run.json", record.model_dump())
        if folder.exists():
            aside = set_aside(workspace, folder)
            warn(f"The run {record.run} was damaged and has been made again. Its old files are in {aside}.")
        draft.rename(folder)
    return Run(folder, record, [])


def store_lines(folder: Path, name: str, rows: Iterable[object]) -> StoredFile:
    """Write a JSON value a line into a run's folder."""
    content = json_lines(rows).encode("utf-8", "backslashreplace")
    write_atomically(folder / name, content)
    return StoredFile(file=name, sha256=digest_bytes(content))


def watch_code(workspace: Workspace, run: Run, sources: dict[str, str], versions: dict[str, str]) -> None:
    """The same code now lies elsewhere, and the board should watch it there."""
    if (run.record.sources, run.record.versions) != (sources, versions):
        amend(workspace, run, sources=sources, versions=versions)


def amend(workspace: Workspace, run: Run, **changed: object) -> None:
    """Change fields of run.json, and keep those that a later release may have added."""
    run.record = run.record.model_copy(update=changed)
    with workspace.lock(f"run-{run.id}"):
        write_json(run.folder / "run.json", read_json(run.folder / "run.json") | to_jsonable_python(changed))


def save_evaluation(workspace: Workspace, run: Run, evaluation: Evaluation) -> None:
    """Put a scored run on its board, together with the scores that it already had there."""
    with workspace.lock(f"run-{run.id}"):
        merged = evaluation.model_copy(deep=True)
        others: list[Evaluation] = []
        for earlier in reversed(_without_spoiled(read_run(run.folder, workspace).evaluations, evaluation)):
            if earlier.agrees_with(merged):
                merged.scores = earlier.scores | merged.scores
                merged.ranking = list(dict.fromkeys(merged.ranking + earlier.ranking))
                merged.unavailable = earlier.unavailable | merged.unavailable
            else:
                others.insert(0, earlier)
        merged.unavailable = {name: why for name, why in merged.unavailable.items() if name not in merged.scores}
        run.evaluations = [*others, merged]
        write_evaluations(run)


def _without_spoiled(evaluations: list[Evaluation], new: Evaluation) -> list[Evaluation]:
    """Scoring a run again on the same data takes away what was marked stale there, which no new score would replace."""
    kept = []
    for each in evaluations:
        if each.dataset_path == new.dataset_path:
            if each.stale and each.protocol == new.protocol and not each.agrees_with(new):
                continue
            tried = new.scores.keys() | new.unavailable
            each.scores = {name: score for name, score in each.scores.items() if not (score.stale and name in tried)}
        kept.append(each)
    return [each for each in kept if each.scores]


def write_evaluations(run: Run) -> None:
    """Write scores.json. The caller holds the run's lock."""
    entries = [entry.model_dump() for entry in run.evaluations]
    write_json(run.folder / "scores.json", {"format": FORMAT, "evaluations": entries})
