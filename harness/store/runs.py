"""Reading, listing and saving runs. docs/run-format.md describes the files."""

from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from ..console import warn
from ..disk.formats import FORMAT, NewerFormat, check_format
from ..disk.writing import digest_bytes, json_lines, read_json, write_atomically, write_json
from .damage import ABSENT, MALFORMED, Damaged, Unreadable, set_aside
from .migrate import migrate
from .predictions import PredictionRow
from .records import Ancestor as Ancestor
from .records import Evaluation as Evaluation
from .records import RunRecord as RunRecord
from .records import ScoreRecord as ScoreRecord
from .records import StoredFile as StoredFile
from .relabelling import tell_plugins_apart
from .run_folder import Run as Run
from .run_folder import damaged_run
from .workspace import Workspace


def now() -> str:
    """The time as records hold it, which sorts as text."""
    return datetime.now(UTC).isoformat(timespec="microseconds")


def read_run(folder: Path, workspace: Workspace) -> Run:
    """The run in a folder of the workspace. Raises `Damaged`, `Unreadable` or `NewerFormat`."""
    name = "run.json"
    try:
        record = RunRecord.model_validate(_read_record(folder / name, workspace))
        name = "scores.json"
        stored = _read_record(folder / name, workspace)["evaluations"] if (folder / name).exists() else []
        evaluations = [Evaluation.model_validate(entry) for entry in stored]
    except (*ABSENT, *MALFORMED):
        raise damaged_run(folder, f"{name} cannot be read") from None
    except OSError as error:
        raise Unreadable(error, folder / name) from error
    run = Run(folder, record, evaluations)
    for name in run.files(evaluations):
        if not (folder / name).is_file():
            raise damaged_run(folder, f"{name} is missing")
    return run


def _read_record(path: Path, workspace: Workspace) -> dict[str, Any]:
    """Always in the present format."""
    fields = read_json(path)
    check_format(fields, path)
    if fields["format"] == FORMAT:
        return fields
    if path not in workspace.migrated_in_memory and (error := migrate(workspace).get(path)):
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
        for earlier in reversed(_without_spoiled(read_run(run.folder, workspace), evaluation)):
            if earlier.agrees_with(merged):
                merged.scores = earlier.scores | merged.scores
                merged.ranking = list(dict.fromkeys(merged.ranking + earlier.ranking))
                merged.unavailable = earlier.unavailable | merged.unavailable
            else:
                others.insert(0, earlier)
        merged.unavailable = {name: why for name, why in merged.unavailable.items() if name not in merged.scores}
        run.evaluations = [*others, merged]
        write_evaluations(run)


def _without_spoiled(run: Run, new: Evaluation) -> list[Evaluation]:
    """Scoring a run again takes away what was marked stale on the same data, or the mark could never be cleared."""
    kept = []
    for each in run.evaluations:
        if (each.dataset_path, each.protocol) == (new.dataset_path, new.protocol):
            if each.stale and not each.agrees_with(new):
                continue
            for name in [name for name, score in each.scores.items() if score.stale]:
                del each.scores[name]
                if name not in new.scores.keys() | new.unavailable:
                    warn(f"The stale {name} of the run {run.id} was taken off. To have it again, add it to --metrics.")
        kept.append(each)
    return [each for each in kept if each.scores]


def write_evaluations(run: Run) -> None:
    """Write scores.json. The caller holds the run's lock."""
    entries = [entry.model_dump() for entry in run.evaluations]
    write_json(run.folder / "scores.json", {"format": FORMAT, "evaluations": entries})
