"""One file of gold labels, opened as a dataset of one split."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from ..console import say, warn
from ..errors import InputError
from .dataset import Dataset
from .files.labels import TASKS, LabelFile, read_labels
from .files.problems import at_lines, excerpt, some
from .files.suspicions import has_special_token
from .files.tables.columns import BothTasks, GoldColumns
from .files.tables.names import role_of
from .files.values import split_name
from .layouts import Layout
from .layouts.label_reader import LabelReader
from .storage import Storage

GOLD = "gold"
"""The split's name. `--gold FILE` stands for `--data FILE --split gold`."""
GOLD_OPTIONS = ("gold_column", "gold_id_column", "gold_split", "group_column", "several_references", "free_labels")
"""The settings that say how to read it."""


class _GoldReader(LabelReader):
    def __init__(self, workspace: Storage, path: Path, asked: GoldColumns, free_labels: bool) -> None:
        super().__init__(workspace)
        read = partial(read_labels, path, run=asked, free_labels=free_labels)
        try:
            found = [read("concepts" if free_labels else None)]
        except BothTasks:
            found, errors = [], {}
            for task in TASKS:
                try:
                    found.append(read(task))
                except InputError as error:
                    errors[task] = error
            if not found:
                raise errors[TASKS[0]] from None
            for task, reason in errors.items():
                warn(f"The gold's {task} were not read. {reason}")
        self.by_task = {labels.task: labels for labels in found}
        self.digests[path] = workspace.fingerprints.of([path])[0]

    def labels(self, paths: Sequence[Path], field: str) -> LabelFile:
        return self.by_task["captions" if field == "captions" else "concepts"]


def open_gold_file(
    name: str | None, workspace: Storage, asked: GoldColumns | None = None, free_labels: bool = False
) -> Dataset:
    path, asked = Path(name or "").expanduser().resolve(), asked or GoldColumns()
    if not path.is_file():
        raise InputError(f"{path} is not a file. Give --gold a file of ids and labels, or --data a dataset's folder.")
    reader = _GoldReader(workspace, path, asked, free_labels)
    for labels in reader.by_task.values():
        _describe(labels, asked)
    # Each split and each chosen column of a file has a board of its own.
    title = ":".join(filter(None, [path.stem, split_name(asked.split or ""), asked.value]))
    dataset = Dataset(path, workspace, Layout(title, {GOLD: dict.fromkeys(reader.by_task, (path,))}), reader)
    dataset.free_labels = free_labels
    return dataset


def _describe(labels: LabelFile, asked: GoldColumns) -> None:
    columns = some([excerpt(name.strip()) for name in labels.columns])
    most = max(map(len, labels.references.values()), default=1)
    if columns:
        ids = f"the ids from {excerpt(labels.id_column.strip())}" if labels.id_column else "its rows by position"
        several = f", up to {most} an image," if most > 1 else ""
        say(f"note: {labels.path.name}: taking the gold {labels.task}{several} from {columns}, and {ids}.")
    if labels.columns and not asked.value and role_of(labels.columns[0]) == "prediction":
        warn(f"{labels.path.name}: {columns} is named as a prediction. Check that --gold is the right file.")
    if labels.task != "captions":
        return
    if len(labels.values) > 2 and len(set(labels.values.values())) == 1:
        warn(f"{labels.path.name}: every gold caption is the same. Check that it is not a model's prompt.")
    if lines := [labels.lines[image_id] for image_id, text in labels.values.items() if has_special_token(text)]:
        warn(f"{at_lines(labels.path, lines)}: a model's special token is left in the gold. The text is used as it is.")


def gold_columns(dataset: Dataset, split: str, task: str) -> list[str] | None:
    """The names of the columns that a gold file's labels were taken from. None for a dataset's folder."""
    return list(dataset.labels(GOLD, task).columns) if split == GOLD else None


def gold_settings(gold: str | os.PathLike[str] | None, given: dict[str, Any]) -> dict[str, Any]:
    """The settings that `--gold` stands for, beside the `given` ones."""
    if gold is None:
        if given.get("split") != GOLD and (flag := next((name for name in GOLD_OPTIONS if given.get(name)), None)):
            raise InputError(f"--{flag.replace('_', '-')} says how to read a gold file. Give one with --gold.")
        return {}
    if given.get("data") is not None:
        raise InputError("--gold takes the place of --data. Give one or the other.")
    return {"data": str(gold), "split": GOLD, "gold_split": given.get("split") or given.get("gold_split")}
