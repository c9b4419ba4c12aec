"""A dataset as Parquet shards, such as ROCOv2 from the Hugging Face hub, read in place."""

import itertools
import os
import re
import threading
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from ..console import warn
from ..errors import InputError
from ..files.columns import Row
from ..files.labels import LabelFile, checked_labels
from ..files.problems import some
from ..files.values import image_id_in
from .naming import split_in_path
from .sources import ImageSource

if TYPE_CHECKING:
    from pyarrow import Array, RecordBatch
    from pyarrow.parquet import ParquetFile

_ID = "image_id"
_COLUMNS = {"images": "image", "captions": "caption", "concepts": "cui"}
_PIECE_BYTES = 32 * 2**20
_PIECES_HELD = 4
_reading = threading.Lock()
_cursors: dict[tuple[str, int, int, int], tuple[int, Iterator["RecordBatch"]]] = {}


def find_shards(root: Path) -> dict[str, dict[str, tuple[Path, ...]]]:
    """For each split, the shards that hold each kind of column."""
    by_split: dict[str, list[Path]] = {}
    for level in ("", "data/", "default/[!.]*/", "data/[!.]*/", "[tv]*/"):
        for path in sorted(root.glob(f"{level}[!.]*.parquet")):
            if split := split_in_path(path.relative_to(root)):
                by_split.setdefault(split, []).append(path)
        if by_split:
            break
    return {split: dict.fromkeys(_kinds(split, shards), tuple(shards)) for split, shards in by_split.items()}


def _kinds(split: str, shards: list[Path]) -> list[str]:
    if (numbered := re.search(r"\d-of-(\d+)", shards[0].name)) and len(shards) != int(numbered[1]):
        warn(f"{shards[0].parent} holds {len(shards)} of the {int(numbered[1])} shards of {split}.")
    with _opened(shards[0]) as file:
        names = file.schema_arrow.names
    kinds = [kind for kind, column in _COLUMNS.items() if column in names]
    if _ID not in names or not kinds:
        raise InputError(
            f"{shards[0]} has the columns {some(names, 10)}. Expected {_ID}, with {some(list(_COLUMNS.values()))}."
        )
    # An unlabelled test split still has the other splits' columns.
    return [kind for kind in kinds if split != "test" or kind == "images" or any(_column(shards[0], _COLUMNS[kind]))]


@contextmanager
def _opened(path: str | Path) -> Iterator["ParquetFile"]:
    import pyarrow
    from pyarrow.parquet import ParquetFile

    try:
        yield ParquetFile(path, buffer_size=2**20, pre_buffer=False)
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{path} cannot be read ({error}). Download it again.") from None


def _column(path: str | Path, name: str) -> list[str]:
    with _opened(path) as file:
        if name not in file.schema_arrow.names:
            raise InputError(f"{path} lacks the column {name}, which the split's first shard has. Replace it.")
        cells = file.read([name]).column(0).to_pylist()
    return [";".join(map(str, cell)) if isinstance(cell, list) else "" if cell is None else str(cell) for cell in cells]


def read_shard_labels(shards: Sequence[Path], task: str) -> LabelFile:
    labels = LabelFile(shards[0], task, {}, {})
    for shard in shards:
        rows = list(map(Row, itertools.count(1), _column(shard, _ID), _column(shard, _COLUMNS[task])))
        checked_labels(LabelFile(shard, task, labels.values, labels.lines), rows)
    return labels


class Shard(ImageSource):
    @cached_property
    def _rows(self) -> dict[str, int]:
        return {image_id_in(cell): row for row, cell in enumerate(_column(self.name, _ID))}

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

    def fetch(self, image_id: str) -> bytes:
        (starts, sizes), row = self._groups, self._rows[image_id]
        group = bisect_right(starts, row) - 1
        piece, offset = divmod(row - starts[group], sizes[group])
        with _reading:
            cell = _piece(self.name, os.stat(self.name).st_mtime_ns, group, sizes[group], piece)[offset].as_py()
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
