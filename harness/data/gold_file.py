"""One file of gold labels, opened as a dataset of one split."""

import os
from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

from ..console import say, warn
from ..errors import InputError
from .dataset import Dataset, open_dataset
from .files.labels import TASKS, LabelFile, read_labels
from .files.problems import at_lines, counted, excerpt, quoted
from .files.sections import names_a_report
from .files.suspicions import has_special_token
from .files.tables.columns import GoldColumns
from .files.tables.gold_choice import BothTasks
from .files.values import split_name
from .layouts import Layout
from .layouts.label_reader import LabelReader
from .storage import Storage

GOLD = "gold"
"""The split's name. `--gold FILE` stands for `--data FILE --split gold`."""
GOLD_OPTIONS = ("gold_column", "gold_id_column", "gold_split", "group_column", "several_references", "free_labels")
"""The settings that say how to read it."""


class _GoldReader(LabelReader):
    """Reads the file at once, for each task that it holds."""

    def __init__(self, workspace: Storage, path: Path, asked: GoldColumns, free_labels: bool) -> None:
        super().__init__(workspace)
        read = partial(read_labels, path, asked=asked, free_labels=free_labels)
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
    """The file as a dataset whose one split is called gold."""
    path, asked = Path(name or "").expanduser().resolve(), asked or GoldColumns()
    if not path.is_file():
        raise InputError(f"{path} is not a file. Give --gold a file of ids and labels, or --data a dataset's folder.")
    reader = _GoldReader(workspace, path, asked, free_labels)
    for labels in reader.by_task.values():
        _describe(labels)
    # Each split and each chosen column of a file has a board of its own.
    title = ":".join(filter(None, [path.stem, split_name(asked.split or ""), asked.value]))
    layout = Layout(title, {GOLD: dict.fromkeys(reader.by_task, (path,))}, is_challenge=False)
    if "captions" in reader.by_task and any(map(names_a_report, reader.by_task["captions"].columns)):
        layout.edition = "reports"
    dataset = Dataset(path, workspace, layout, reader)
    dataset.free_labels = any(labels.free_labels for labels in reader.by_task.values())
    return dataset


def reopen(path: str, split: str, arguments: Sequence[str], workspace: Storage) -> Dataset:
    """What a stored score was measured on. `arguments` are the flags that its record keeps."""
    if split != GOLD:
        return open_dataset(path, workspace)
    given = dict(pairwise(arguments))
    asked = GoldColumns(
        value=given.get("--gold-column"),
        key=given.get("--gold-id-column"),
        by_line="--by-line" in arguments,
        group=given.get("--group-column"),
        split=given.get("--gold-split"),
        repeats="--several-references" in arguments,
    )
    return open_gold_file(path, workspace, asked, "--free-labels" in arguments)


def _describe(labels: LabelFile) -> None:
    if labels.columns:
        most = max(map(len, labels.references.values()), default=1)
        several = f", up to {most} an image," if most > 1 else ""
        flags = " (where they hold 1)" if labels.are_flags else ""
        ids = f"the ids from {excerpt(labels.id_column)}" if labels.id_column else "its rows by position"
        gold = f"the gold {labels.task}{several} from {quoted(labels.columns)}{flags}"
        say(f"note: {labels.path.name}: taking {gold}, and {ids}.")
    if labels.groups:
        patients = counted(len(set(labels.groups.values())), "patient")
        say(f"note: {labels.path.name}: intervals and tests resample the {patients} of {labels.group_column!r}.")
    if labels.task != "captions":
        return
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
