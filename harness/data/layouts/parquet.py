"""A dataset as Parquet shards from the Hugging Face hub, or as the Arrow shards of `save_to_disk`, read in place."""

import itertools
import os
import re
import threading
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...console import warn
from ...disk.writing import read_json
from ...errors import InputError
from ..files.labels import LabelFile, checked_labels
from ..files.problems import at_lines, some
from ..files.tables.patients import patient_column
from ..files.tables.rows import Row
from ..files.values import image_id_in, image_ids
from ..images.sources import ImageSource
from .naming import split_in_path, words_in

if TYPE_CHECKING:
    from pyarrow import Array, RecordBatch, Table
    from pyarrow.parquet import ParquetFile

_ID = "image_id"
_COLUMNS = {"images": "image", "captions": "caption", "concepts": "cui"}
_PIECE_BYTES = 32 * 2**20
_PIECES_HELD = 4
_reading = threading.Lock()
_cursors: dict[tuple[str, int, int, int], tuple[int, Iterator["RecordBatch"]]] = {}


def is_shard(path: Path) -> bool:
    return path.suffix in (".parquet", ".arrow")


def find_shards(root: Path) -> dict[str, dict[str, tuple[Path, ...]]]:
    """For each split, the shards that hold each kind of column."""
    by_split = _downloaded(root) or _saved(root)
    return {split: dict.fromkeys(_kinds(split, shards), tuple(shards)) for split, shards in by_split.items()}


def _downloaded(root: Path) -> dict[str, list[Path]]:
    for levels in ([""], ["data/"], ["default/[!.]*/"], ["data/[!.]*/"], ["[tv]*/", "dev*/"]):
        by_split: dict[str, list[Path]] = {}
        for level in levels:
            for path in sorted(root.glob(f"{level}[!.]*.parquet")):
                split = _split_of(path.relative_to(root))
                # An image folder keeps its labels in metadata.parquet.
                if split and path.stem != "metadata" and (level != "dev*/" or split == "dev"):
                    by_split.setdefault(split, []).append(path)
        # Alone, dev.parquet is more likely a user's own file beside a download's dev_caption/.
        if by_split.keys() - {"dev"}:
            return by_split
    return {}


def _split_of(path: Path) -> str | None:
    # The hub may end a shard's name with a hash.
    words = set(words_in(re.sub(r"-of-\d+.*", "", str(path))))
    is_dev = words - {"data", "default", "parquet", "part", "partial"} in ({"dev"}, {"development"})
    return split_in_path(path) or ("dev" if is_dev else None)


def _saved(root: Path) -> dict[str, list[Path]]:
    """A folder for each split, or one split alone. Its state.json tells its shards from the library's caches."""
    by_split: dict[str, list[Path]] = {}
    for folder in sorted(root.glob("[!.]*/")) if (root / "dataset_dict.json").is_file() else [root]:
        with suppress(OSError, ValueError, LookupError, TypeError):
            state = read_json(folder / "state.json")
            shards = [folder / each["filename"] for each in state["_data_files"]]
            split = _split_of(Path(folder.name)) or (_split_of(Path(str(state["_split"]))) if folder == root else None)
            if split is None:
                warn(f"{folder} is left out, since its name is no split's. Name it train, valid, dev or test.")
            elif shards and by_split.setdefault(split, shards) != shards:
                raise InputError(f"{by_split[split][0].parent} and {folder} both hold {split}. Move one away.")
    return by_split


def check_all_shards(paths: Sequence[Path], split: str) -> None:
    """A part of a split must not pass for the whole."""
    numbered = re.search(r"\d-of-(\d+)", paths[0].name) if is_shard(paths[0]) else None
    if numbered and len(paths) != int(numbered[1]):
        raise InputError(
            f"{paths[0].parent} holds {len(paths)} of the {int(numbered[1])} shards of {split}. Finish the download. "
            f"To use only these, remove -of-{numbered[1]} from their names."
        )


def _kinds(split: str, shards: list[Path]) -> list[str]:
    names = _names(shards[0])
    kinds = [kind for kind, column in _COLUMNS.items() if column in names]
    if _ID not in names or not kinds:
        raise InputError(
            f"{shards[0]} has the columns {some(names, 10)}. Expected {_ID}, with {some(list(_COLUMNS.values()))}."
        )
    # An unlabelled test split still has the other splits' columns.
    return [kind for kind in kinds if split != "test" or kind == "images" or any(_cells(shards[0], _COLUMNS[kind]))]


@contextmanager
def _reading_of(path: str | Path) -> Iterator[None]:
    import pyarrow

    try:
        yield
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{path} cannot be read ({error}). Download it again.") from None


@contextmanager
def _opened(path: str | Path) -> Iterator["ParquetFile"]:
    from pyarrow.parquet import ParquetFile

    with _reading_of(path):
        yield ParquetFile(path, buffer_size=2**20, pre_buffer=False)


def _mapped(path: str | Path) -> "Table":
    """An Arrow file, of which only what is used is read."""
    import pyarrow

    with _reading_of(path):
        return pyarrow.ipc.open_stream(pyarrow.memory_map(str(path))).read_all()


def _names(path: str | Path) -> list[str]:
    if str(path).endswith(".arrow"):
        return _mapped(path).column_names
    with _opened(path) as file:
        return file.schema_arrow.names


def _cells(path: str | Path, name: str) -> list[Any]:
    if name not in _names(path):
        raise InputError(f"{path} lacks the column {name}, which the split's first shard has. Replace it.")
    if str(path).endswith(".arrow"):
        return _mapped(path).column(name).to_pylist()
    with _opened(path) as file:
        return file.read([name]).column(0).to_pylist()


def _text(cell: object) -> str:
    return "" if cell is None else str(cell)


def read_shard_labels(shards: Sequence[Path], task: str, free_labels: bool = False) -> LabelFile:
    """One task's labels, from all the shards of a split."""
    labels = LabelFile(shards[0], task, {}, {}, free_labels=free_labels)
    references: dict[str, list[str]] = {}
    for shard in shards:
        cells = _cells(shard, _COLUMNS[task])
        if empty := [row for row, cell in enumerate(cells, 1) if cell is None]:
            warn(
                f"{at_lines(shard, empty)}: {_COLUMNS[task]!r} has no value. As for the organizers, it is an empty one."
            )
        values = [list(map(_text, cell)) if isinstance(cell, list) else _text(cell) for cell in cells]
        rows = list(map(Row, itertools.count(1), image_ids(list(map(_text, _cells(shard, _ID)))), values))
        own = LabelFile(shard, task, labels.values, labels.lines, free_labels=free_labels)
        references |= checked_labels(own, rows).references
        if column := patient_column(_names(shard)):
            patients = zip(rows, _cells(shard, column), strict=True)
            labels.groups |= {row.key: _text(patient) or row.key for row, patient in patients}
    if len(set(labels.groups.values())) == len(labels.groups):
        labels.groups = {}
    if references:
        labels.references = {image_id: references.get(image_id, [text]) for image_id, text in labels.values.items()}
    return labels


class Shard(ImageSource):
    """The images in one Parquet or Arrow file."""

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {image_id_in(_text(cell)): row for row, cell in enumerate(_cells(self.name, _ID))}

    @cached_property
    def names(self) -> dict[str, str]:
        # ROCOv2's images are JPEG, and any other is decoded by its content.
        return {image_id: f"{image_id}.jpg" for image_id in self._rows}

    def place(self, image_id: str) -> str:
        return f"{self.name}, row {self._rows[image_id] + 1} ({image_id})"

    def file_digests(self, ids: Sequence[str]) -> list[str]:
        return [self._digests[image_id] for image_id in ids]

    @cached_property
    def _digests(self) -> dict[str, str]:
        return self.packed_digests(Path(self.name), list(self._rows))

    @cached_property
    def _groups(self) -> tuple[list[int], list[int]]:
        """Each row group's first row, and how many of its rows are read at a time."""
        with _opened(self.name) as file:
            groups = [file.metadata.row_group(index) for index in range(file.num_row_groups)]
        starts = list(itertools.accumulate((group.num_rows for group in groups), initial=0))
        return starts, [max(1, group.num_rows * _PIECE_BYTES // max(group.total_byte_size, 1)) for group in groups]

    @cached_property
    def _arrow(self) -> "Table":
        return _mapped(self.name)

    def _image_cell(self, row: int) -> object:
        if self.name.endswith(".arrow"):
            return self._arrow.column(_COLUMNS["images"])[row].as_py()
        starts, sizes = self._groups
        group = bisect_right(starts, row) - 1
        piece, offset = divmod(row - starts[group], sizes[group])
        with _reading:
            return _piece(self.name, os.stat(self.name).st_mtime_ns, group, sizes[group], piece)[offset].as_py()

    def fetch(self, image_id: str) -> bytes:
        cell = self._image_cell(self._rows[image_id])
        content = cell.get("bytes") if isinstance(cell, dict) else cell
        if not isinstance(content, bytes):
            raise InputError(f"{self.place(image_id)} holds no image bytes. Save the shards with embedded images.")
        return content


@lru_cache(maxsize=_PIECES_HELD)
def _piece(path: str, modified: int, group: int, size: int, piece: int) -> "Array":
    """A row group can only be read from its start, so one reader stays open for the next piece."""
    key = path, modified, group, os.getpid()
    following, batches = _cursors.get(key, (piece + 1, iter(())))
    _cursors.clear()
    with _opened(path) as file:
        if following > piece:
            following, batches = 0, file.iter_batches(size, [group], [_COLUMNS["images"]], use_threads=False)
        batch = next(itertools.islice(batches, piece - following, None))
    _cursors[key] = piece + 1, batches
    return batch.column(0)
