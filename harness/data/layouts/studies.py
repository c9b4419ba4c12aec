"""A dataset as one table with a row an example, such as R2Gen's annotation.json."""

import os
import re
from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from ...console import warn
from ...errors import InputError
from ..files import LabelFile, read_rows
from ..files.labels import checked_labels
from ..files.problems import at_lines, excerpt, refuse
from ..files.tables.columns import plain_name
from ..files.tables.rows import Row
from ..files.values import CUI, Cell, concepts_in, listed, split_name
from .naming import SPLITS
from .study_columns import choose_columns, remedy

TABLE_NAMES = ("annotation.json", "studies.csv", "studies.tsv", "studies.json", "studies.jsonl")
ROLE_OF = {"captions": "text", "concepts": "labels", "images": "images"}


def table_in(folder: Path) -> Path | None:
    found = [path for path in sorted(folder.iterdir()) if path.name.lower() in TABLE_NAMES]
    if len(found) > 1:
        raise InputError(f"{folder} holds both {found[0].name} and {found[1].name}. Give --data one of the two files.")
    return found[0] if found else None


class StudyTable:
    """`about` is what dataset.toml says. Each split's rows are checked when they are first used."""

    def __init__(self, path: Path, about: Mapping[str, Any]) -> None:
        self.path, self._about = path, about
        rows = read_rows(path)
        if not rows:
            raise InputError(f"{path} has no rows. Expected a row for each study.")
        self.names = list(rows[0].cells)
        self.columns = choose_columns(path, self.names, about.get("columns", {}))
        self._lines = [row.line for row in rows]
        self._cells = {name: [row.cells[name] for row in rows] for each in self.columns.values() for name in each}
        self._leave_out_vectors()
        self._rows = self._by_split()
        self._ids: dict[str, list[str]] = {}

    @property
    def splits(self) -> list[str]:
        return [split for split in SPLITS if split in self._rows]

    def fields(self, split: str) -> list[str]:
        """An unlabelled split still has the other splits' columns."""
        return [
            field
            for field, role in ROLE_OF.items()
            if any(_is_filled(self._cells[name][row]) for name in self.columns[role] for row in self._rows[split])
        ]

    def ids(self, split: str) -> list[str]:
        if split not in self._ids:
            rows = [Row(self._lines[row], self._text("id", row), "") for row in self._rows[split]]
            self._ids[split] = list(checked_labels(LabelFile(self.path, "captions", {}, {}), rows).values)
        return self._ids[split]

    def labels(self, split: str, task: str) -> LabelFile:
        cells, (name,) = self._column(ROLE_OF[task]), self.columns[ROLE_OF[task]]
        rows = [Row(self._lines[row], self._text("id", row), cells[row]) for row in self._rows[split]]
        if task == "captions":
            empty = [self._lines[row] for row in self._rows[split] if not _is_filled(cells[row])]
            warn_of_missing_gold(self.path, empty, name)
        return checked_labels(LabelFile(self.path, task, {}, {}, [name], free_labels=self.free_labels), rows)

    def groups(self, split: str) -> dict[str, str]:
        """Each example's patient, or nothing."""
        if not self.columns["patient"]:
            return {}
        patients = {row: self._text("patient", row).strip() for row in self._rows[split]}
        if empty := [self._lines[row] for row, patient in patients.items() if not patient]:
            raise InputError(
                f"{at_lines(self.path, empty)}: {excerpt(self.columns['patient'][0])} is empty. "
                "Fill it in; the study's own id will do for a patient who is unknown."
            )
        return dict(zip(self.ids(split), patients.values(), strict=True))

    def views(self, split: str) -> dict[str, list[str]]:
        """Each example's images, as paths in `image_folder`."""
        return {
            example: [os.path.relpath(path, self.image_folder) if os.path.isabs(path) else path for path in paths]
            for example, paths in zip(self.ids(split), map(self._paths, self._rows[split]), strict=True)
        }

    @cached_property
    def image_folder(self) -> Path:
        home = self.path.parent
        if "image_folder" in self._about:
            folder = (home / Path(str(self._about["image_folder"])).expanduser()).resolve()
            if not folder.is_dir():
                raise InputError(f"{home / 'dataset.toml'}: image_folder, {folder}, is not a folder. Correct it.")
            return folder
        usual = (home / "images").resolve()
        sample = [path for row in range(0, len(self._lines), len(self._lines) // 100 + 1) for path in self._paths(row)]
        return usual if usual.is_dir() and not any(os.path.isfile(home / path) for path in sample) else home

    @cached_property
    def free_labels(self) -> bool:
        """A column that is named for CUIs must hold them. Any other may hold names."""
        if "free_labels" in self._about:
            return bool(self._about["free_labels"])
        if any(plain_name(name).startswith("cui") for name in self.columns["labels"]):
            return False
        return not all(CUI.fullmatch(concept) for cell in self._column("labels") for concept in concepts_in(cell))

    def _column(self, role: str) -> list[Cell]:
        return self._cells[self.columns[role][0]] if self.columns[role] else []

    def _text(self, role: str, row: int) -> str:
        cell = self._column(role)[row]
        if not isinstance(cell, str):
            raise InputError(f"{self.path}, line {self._lines[row]}: the {role} is a list. {remedy(self.path, role)}")
        return cell

    def _paths(self, row: int) -> list[str]:
        paths: list[str] = []
        for name in self.columns["images"]:
            cell = self._cells[name][row]
            paths += re.split("[;|]", str(cell)) if (members := listed(cell)) is None else members
        return [path.strip().replace("\\", "/") for path in paths if path.strip()]

    def _by_split(self) -> dict[str, list[int]]:
        if not self.columns["split"]:
            return {"train": list(range(len(self._lines)))}
        rows, problems = defaultdict(list), []
        for row, line in enumerate(self._lines):
            written = self._text("split", row)
            rows[split := split_name(written)].append(row)
            if split not in SPLITS:
                problems.append(f"{self.path}, line {line}: {excerpt(written)} is no split. Write {', '.join(SPLITS)}.")
        refuse(problems)
        return dict(rows)

    def _leave_out_vectors(self) -> None:
        """R2Gen's descendants add a list such as [0, 1, 0] to each report, with the findings' names in their code."""
        members = next(filter(None, map(listed, self._column("labels"))), [])
        if len(members) > len(set(members)) and all(re.fullmatch(r"-?\d(\.0)?|nan|", each) for each in members):
            warn(
                f"{self.path}: {excerpt(self.columns['labels'][0])} holds numbers, not names, and is not used. "
                f"{remedy(self.path, 'labels')} An empty name chooses none."
            )
            self.columns["labels"] = []


def _is_filled(cell: Cell) -> bool:
    return bool(cell.strip() if isinstance(cell, str) else cell)


def warn_of_missing_gold(path: Path, lines: list[int], column: str) -> None:
    if lines:
        warn(
            f"{at_lines(path, lines)}: {excerpt(column)} has no value, so systems learn from and are scored against "
            "an empty one. Fill it in, or remove the row."
        )
