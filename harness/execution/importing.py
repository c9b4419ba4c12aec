"""`harness score`: predictions made elsewhere, stored and scored like any run."""

from collections.abc import Sequence
from pathlib import Path

from ..errors import InputError, Unavailable
from ..files import read_run_file
from ..store.disk import digest
from ..store.runs import RunRecord, now, save_run
from .bench import Bench, Outcome
from .machine import describe_machine


def score_files(bench: Bench, paths: Sequence[Path], task: str | None, allow_missing: bool) -> list[Outcome]:
    if task not in (None, "captions", "concepts"):
        raise InputError(f"There is no task {task!r}. Give --task captions or --task concepts.")
    settings = bench.settings
    # Every file is read before any is scored, so that a mistake in the last one costs no time.
    files = [read_run_file(path, bench.dataset, settings.split, task, settings.limit, allow_missing) for path in paths]
    for file in files:
        getattr(bench.split(file.task), file.task)
        if not bench.recorder(file.task).metrics:
            raise Unavailable("No metric of the protocol can run. Follow the remedies above, or choose --metrics.")
    stems = [path.stem for path in paths]
    outcomes = []
    for path, file in zip(paths, files, strict=True):
        split, place = bench.split(file.task), str(path.resolve())
        content = bench.workspace.fingerprints.of([path])[0]
        key = digest(place, content, file.task, split.name, settings.limit, split.ids, file.values)
        label = path.stem if stems.count(path.stem) == 1 else str(path)
        flags = ["--task", file.task, *(["--allow-missing"] if allow_missing else [])]
        record = RunRecord(
            run=key[:12],
            key=key,
            system=path.stem,
            label=label,
            options={"file": str(path)},
            identity=digest("file", place)[:16],
            task=file.task,
            split=split.name,
            images=len(split),
            ids=digest(split.ids)[:16],
            limit=settings.limit,
            missing=file.missing,
            sources={place: content},
            created=now(),
            environment=describe_machine(None) | {"dataset_path": str(bench.dataset.root)},
            command=["score", str(path), *flags, *bench.data_arguments()],
        )
        rows = [{"id": image_id, "value": value} for image_id, value in zip(split.ids, file.values, strict=True)]
        run = save_run(bench.workspace, record, rows)
        outcomes.append(Outcome(label, run, bench.recorder(file.task).record(run)))
    return outcomes
