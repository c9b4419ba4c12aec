"""A dataset's label files, each read once."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ...disk.writing import digest_bytes
from ..files import LabelFile, read_concept_names, read_labels
from ..files.tables.columns import NO_COLUMN, GoldColumns
from ..storage import Storage
from .parquet import is_shard, read_shard_labels
from .studies import StudyTable


class LabelReader:
    """`about` is what the dataset's description says."""

    def __init__(self, workspace: Storage, about: Mapping[str, Any] | None = None) -> None:
        self._workspace, self._about = workspace, about or {}
        self._read: dict[tuple[Path, str], LabelFile] = {}
        self.digests: dict[Path, str] = {}
        """Taken at reading, not at scoring, so that an edit during a long run still shows on the board."""

    def labels(self, paths: Sequence[Path], field: str) -> LabelFile:
        first, task = paths[0], "captions" if field == "captions" else "concepts"
        if (first, task) not in self._read:
            free_labels = bool(self._about.get("free_labels"))
            if is_shard(first):
                self._read[first, task] = read_shard_labels(paths, task, free_labels)
                self.digests |= zip(paths, self._workspace.fingerprints.of(paths), strict=True)
            else:
                self._read[first, task] = read_labels(first, task, self._gold_columns, free_labels=free_labels)
                self.digests[first] = digest_bytes(first.read_bytes())
        return self._read[first, task]

    @property
    def _gold_columns(self) -> GoldColumns:
        declared = self._about.get("columns")
        patient = declared.get("patient") if isinstance(declared, Mapping) else None
        return GoldColumns(group=None if patient is None else str(patient) or NO_COLUMN, has_flags=False)

    def table(self, path: Path) -> StudyTable:
        """`path` is a table of studies, or an image folder."""
        table = StudyTable(path, self._about)
        self.digests |= zip(table.paths, self._workspace.fingerprints.of(table.paths), strict=True)
        return table

    def names(self, path: Path) -> dict[str, str]:
        names = read_concept_names(path)
        self.digests[path] = digest_bytes(path.read_bytes())
        return names
