"""Fitted models: a folder each, complete once it holds model.json."""

import json
import os
import shutil
from pathlib import Path
from typing import Any

from ..console import warn
from .disk import read_json, write_atomically, write_json
from .runs import now
from .workspace import FORMAT, Workspace, check_format


class FittedModel:
    def __init__(self, workspace: Workspace, name: str) -> None:
        self._workspace = workspace
        self.folder = workspace.models / name
        self.files = self.folder / "files"
        self.scratch = self.folder / "scratch"
        self._record = self.folder / "model.json"

    def is_complete(self) -> bool:
        try:
            record = read_json(self._record)
            check_format(record, self._record)
            paths = [self.folder / name for name in record["files"]]
            return self._workspace.fingerprints.of(paths) == list(record["files"].values())
        except (OSError, ValueError, KeyError, TypeError):
            return False

    @property
    def seconds(self) -> float:
        return read_json(self._record)["seconds"]

    def begin(self) -> None:
        """Make room for `fit`. An interrupted fit's scratch folder stays, and a damaged model goes."""
        if self._record.exists():
            warn(f"The fitted model {self.folder} is damaged, so it is fitted again.")
            shutil.rmtree(self.folder)
        shutil.rmtree(self.files, ignore_errors=True)
        self.files.mkdir(parents=True)
        self.scratch.mkdir(exist_ok=True)

    def finish(self, state: Any, about: dict[str, Any]) -> None:
        """Raises TypeError if the state is not JSON values and arrays."""
        import numpy as np

        arrays: list[np.ndarray] = []

        def encode(value: Any) -> Any:
            if isinstance(value, np.generic):
                return value.item()
            if not isinstance(value, np.ndarray) or value.dtype.hasobject:
                raise TypeError(f"a {type(value).__name__} cannot be stored")
            arrays.append(value)
            return {"$array": f"array-{len(arrays) - 1}.npy"}

        _refuse_changed_keys(state)
        write_atomically(self.folder / "state.json", json.dumps(state, default=encode))
        for index, array in enumerate(arrays):
            np.save(self.folder / f"array-{index}.npy", array, allow_pickle=False)
        paths = sorted(
            path for path in self.folder.rglob("[!.]*") if path.is_file() and self.scratch not in path.parents
        )
        for path in paths:
            _flush(path)
        names = [path.relative_to(self.folder).as_posix() for path in paths]
        files = dict(zip(names, self._workspace.fingerprints.of(paths), strict=True))
        write_json(self._record, {"format": FORMAT, **about, "created": now(), "files": files})
        shutil.rmtree(self.scratch, ignore_errors=True)

    def state(self) -> Any:
        def decode(entry: dict[str, Any]) -> Any:
            if entry.keys() != {"$array"}:
                return entry
            import numpy as np

            return np.load(self.folder / entry["$array"], allow_pickle=False)

        return json.loads((self.folder / "state.json").read_bytes(), object_hook=decode)


def _refuse_changed_keys(value: Any) -> None:
    """JSON would turn the key 1 into "1" without a word."""
    if isinstance(value, dict):
        for key in value:
            if not isinstance(key, str):
                raise TypeError(f"the dictionary key {key!r} is not a string")
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            _refuse_changed_keys(item)


def _flush(path: Path) -> None:
    with path.open("rb+" if os.name == "nt" else "rb") as file:
        os.fsync(file.fileno())
