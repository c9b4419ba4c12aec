"""Predictions made elsewhere, matched to the images of a split."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from ..console import say, warn
from ..errors import InputError
from .dataset import Dataset
from .files.labels import LabelFile, read_labels
from .files.problems import at_lines, counted, excerpt, quoted, refuse, some
from .files.suspicions import suspicions
from .files.tables.columns import RunColumns
from .files.tables.held import is_held
from .files.tables.names import plain_name
from .files.values import Label
from .gold_file import GOLD
from .split import Split, has

__all__ = ["Reading", "RunFile", "is_held", "match_to_split", "read_predictions", "read_run_file", "warn_if_gold"]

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
    keep_thinking: bool = False
    threshold: float | None = None
    """The probability from which a concept counts as predicted. By default 0.5."""

    @property
    def arguments(self) -> list[str]:
        """The flags that read the file so again."""
        words = []
        for name, value in vars(self).items():
            if value is not None and value is not False:
                words += [f"--{name.replace('_', '-')}"] + ([] if value is True else [str(value)])
        return words

    def labels(self, source: object, dataset: Dataset, split: str, limit: int | None = None) -> LabelFile:
        """`source` is a file's path, or predictions in memory."""
        if self.threshold is not None and not 0 < self.threshold <= 1:
            raise InputError(f"--threshold {self.threshold} is no probability. Give one above 0 and up to 1.")
        # A list in memory follows `harness.dataset`, whose splits have one order for both tasks.
        is_list = self.by_line and not isinstance(source, str | Path)
        columns = RunColumns(
            self.column,
            self.id_column,
            known_ids=cache(lambda: frozenset(dataset.split(split).ids)),
            by_line=self.by_line,
            order=cache(lambda task: dataset.split(split).ids if is_list else dataset.order(split, task).ids),
            limit=limit,
            keep_thinking=self.keep_thinking,
            threshold=self.threshold or RunColumns.threshold,
        )
        labels = read_predictions(source, self.task, columns, dataset)
        if is_list and dataset.layout.splits.get(split) and dataset.layout.has_tasks_apart(split):
            own = set(dataset.split(split, labels.task).ids)
            labels.values = {image_id: value for image_id, value in labels.values.items() if image_id in own}
        return labels


def read_predictions(source: object, task: str | None, columns: RunColumns, dataset: Dataset | None) -> LabelFile:
    """With labels that are not CUIs spelled as the dataset does, where it has such."""
    if not (dataset and dataset.free_labels):
        labels = read_labels(source, task, columns)
        _respell(labels, str.upper)
        return labels
    known = {label.upper() for label in dataset.concept_names}
    labels = read_labels(source, task, replace(columns, vocabulary=lambda: known), free_labels=True)
    if labels.task == "concepts":
        are_both_flags = labels.are_flags and dataset.flag_labels
        _respell(labels, _matched_flags(labels, dataset.flag_labels).get if are_both_flags else dataset.spelled)
        odd = {label: labels.lines[key] for key, each in labels.values.items() for label in each}
        if odd := {label: line for label, line in odd.items() if label.upper() not in known}:
            warn(
                f"{at_lines(labels.path, sorted(set(odd.values())))}: {quoted(list(odd), 5)}: no label of "
                f"{dataset.name}, and so counted as wrong. Check the spelling, and put ';' between labels."
            )
    return labels


def _respell(labels: LabelFile, spelling: Callable[[str], str | None]) -> None:
    """Concepts for which `spelling` gives None are dropped."""
    if labels.task == "concepts":
        spelling = cache(spelling)
        for image_id, concepts in labels.values.items():
            labels.values[image_id] = list(dict.fromkeys(filter(None, map(spelling, concepts))))
        for image_id, given in labels.probabilities.items():
            labels.probabilities[image_id] = {own: given[name] for name in given if (own := spelling(name))}


def _matched_flags(labels: LabelFile, gold: Sequence[str]) -> dict[str, str]:
    """The gold's name for each of the run's columns, where both have a column for each label."""
    if len(labels.columns) == len(gold) == 1:
        return {labels.columns[0]: gold[0]}
    by_plain_name = {plain_name(name): name for name in gold}
    matched = {name: by_plain_name[plain_name(name)] for name in labels.columns if plain_name(name) in by_plain_name}
    lacking = [name for name in gold if name not in matched.values()]
    further = [name for name in labels.columns if name not in matched]
    if lacking and further:
        raise InputError(
            f"{labels.path} has no column for the gold's {quoted(lacking)}, and the gold has none for "
            f"{quoted(further)}. Give each label one name in both, or choose the columns with --column A,B."
        )
    if further:
        say(f"note: {labels.path}: {quoted(further)} were not read, since the gold has no such labels.")
    if lacking:
        warn(f"{labels.path} has no column for {quoted(lacking)}, which therefore count as never predicted.")
    return matched


@dataclass
class RunFile:
    """Predictions in the order of the images that were asked for."""

    task: str
    values: list[Label]
    """A caption or a list of concepts for each image."""
    missing: int
    """How many images had no row, and got an empty value."""
    probabilities: list[Mapping[str, float]] | None = None
    """For each image, where a tagger gave them."""
    thinking: int = 0
    """From how many predictions a model's thinking was dropped."""
    cut: int = 0
    """How many replies reached their limit of tokens."""


def read_run_file(source: object, dataset: Dataset, split: str, limit: int | None, reading: Reading) -> RunFile:
    """`source` is a file's path, or predictions in memory."""
    labels = reading.labels(source, dataset, split, limit)
    return match_to_split(labels, dataset, split, dataset.split(split, labels.task, limit).ids, reading.allow_missing)


def match_to_split(
    labels: LabelFile, dataset: Dataset, split_name: str, ids: Sequence[str], allow_missing: bool
) -> RunFile:
    """The predictions for `ids`. An id that the split lacks is refused, and so is an image without a prediction."""
    whole = dataset.split(split_name, labels.task)
    unscored = set(dataset.without_reference(split_name)) if labels.task == "captions" else set()
    known = {*whole.ids, *ids, *unscored}
    unknown = [image_id for image_id in labels.values if image_id not in known]
    missing = [image_id for image_id in ids if image_id not in labels.values and image_id not in unscored]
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
    splits = dataset.labels(GOLD, labels.task).splits if missing and split_name == GOLD else ()
    if len(splits) > 1:
        problems.append(f"{dataset.root.name} holds the splits {quoted(splits)}. Choose one with --split.")
    refuse(problems)
    if labels.spare and equals_gold(labels.values, whole, labels.task):
        raise InputError(
            f"{labels.path}: {excerpt(labels.columns[0])} holds the gold {labels.task}, so "
            f"{quoted(labels.spare)} could be meant. Choose with --column."
        )
    if labels.task == "captions":
        for what, concerned in suspicions(labels.values.items(), from_file=True).items():
            lines = [labels.lines[image_id] for image_id in concerned]
            warn(f"{at_lines(labels.path, lines)}: {what}. The text is used as it is.")
    values = [labels.values.get(image_id, "" if labels.task == "captions" else []) for image_id in ids]
    probabilities = [labels.probabilities.get(image_id, {}) for image_id in ids] if labels.probabilities else None
    return RunFile(labels.task, values, len(missing), probabilities, labels.thinking, labels.cut)


def equals_gold(predicted: dict[str, Label], split: Split, task: str) -> bool:
    """Whether nearly all the predictions are the gold itself."""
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
            if name != split_name and set(unknown) <= set(dataset.split(name).ids):
                return f"They belong to {name}: pass --split {name}, or remove them."
    example = excerpt(dataset.split(split_name, task).ids[0])
    if split_name == GOLD:
        return f"The gold's ids look like {example}. Correct them, or check --id-column and --gold-id-column."
    return (
        f"The ids of {split_name} in {dataset.name} look like {example}. "
        "Correct them, or check --data, --split and --id-column."
    )
