"""A Hugging Face image folder: each split's images beside a metadata.jsonl or metadata.csv that labels them."""

import re
from pathlib import Path

from ..files.reading import read_named_table
from ..files.tables.rows import Missing
from ..files.tables.table import Table, text_of
from ..files.text import read_text
from ..files.values import split_name
from ..images.file_names import id_of_file
from .naming import SPLITS
from .study_columns import image_columns

_METADATA = ("metadata.jsonl", "metadata.csv", "metadata.parquet")
_FILE_NAME = re.compile("file.?name", re.IGNORECASE)


def metadata_files(root: Path) -> dict[str, Path]:
    """Each split's metadata, or under "" that of the whole folder. Empty unless `root` is an image folder."""
    found = {split: path for split, folder in _split_folders(root).items() if (path := _metadata_in(folder))}
    return found or ({"": path} if (path := _metadata_in(root)) else {})


def read_image_folder(root: Path, wanted: str) -> Table:
    """All splits in one table, with each image's path from `root`. `wanted` are the columns that the user names."""
    files = metadata_files(root)
    parts = {split: read_named_table(path, wanted=wanted) for split, path in files.items()}
    if "" in parts:
        return _with_splits_from_paths(parts[""])
    whole = Table(next(iter(files.values())), [], {})
    image_column = next((name for part in parts.values() for name in image_columns(part)), "file_name")
    for split, folder in _split_folders(root).items():
        part = parts[split] if split in parts else _unlabelled(folder, image_column)
        for name in image_columns(part):
            part.cells[name] = [_below(folder.relative_to(root), cell) for cell in part.cells[name]]
        part.cells["split"] = [split] * len(part)
        for name in dict.fromkeys([*whole.names, *part.names]):
            whole.cells[name] = whole.cells.get(name, [""] * len(whole)) + part.cells.get(name, [""] * len(part))
        whole.lines += part.lines
    return whole


def _split_folders(root: Path) -> dict[str, Path]:
    folders = [*sorted(root.glob("data/[!.]*/")), *sorted(root.glob("[!.]*/"))]
    return {split_name(folder.name): folder for folder in folders if split_name(folder.name) in SPLITS}


def _metadata_in(folder: Path) -> Path | None:
    """Other programs write a metadata.csv too, but without the column file_name."""
    found = (folder / name for name in _METADATA if (folder / name).is_file())
    return next((path for path in found if path.suffix == ".parquet" or _FILE_NAME.search(read_text(path))), None)


def _unlabelled(folder: Path, column: str) -> Table:
    names = sorted(path.name for path in folder.iterdir() if id_of_file(path.name))
    return Table(folder, list(range(1, len(names) + 1)), {column: list(names)})


def _with_splits_from_paths(table: Table) -> Table:
    """One file for the whole folder may list train/1.png and test/2.png."""
    if "split" not in table.cells and (columns := image_columns(table)):
        folders = [split_name(path.removeprefix("./").partition("/")[0]) for path in table.texts(columns[0])]
        if set(folders) <= set(SPLITS):
            table.cells["split"] = list(folders)
    return table


def _below(folder: Path, cell: object) -> object:
    if type(cell) is list:
        return [_below(folder, each) for each in cell]
    if isinstance(cell, Missing) or not (name := text_of(cell).strip()):
        return cell
    return (folder / name).as_posix()
