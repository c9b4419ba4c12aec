"""The files that make up a table of studies: one table, several that are joined, or an image folder's metadata."""

import io
import re
from collections import defaultdict
from collections.abc import Mapping
from contextlib import redirect_stderr, suppress
from pathlib import Path
from typing import Any, NamedTuple

from ...console import say
from ...errors import InputError
from ..files.problems import quoted
from ..files.reading import read_named_table
from ..files.tables.names import plain_name
from ..files.tables.table import Table
from .image_folder import metadata_files, read_image_folder
from .study_columns import declared_names, image_columns, text_columns

TABLE_NAMES = ("annotation.json", "studies.csv", "studies.tsv", "studies.json", "studies.jsonl")
_PUBLIC_TABLES = ("indiana_reports.csv", "mimic-cxr-2.*-split.csv", "mimic-cxr-2.*-split.csv.gz", "reports.csv")
_BESIDE_MIMIC = ("mimic-cxr-2.*-metadata.csv*", "mimic-cxr-2.*-chexpert.csv*", "mimic_cxr_sectioned.csv*")
# From the most specific, which is the one to join on.
_KEYS = ("dicomid", "imageid", "studyid", "uid", "reportid", "id")
_MOST_NEIGHBOURS = 20
_LARGEST_NEIGHBOUR = 100 * 2**20


class StudyFiles(NamedTuple):
    """One table, and the files that it was made of."""

    table: Table
    paths: list[Path]
    by_split: dict[str, Path]
    """Empty unless each split has a file of its own."""


def studies_in(folder: Path, has_splits: bool) -> Path | None:
    """The folder's table of studies; or the folder itself, if it is an image folder.

    Where it `has_splits` of unlabelled images, a file such as reports.csv is more likely the user's own.
    """
    found = [path for path in sorted(folder.iterdir()) if path.name.lower() in TABLE_NAMES]
    if len(found) > 1:
        raise InputError(f"{folder} holds both {found[0].name} and {found[1].name}. Give --data one of the two files.")
    public = (path for pattern in _PUBLIC_TABLES if not has_splits for path in sorted(folder.glob(pattern)))
    return next(iter(found), None) or (folder if metadata_files(folder) else next(public, None))


def read_study_files(path: Path, about: Mapping[str, Any]) -> StudyFiles:
    """`about` is what dataset.toml says."""
    wanted = ",".join(declared_names(about.get("columns")))
    if path.is_dir():
        files = metadata_files(path)
        return StudyFiles(read_image_folder(path, wanted), list(files.values()), files)
    table = read_named_table(path, wanted=wanted)
    paths = _to_join(table, about)
    for other in paths:
        table = _joined(table, read_named_table(other, wanted=wanted))
    if not image_columns(table) and ((path.parent / "files").is_dir() or "image_folder" in about):
        _add_mimic_paths(table)
    return StudyFiles(table, [path, *paths], {})


def _to_join(table: Table, about: Mapping[str, Any]) -> list[Path]:
    folder = table.path.parent
    if "join" in about:
        names = about["join"] if isinstance(about["join"], list) else [about["join"]]
        return [(folder / Path(str(name)).expanduser()).resolve() for name in names]
    if table.path.name.startswith("mimic-cxr-2."):
        found = [next(iter(sorted(folder.glob(pattern))), table.path) for pattern in _BESIDE_MIMIC]
        return [path for path in found if path != table.path]
    if image_columns(table) or set(declared_names(about.get("columns"), ["images"])) & set(table.names):
        return []
    neighbours = [path for path in sorted(folder.glob("[!.]*.[ct]sv")) if path != table.path][:_MOST_NEIGHBOURS]
    found = [path for path in neighbours if _lists_images_of(table, path)]
    if len(found) == 1:
        say(f"note: {table.path.name} names no images, so they are taken from {found[0].name}.")
    return found if len(found) == 1 else []


def _lists_images_of(studies: Table, path: Path) -> bool:
    """Whether a file beside the table holds just the images of its studies. It may be anything of the user's."""
    with suppress(InputError, OSError), redirect_stderr(io.StringIO()):
        if path.stat().st_size <= _LARGEST_NEIGHBOUR:
            other = read_named_table(path)
            if image_columns(other) and not text_columns(other):
                ours, theirs = _keys_in_common(studies, other)
                return 2 * len(set(ours) & set(theirs)) > len(set(ours))
    return False


def _joined(table: Table, other: Table) -> Table:
    """A row for each pair that shares an id. A row of `table` without a partner gets blanks."""
    ours, theirs = _keys_in_common(table, other)
    partners = defaultdict(list)
    for row, key in enumerate(theirs):
        partners[key].append(row)
    if partners.keys().isdisjoint(ours):
        raise InputError(f"{other.path} shares no id with {table.path.name}. Correct it, or `join` in dataset.toml.")
    alone: list[int] = [-1]
    pairs = [(row, partner) for row, key in enumerate(ours) for partner in partners.get(key, alone)]
    joined = table if len(pairs) == len(table) else table.take([row for row, _ in pairs])
    for name, cells in other.cells.items():
        other.check(name)
        if _key_name(name) not in map(_key_name, table.names):
            joined.cells[name] = ["" if partner < 0 else cells[partner] for _, partner in pairs]
    return joined


def _key_name(name: str) -> str:
    return "studyid" if plain_name(name) == "study" else plain_name(name)


def _keys_in_common(table: Table, other: Table) -> tuple[list[str], list[str]]:
    """Both tables' cells in the column that they are joined on."""
    ours, theirs = ({_key_name(name): name for name in each.names} for each in (table, other))
    shared = [key for key in _KEYS if key in ours and key in theirs] or [key for key in ours if key in theirs]
    if not shared or (shared[0] not in _KEYS and len(shared) > 1):
        raise InputError(
            f"{other.path} and {table.path.name} need one column of ids with the same name, such as study_id. "
            f"They have {quoted(other.names)} and {quoted(table.names)}."
        )

    def ids(each: Table, name: str) -> list[str]:
        # MIMIC-CXR writes the study 50414267 as s50414267 in its reports, and pandas may write it as 50414267.0.
        return [re.sub(r"^s(?=\d+$)|(?<=\d)\.0$", "", text.strip()) for text in each.texts(name)]

    return ids(table, ours[shared[0]]), ids(other, theirs[shared[0]])


def _add_mimic_paths(table: Table) -> None:
    """MIMIC-CXR-JPG's tables hold no paths, since three ids make each one."""
    if {"subject_id", "study_id", "dicom_id"} <= table.cells.keys():
        rows = zip(*map(table.texts, ["subject_id", "study_id", "dicom_id"]), strict=True)
        table.cells["image_path"] = [f"files/p{who[:2]}/p{who}/s{study}/{image}.jpg" for who, study, image in rows]
