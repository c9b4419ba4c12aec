"""`harness score`: predictions made elsewhere, stored and scored like any run."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..data.gold_file import GOLD
from ..data.run_file import Reading, read_run_file
from ..disk.writing import digest
from ..errors import InputError
from ..store.predictions import PredictionRow
from ..store.runs import RunRecord, now, save_run
from .job import Job, Outcome
from .machine import describe_machine
from .rescoring import check_scorable, score_outcomes


def score_files(job: Job, paths: Sequence[Path], reading: Reading) -> list[Outcome]:
    if reading.task not in (None, "captions", "concepts"):
        raise InputError(f"There is no task {reading.task!r}. Give --task captions or --task concepts.")
    settings = job.settings
    reading = replace(reading, by_line=reading.by_line or settings.by_line)
    if settings.split == GOLD:
        reading = _for_gold_file(job, reading)
    # Every file is read before any is scored, so that a mistake in the last one costs no time.
    files = [read_run_file(path, job.dataset, settings.split, settings.limit, reading) for path in paths]
    for file in files:
        getattr(job.split(file.task), file.task)
        check_scorable(job, file.task)
    stems = [path.stem for path in paths]
    # Each column of a file is a system of its own.
    column = [reading.column] if reading.column else []
    by_line = ["by line"] if reading.by_line else []
    runs = []
    for path, file in zip(paths, files, strict=True):
        split, place = job.split(file.task), str(path.resolve())
        content = job.workspace.fingerprints.of([path])[0]
        key = digest(place, content, file.task, split.name, settings.limit, split.ids, file.values, *column, *by_line)
        label = ":".join([path.stem if stems.count(path.stem) == 1 else str(path), *column])
        flags = replace(reading, task=file.task).arguments
        record = RunRecord(
            run=key[:12],
            key=key,
            system=path.stem,
            label=label,
            options={"file": str(path)} | ({"column": reading.column} if column else {}),
            identity=digest("file", place, *column)[:16],
            task=file.task,
            split=split.name,
            images=len(split),
            ids=digest(split.ids)[:16],
            limit=settings.limit,
            missing=file.missing,
            sources={place: content},
            created=now(),
            environment=describe_machine(None) | {"dataset_path": str(job.dataset.root)},
            command=["score", str(path), *flags, *job.data_arguments()],
        )
        rows = [PredictionRow(id=image_id, value=value) for image_id, value in zip(split.ids, file.values, strict=True)]
        job.claims.keep(job.workspace.runs / record.run)
        runs.append(save_run(job.workspace, record, rows))
    return score_outcomes(job, [Outcome(run.record.label, run) for run in runs])


def _for_gold_file(job: Job, reading: Reading) -> Reading:
    """A gold file of one task settles what the run files must hold."""
    tasks = list(job.dataset.layout.splits[GOLD])
    if reading.task not in (None, *tasks):
        raise InputError(f"{job.dataset.root} holds {tasks[0]}, not {reading.task}. Check --gold and --task.")
    return replace(reading, task=tasks[0]) if len(tasks) == 1 else reading
