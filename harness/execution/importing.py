"""Predictions made elsewhere, in a file or in memory, stored and scored like any run."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

from ..data.gold_file import GOLD
from ..data.run_file import Reading, RunFile, read_run_file
from ..disk.writing import digest
from ..errors import InputError
from ..plugins.system import Prediction
from ..store.predictions import to_row
from ..store.runs import RunRecord, now, save_run
from .job import Job, Outcome
from .machine import describe_machine
from .rescoring import check_scorable, score_outcomes

_IN_MEMORY = "predictions"


def score_files(
    job: Job, sources: Sequence[object], reading: Reading, names: Sequence[str] = (), step: int | None = None
) -> list[Outcome]:
    """Each source is a `Path`, or predictions in memory. There is a name for each, or none."""
    if reading.task not in (None, "captions", "concepts"):
        raise InputError(f"There is no task {reading.task!r}. Give --task captions or --task concepts.")
    settings = job.settings
    reading = replace(reading, by_line=reading.by_line or settings.by_line)
    if settings.split == GOLD:
        reading = _for_gold_file(job, reading)
    # Every file is read before any is scored, so that a mistake in the last one costs no time.
    files = [read_run_file(source, job.dataset, settings.split, settings.limit, reading) for source in sources]
    for file in files:
        getattr(job.split(file.task), file.task)
        check_scorable(job, file.task)
    stems = [source.stem for source in sources if isinstance(source, Path)]
    records = []
    for source, file, name in zip_longest(sources, files, names):
        if isinstance(source, Path):
            record = _file_record(job, source, file, reading, stem_is_shared=stems.count(source.stem) > 1)
        else:
            record = _memory_record(job, file, reading, name, step)
        if step is not None:
            record = _at_step(record, name or record.label, step)
        if name:
            job.names.reserve(name, record.identity, record.task, record.split, record.ids)
        records.append(record)
    runs = []
    for record, file, name in zip_longest(records, files, names):
        probabilities = file.probabilities or [{}] * len(file.values)
        rows = map(to_row, job.split(file.task).ids, map(Prediction, file.values, probabilities))
        job.claims.keep(job.workspace.runs / record.run)
        runs.append(save_run(job.workspace, record, list(rows)))
        job.names.give(runs[-1], name)
    return score_outcomes(job, [Outcome(run.record.label, run) for run in runs])


def _file_record(job: Job, path: Path, file: RunFile, reading: Reading, stem_is_shared: bool) -> RunRecord:
    split, place = job.split(file.task), str(path.resolve())
    content = job.workspace.fingerprints.of([path])[0]
    # Each column of a file, and each threshold, is a system of its own.
    variant = [str(each) for each in (reading.column, reading.threshold) if each]
    inputs = [place, content, file.task, split.name, job.settings.limit, split.ids, file.values, *variant]
    if reading.by_line:
        inputs.append("by line")
    return _record(
        job,
        file,
        key=digest(*inputs),
        identity=digest("file", place, *variant)[:16],
        system=path.stem,
        label=":".join([str(path) if stem_is_shared else path.stem, *variant]),
        options={"file": str(path)} | _options(reading),
        sources={place: content},
        command=["score", str(path), *replace(reading, task=file.task).arguments, *job.data_arguments()],
    )


def _memory_record(job: Job, file: RunFile, reading: Reading, name: str | None, step: int | None) -> RunRecord:
    """New predictions under a name supersede the earlier ones. Without a name, each set is a system of its own."""
    split = job.split(file.task)
    key = digest(
        _IN_MEMORY, name, split.name, job.settings.limit, split.ids, file.values, file.probabilities, file.missing
    )
    label = name or (f"{_IN_MEMORY}_{key[:6]}" if step is None else _IN_MEMORY)
    identity = digest(_IN_MEMORY, label)[:16]
    return _record(job, file, key, identity=identity, system=_IN_MEMORY, label=label, options=_options(reading))


def _at_step(record: RunRecord, name: str, step: int) -> RunRecord:
    """A training writes each step over the last, so the file is not watched. The name joins steps and splits."""
    key = digest(record.key, name, step)
    changed = {"key": key, "run": key[:12], "identity": digest(_IN_MEMORY, name, step)[:16], "step": step}
    return record.model_copy(update=changed | {"sources": {}, "command": []})


def _options(reading: Reading) -> dict[str, object]:
    return {name: value for name in ("column", "threshold", "keep_thinking") if (value := getattr(reading, name))}


def _record(job: Job, file: RunFile, key: str, **origin: Any) -> RunRecord:
    split = job.split(file.task)
    return RunRecord(
        run=key[:12],
        key=key,
        task=file.task,
        split=split.name,
        images=len(split),
        ids=digest(split.ids)[:16],
        limit=job.settings.limit,
        missing=file.missing,
        created=now(),
        environment=describe_machine(None) | {"dataset_path": str(job.dataset.root)},
        **origin,
    )


def _for_gold_file(job: Job, reading: Reading) -> Reading:
    """A gold file of one task settles what the run files must hold."""
    tasks = list(job.dataset.layout.splits[GOLD])
    if reading.task not in (None, *tasks):
        raise InputError(f"{job.dataset.root} holds {tasks[0]}, not {reading.task}. Check --gold and --task.")
    return replace(reading, task=tasks[0]) if len(tasks) == 1 else reading
