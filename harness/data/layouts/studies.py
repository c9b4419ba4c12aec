"""A dataset as a table with a row a study or a row an image, such as R2Gen's annotation.json."""

import os
import re
from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from ...errors import InputError
from ..files import LabelFile
from ..files.labels import checked_labels
from ..files.problems import at_lines, excerpt, refuse
from ..files.reading import without_garbage_collection
from ..files.sections import names_a_report
from ..files.tables.label_flags import flagged, label_flag_columns
from ..files.tables.names import plain_name
from ..files.tables.patients import refuse_unnamed_patients
from ..files.tables.rows import Row
from ..files.tables.table import by_id, loose
from ..files.values import CUI, Cell, concepts_in, image_ids, listed, split_name
from .naming import SPLITS
from .study_columns import choose_columns, remedy
from .study_files import read_study_files

ROLE_OF = {"captions": "text", "concepts": "labels", "images": "images"}
_VIEW_COLUMNS = ("projection", "view", "viewposition", "frontallateral")
_LATERAL = re.compile("lat|side|ll$|rl$", re.IGNORECASE)
_IMAGE_FOLDERS = ("images", "images/images_normalized", "images_normalized")


class StudyTable:
    """The studies of every split. Rows that share an id are one study, with the images of them all.

    `path` is the table or an image folder, and `about` is what dataset.toml says.
    """

    def __init__(self, path: Path, about: Mapping[str, Any]) -> None:
        self.folder, self._about = path if path.is_dir() else path.parent, about
        self._description = self.folder / "dataset.toml"
        with without_garbage_collection():
            self._table, self.paths, self._files = read_study_files(path, about)
            self.names = self._table.names
            self.columns = choose_columns(self._table, about.get("columns", {}), self._description)
            for names in self.columns.values():
                for name in names:
                    self._table.check(name)
            self._rows = self._rows_by_split_and_study()
        self._studies: dict[str, dict[str, list[int]]] = {}
        if not self.columns["patient"] and "patient" not in about.get("columns", {}):
            first_rows = [rows[0] for studies in self._rows.values() for rows in studies.values()]
            answer = f'In {self._description}, write columns.patient = "NAME" if it names patients, or else = "none".'
            refuse_unnamed_patients(self._table, self.unused, first_rows, answer)

    @property
    def splits(self) -> list[str]:
        return [split for split in SPLITS if split in self._rows]

    @property
    def unused(self) -> list[str]:
        used = {part for names in self.columns.values() for name in names for part in [name, *name.split("+")]}
        return [name for name in self.names if name not in used]

    @property
    def has_reports(self) -> bool:
        return any(map(names_a_report, self.columns["text"]))

    def file_of(self, split: str) -> Path:
        return self._files.get(split, self.paths[0])

    def fields(self, split: str) -> list[str]:
        """An unlabelled split still has the other splits' columns."""

        def is_filled(role: str) -> bool:
            rows = (row for rows in self._rows[split].values() for row in rows)
            columns = [self._table.cells[name] for name in self.columns[role]]
            return any(_is_filled(loose(column[row])) for row in rows for column in columns)

        return [field for field, role in ROLE_OF.items() if is_filled(role)]

    def ids(self, split: str) -> list[str]:
        return list(self._rows_of(split))

    def labels(self, split: str, task: str) -> LabelFile:
        cells, lines = self._cells[ROLE_OF[task]], self._table.lines
        rows = [Row(lines[own[0]], study, _first_filled(cells, own)) for study, own in self._rows_of(split).items()]
        labels = LabelFile(self.file_of(split), task, {}, {}, self.columns[ROLE_OF[task]], free_labels=self.free_labels)
        labels.are_flags = task == "concepts" and self._has_flags
        return checked_labels(labels, rows)

    def groups(self, split: str) -> dict[str, str]:
        """Each study's patient, or nothing."""
        if not self.columns["patient"]:
            return {}
        studies = self._rows_of(split)
        patients = {study: str(_first_filled(self._cells["patient"], own)) for study, own in studies.items()}
        if empty := [self._table.lines[studies[study][0]] for study, patient in patients.items() if not patient]:
            raise InputError(
                f"{at_lines(self.file_of(split), empty)}: {excerpt(self.columns['patient'][0])} is empty. "
                "Fill it in; the study's own id will do for a patient who is unknown."
            )
        return patients

    def other_columns(self, split: str) -> dict[str, dict[str, str]]:
        return by_id(self._table, self.unused, self._rows_of(split))

    def views(self, split: str) -> dict[str, list[str]]:
        """Each study's images, as paths in `image_folder`. Lateral ones come last, since some systems see only one."""
        column = next((name for name in self.names if plain_name(name) in _VIEW_COLUMNS), None)
        is_lateral = [bool(_LATERAL.match(text.strip())) for text in self._table.texts(column)] if column else []
        views = {}
        for study, own in self._rows_of(split).items():
            rows = sorted(own, key=is_lateral.__getitem__) if column else own
            paths = [path for row in rows for path in self._paths(row)]
            paths = list(dict.fromkeys(paths)) if len(rows) > 1 else paths
            views[study] = [os.path.relpath(path, self.image_folder) if os.path.isabs(path) else path for path in paths]
        return views

    @cached_property
    def image_folder(self) -> Path:
        if "image_folder" in self._about:
            folder = (self.folder / Path(str(self._about["image_folder"])).expanduser()).resolve()
            if not folder.is_dir():
                raise InputError(f"{self._description}: image_folder, {folder}, is not a folder. Correct it.")
            return folder
        usual = [folder for name in _IMAGE_FOLDERS if (folder := (self.folder / name).resolve()).is_dir()]
        sample = [path for row in range(0, len(self._table), len(self._table) // 100 + 1) for path in self._paths(row)]
        holding = (each for each in [self.folder, *usual] if any(os.path.isfile(each / path) for path in sample))
        return next(holding, usual[0] if usual else self.folder)

    @cached_property
    def free_labels(self) -> bool:
        """A column that is named for CUIs must hold them. Any other may hold names."""
        if "free_labels" in self._about:
            return bool(self._about["free_labels"])
        if not self.columns["labels"] or any(plain_name(name).startswith("cui") for name in self.columns["labels"]):
            return False
        return not all(CUI.fullmatch(concept) for cell in self._cells["labels"] for concept in concepts_in(cell))

    @cached_property
    def _has_flags(self) -> bool:
        """Whether there is a column for each label. A single one that is called `label` names classes."""
        names = self.columns["labels"]
        if len(names) != 1:
            return bool(names)
        return not plain_name(names[0]).startswith("label") and bool(
            label_flag_columns(self._table, names, with_probabilities=False, are_chosen=True)
        )

    @cached_property
    def _cells(self) -> dict[str, list[Cell]]:
        """Each row's text, labels and patient, where the table has them."""
        cells: dict[str, list[Cell]] = {}
        for name in self.columns["text"]:
            values = self._table.values(name, remedy(self._description, "text"))
            cells["text"] = [value if isinstance(value, str | list) else "" for value in values]
        if self._has_flags:
            cells["labels"] = [tags.concepts(1) for tags in flagged(self._table, self.columns["labels"], False)]
        elif self.columns["labels"]:
            cells["labels"] = list(map(loose, self._table.cells[self.columns["labels"][0]]))
        if self.columns["patient"]:
            cells["patient"] = list(self._texts("patient"))
        return cells

    def _texts(self, role: str) -> list[str]:
        texts = []
        for line, cell in zip(self._table.lines, map(loose, self._table.cells[self.columns[role][0]]), strict=True):
            if not isinstance(cell, str):
                raise InputError(
                    f"{self.paths[0]}, line {line}: the {role} is a list. {remedy(self._description, role)}"
                )
            texts.append(cell.strip())
        return texts

    def _paths(self, row: int) -> list[str]:
        paths: list[str] = []
        for name in self.columns["images"]:
            cell = loose(self._table.cells[name][row])
            paths += re.split("[;|]", str(cell)) if (members := listed(cell)) is None else members
        return [path.strip().replace("\\", "/") for path in paths if path.strip()]

    def _rows_by_split_and_study(self) -> dict[str, dict[str, list[int]]]:
        """A row without an id is named for its first image."""
        every_row = range(len(self._table))
        keys = self._texts("id") if self.columns["id"] else [""] * len(every_row)
        if not any(keys) or (self._files and not all(keys)):
            names = image_ids([next(iter(self._paths(row)), "") for row in every_row])
            keys = [key or name for key, name in zip(keys, names, strict=True)]
        written = self._texts("split") if self.columns["split"] else ["train"] * len(keys)
        splits = {text: split_name(text) for text in set(written)}
        rows: dict[str, dict[str, list[int]]] = defaultdict(dict)
        problems = []
        for row, line, key, text in zip(every_row, self._table.lines, keys, written, strict=True):
            rows[splits[text]].setdefault(key, []).append(row)
            if splits[text] not in SPLITS:
                problems.append(
                    f"{self.paths[0]}, line {line}: {excerpt(text)} is no split. Write {', '.join(SPLITS)}."
                )
        refuse(problems)
        return dict(rows)

    def _rows_of(self, split: str) -> dict[str, list[int]]:
        """Each study's rows by its id. They are checked when a split is first used."""
        if split not in self._studies:
            own, lines = list(self._rows[split].values()), self._table.lines
            ids = image_ids(list(self._rows[split]))
            rows = [Row(lines[each[0]], study, "") for study, each in zip(ids, own, strict=True)]
            checked_labels(LabelFile(self.file_of(split), "captions", {}, {}), rows)
            studies = dict(zip(ids, own, strict=True))
            refuse(
                [p for study, each in studies.items() if len(each) > 1 and (p := self._conflict(split, study, each))]
            )
            self._studies[split] = studies
        return self._studies[split]

    def _conflict(self, split: str, study: str, rows: list[int]) -> str | None:
        for role, cells in self._cells.items():
            filled = [row for row in rows if _is_filled(cells[row])]
            if other := next((row for row in filled if cells[row] != cells[filled[0]]), None):
                lines = self._table.lines
                return (
                    f"{self.file_of(split)}, line {lines[other]}: the id {excerpt(study)} is repeated from line "
                    f"{lines[filled[0]]}, but not its {role}. The rows of one study may differ only in their images. "
                    f"If these are two examples, give each an id of its own. {remedy(self._description, 'id')}"
                )
        return None


def _is_filled(cell: Cell) -> bool:
    return bool(cell.strip() if isinstance(cell, str) else cell)


def _first_filled(cells: list[Cell], rows: list[int]) -> Cell:
    return cells[rows[0]] if len(rows) == 1 else next((cells[row] for row in rows if _is_filled(cells[row])), "")
