"""Scores of release 0.2 against a gold file's wrong column, or with its header taken for an image."""

import io
from contextlib import redirect_stderr
from functools import lru_cache
from pathlib import Path

from ...data.files.labels import read_labels
from ...data.files.tables.columns import GoldColumns
from ...data.gold_file import GOLD
from ...disk.writing import digest
from ...errors import InputError
from ..damage import Damaged
from ..gold import read_gold
from ..records import Evaluation, RunRecord
from ..runs import Run, read_run, write_evaluations
from ..workspace import Workspace


def misread(workspace: Workspace, record: RunRecord, evaluation: Evaluation) -> list[str]:
    """Why the score is stale. That release did not record the column, so the file is read again and compared."""
    if record.split != GOLD or evaluation.gold_columns is not None:
        return []
    path = Path(evaluation.dataset_path)
    try:
        # A file that is gone says nothing, and one that changed has its own mark.
        if not path.is_file() or workspace.fingerprints.of([path])[0] != evaluation.label_files.get(str(path)):
            return []
        stored = read_gold(workspace, evaluation.gold, record.images)
    except (OSError, Damaged):
        return []
    today = _read_today(path, evaluation.label_files[str(path)], record.task, record.limit)
    if today is None:
        return [f"the gold was guessed among the columns of {path.name}. Score it again with --gold-column"]
    return [] if today == digest(list(stored.items())) else [f"other text of {path.name} was taken for its gold"]


@lru_cache(maxsize=64)
def _read_today(path: Path, content: str, task: str, limit: int | None) -> str | None:
    try:
        with redirect_stderr(io.StringIO()):
            labels = read_labels(path, task, GoldColumns())
    except InputError:
        return None
    return digest(list(labels.values.items())[:limit])


def drop_misread(workspace: Workspace, run: Run, replacement: Evaluation) -> None:
    """Once the run is scored against a chosen column of that file, the guess leaves its board."""

    def is_replaced(each: Evaluation) -> bool:
        same_file = each.dataset_path == replacement.dataset_path and each.dataset != replacement.dataset
        return same_file and bool(misread(workspace, run.record, each))

    if any(map(is_replaced, run.evaluations)):
        with workspace.lock(f"run-{run.id}"):
            run.evaluations = [each for each in read_run(run.folder).evaluations if not is_replaced(each)]
            write_evaluations(run)
