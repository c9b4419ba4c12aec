"""`harness audit`: metrics tried on edited references, and against people's ratings."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...data.gold_file import GOLD
from ...execution.job import Job
from ..errors.reader import open_reader
from .agreement import agreement, read_rated
from .trials import Judges, run_trials

FLATTERY = (
    "The edits are made from the vocabulary of facts, so they flatter facts and its error rates. "
    "For a fair test, collect people's ratings with harness review, and give them to --ratings."
)


def run_audit(job: Job, ratings: Sequence[Path], with_edits: bool, trials: int, seed: int) -> dict[str, Any]:
    rated = read_rated(job.workspace, ratings) if ratings else None
    metric_set = job.metric_set_of("captions") if with_edits else job.metric_set(job.settings.protocol or "clinical")
    report: dict[str, Any] = {"gold": None, "metrics": {}, "unavailable": {}, "notes": []}
    if with_edits:
        split, (reader, _) = job.split("captions"), open_reader(job.workspace, job.settings)
        judges, dataset = Judges(metric_set, split), job.dataset.name
        dataset = f"{dataset} (synthetic)" if job.dataset.synthetic else dataset
        report["notes"].append(FLATTERY)
        report["gold"] = dataset if split.name == GOLD else f"{dataset} · {split.name}"
        report["metrics"] |= run_trials(judges, reader, split, trials, seed)
        report["unavailable"] |= judges.unavailable
    if rated:
        judges = Judges(metric_set, rated.gold)
        report["unavailable"] |= judges.unavailable
        for name, found in agreement(judges, rated).items():
            report["metrics"].setdefault(name, {}).update(found)
    metric_set.release()
    return report
