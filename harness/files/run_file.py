"""Predictions made elsewhere, matched to the images of a split."""

import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..console import warn
from ..errors import InputError
from .labels import LabelFile, read_labels
from .problems import at_lines, counted, excerpt, refuse, some

if TYPE_CHECKING:
    from ..data.dataset import Dataset

# What UTF-8 looks like after a spreadsheet has opened it as Windows-1252.
_GARBLED = re.compile("[ÂÃÎ][\xa0-\xbf—]|â[€‰]|\ufffd")
_TYPOGRAPHIC = re.compile("[‘’“”–—]")
_ACCENT = re.compile("[\u0300-\u036f]")
_SPREADSHEET_ERRORS = frozenset(["#NAME?", "#VALUE!", "#REF!", "#N/A", "#DIV/0!", "#ERROR!"])


@dataclass
class RunFile:
    task: str
    values: list[Any]
    """A caption or a list of CUIs for each image, in the split's order."""
    missing: int
    """How many images had no row, and got an empty value."""


def read_run_file(
    path: str | Path,
    dataset: "Dataset",
    split_name: str,
    task: str | None = None,
    limit: int | None = None,
    allow_missing: bool = False,
) -> RunFile:
    return match_to_split(read_labels(path, task), dataset, split_name, limit, allow_missing)


def match_to_split(
    labels: LabelFile, dataset: "Dataset", split_name: str, limit: int | None, allow_missing: bool
) -> RunFile:
    ids = dataset.split(split_name, labels.task, limit).ids
    known = set(dataset.split(split_name, labels.task).ids)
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
    refuse(problems)
    if labels.task == "captions":
        _warn_of_damage(labels)
    values = [labels.values.get(image_id, "" if labels.task == "captions" else []) for image_id in ids]
    return RunFile(labels.task, values, len(missing))


def _remedy(unknown: list[str], dataset: "Dataset", split_name: str, task: str) -> str:
    for name in dataset.split_names:
        with suppress(InputError):
            if set(unknown) <= set(dataset.split(name, task).ids):
                return f"They belong to {name}: pass --split {name}, or remove them."
    example = excerpt(dataset.split(split_name, task).ids[0])
    return f"The ids of {split_name} in {dataset.name} look like {example}. Correct them, or check --data and --split."


def _warn_of_damage(labels: LabelFile) -> None:
    """Captions are scored as they are, but a user should know when another program may have changed them."""
    found: dict[str, list[int]] = {}
    for image_id, caption in labels.values.items():
        if caption in _SPREADSHEET_ERRORS:
            damage = "a spreadsheet's error value stands for the caption"
        elif caption.isascii():
            continue
        elif _GARBLED.search(caption):
            damage = "characters look garbled by a wrong encoding"
        elif _ACCENT.search(caption) and not unicodedata.is_normalized("NFC", caption):
            damage = "accents are stored apart from their letters (Unicode NFD)"
        elif _TYPOGRAPHIC.search(caption):
            damage = "curly quotes or long dashes, which the organizers' preprocessing keeps, unlike plain ones"
        else:
            continue
        found.setdefault(damage, []).append(labels.lines[image_id])
    for damage, lines in found.items():
        warn(f"{at_lines(labels.path, lines)}: {damage}. The text is used as it is.")
