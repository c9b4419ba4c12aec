"""A dataset's label files, each read once."""

from collections.abc import Sequence
from pathlib import Path

from ..disk import digest_bytes
from ..files import LabelFile, read_concept_names, read_labels
from ..workspace.home import Workspace
from .parquet import read_shard_labels


class LabelReader:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._read: dict[tuple[Path, str], LabelFile] = {}
        self.digests: dict[Path, str] = {}
        """Taken at reading, not at scoring, so that an edit during a long run still shows on the board."""

    def labels(self, paths: Sequence[Path], field: str) -> LabelFile:
        first, task = paths[0], "captions" if field == "captions" else "concepts"
        if (first, task) not in self._read:
            if first.suffix == ".parquet":
                self._read[first, task] = read_shard_labels(paths, task)
                self.digests |= zip(paths, self._workspace.fingerprints.of(paths), strict=True)
            else:
                self._read[first, task] = read_labels(first, task)
                self.digests[first] = digest_bytes(first.read_bytes())
        return self._read[first, task]

    def names(self, path: Path) -> dict[str, str]:
        names = read_concept_names(path)
        self.digests[path] = digest_bytes(path.read_bytes())
        return names
