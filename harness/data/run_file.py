"""Predictions made elsewhere, matched to the images of a split."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from ..console import warn
from ..errors import InputError
from .dataset import Dataset
from .files.labels import LabelFile, read_labels
from .files.problems import at_lines, counted, excerpt, refuse, some
from .files.suspicions import suspicions
from .files.tables.columns import RunColumns
from .files.values import Label
from .gold_file import GOLD
from .split import Split, has

# No system comes near this share of exact matches.
_COPIED = 0.95


@dataclass(frozen=True)
class Reading:
    """The flags that say how to read a run file."""

    task: str | None = None
    allow_missing: bool = False
    column: str | None = None
    id_column: str | None = None
    by_line: bool = False

    @property
    def arguments(self) -> list[str]:
        """The flags that read the file so again."""
        given = {"--task": self.task, "--allow-missing": self.allow_missing, "--column": self.column}
        given |= {"--id-column": self.id_column, "--by-line": self.by_line}
        return [word for flag, value in given.items() if value for word in ([flag] if value is True else [flag, value])]

    def labels(self, path: Path, dataset: Dataset, split: str, limit: int | None = None) -> LabelFile:
        columns = RunColumns(
            self.column,
            self.id_column,
            known_ids=cache(lambda: frozenset(dataset.split(split).ids)),
            by_line=self.by_line,
            order=cache(lambda task: dataset.order(split, task).ids),
            limit=limit,
        )
        return read_predictions(path, self.task, columns, dataset)


def read_predictions(path: Path, task: str | None, columns: RunColumns, dataset: Dataset | None) -> LabelFile:
    """With labels that are not CUIs spelled as the dataset does, where it has such."""
    if not (dataset and dataset.free_labels):
        return read_labels(path, task, columns)
    known = {label.upper() for label in dataset.concept_names}
    labels = read_labels(path, task, replace(columns, vocabulary=lambda: known), free_labels=True)
    if labels.task == "concepts":
        labels.values = {key: list(dict.fromkeys(map(dataset.spelled, each))) for key, each in labels.values.items()}
        odd = {label: labels.lines[key] for key, each in labels.values.items() for label in each}
        if odd := {label: line for label, line in odd.items() if label.upper() not in known}:
            warn(
                f"{at_lines(path, sorted(set(odd.values())))}: {some(list(map(excerpt, odd)))}: no label of "
                f"{dataset.name}, and so counted as wrong. Check the spelling, and put ';' between labels."
            )
    return labels


@dataclass
class RunFile:
    task: str
    values: list[Label]
    """A caption or a list of CUIs for each image that was asked for."""
    missing: int
    """How many images had no row, and got an empty value."""


def read_run_file(path: Path, dataset: Dataset, split: str, limit: int | None, reading: Reading) -> RunFile:
    labels = reading.labels(path, dataset, split, limit)
    return match_to_split(labels, dataset, split, dataset.split(split, labels.task, limit).ids, reading.allow_missing)


def match_to_split(
    labels: LabelFile, dataset: Dataset, split_name: str, ids: Sequence[str], allow_missing: bool
) -> RunFile:
    whole = dataset.split(split_name, labels.task)
    known = {*whole.ids, *ids}
    unknown = [image_id for image_id in labels.values if image_id not in known]
    missing = [image_id for image_id in ids if image_id not in labels.values]
    problems = []
    if unknown:
        listed = some([f"{excerpt(image_id)} (line {labels.lines[image_id]})" for image_id in unknown])
        remedy = _remedy(unknown, dataset, split_name, labels.task)
        problems.append(f"{labels.path}: {counted(len(unknown), 'unknown id')} for {split_name}: {listed}. {remedy}")
    if missing and not allow_missing and len(unknown) < len(labels.values):
        problems.append(
            f"{labels.path}: {len(missing):,} of the {len(ids):,} ids of {split_name} are missing: {some(missing)}. "
            "Add their rows, or pass --allow-missing to take them as empty."
        )
    held = dataset.labels(GOLD, labels.task).splits if missing and split_name == GOLD else ()
    if len(held) > 1:
        several = f"{dataset.root.name} holds the splits {some(list(map(excerpt, held)))}. Choose one with --split."
        if problems:
            problems.append(several)
        else:
            warn(several)
    refuse(problems)
    if labels.spare and equals_gold(labels.values, whole, labels.task):
        raise InputError(
            f"{labels.path}: {excerpt(labels.columns[0])} holds the gold {labels.task}, so "
            f"{some([excerpt(name) for name in labels.spare])} could be meant. Choose with --column."
        )
    if labels.task == "captions":
        for what, concerned in suspicions(labels.values.items(), from_file=True).items():
            lines = [labels.lines[image_id] for image_id in concerned]
            warn(f"{at_lines(labels.path, lines)}: {what}. The text is used as it is.")
    values = [labels.values.get(image_id, "" if labels.task == "captions" else []) for image_id in ids]
    return RunFile(labels.task, values, len(missing))


def equals_gold(predicted: dict[str, Label], split: Split, task: str) -> bool:
    if not has(split, task):
        return False
    allowed, equal = (1 - _COPIED) * len(predicted), 0
    for image_id, gold in zip(split.ids, getattr(split, task), strict=True):
        if image_id in predicted:
            if _plain(predicted[image_id]) == _plain(gold):
                equal += 1
            elif (allowed := allowed - 1) < 0:
                return False
    return equal > 0


def _plain(value: Label) -> str | set[str]:
    return value.strip() if isinstance(value, str) else set(value)


def warn_if_gold(name: str, predicted: dict[str, Label], split: Split, task: str) -> None:
    if equals_gold(predicted, split, task):
        warn(f"{name} equals the gold {task} of {split.name}. Check that it holds predictions, and in which column.")


def _remedy(unknown: list[str], dataset: Dataset, split_name: str, task: str) -> str:
    for name in dataset.split_names:
        with suppress(InputError):
            if set(unknown) <= set(dataset.split(name, task).ids):
                return f"They belong to {name}: pass --split {name}, or remove them."
    example = excerpt(dataset.split(split_name, task).ids[0])
    if split_name == GOLD:
        return f"The gold's ids look like {example}. Correct them, or check --id-column and --gold-id-column."
    return (
        f"The ids of {split_name} in {dataset.name} look like {example}. "
        "Correct them, or check --data, --split and --id-column."
    )
