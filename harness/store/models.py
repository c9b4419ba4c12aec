"""Fitted models: a folder each, complete once it holds model.json."""

import json
import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..console import warn
from ..disk.formats import FORMAT, check_format
from ..disk.writing import naming, read_json, write_atomically, write_json
from .damage import ABSENT, MALFORMED, Unreadable, set_aside
from .runs import now
from .workspace import Workspace


class FittedModel:
    """The folder of one fitted part, whether it is absent, half fitted or complete."""

    def __init__(self, workspace: Workspace, name: str, parent: Path | None = None) -> None:
        self._workspace = workspace
        self.folder = (parent or workspace.models) / name
        self.files = self.folder / "files"
        self.scratch = self.folder / "scratch"
        self._record = self.folder / "model.json"

    def is_complete(self) -> bool:
        """False if it is absent, unfinished or damaged. A failed read is none of those, and raises `Unreadable`."""
        try:
            record = read_json(self._record)
            check_format(record, self._record)
            paths = [self.folder / name for name in record["files"]]
            return self._workspace.fingerprints.of(paths) == list(record["files"].values())
        except (*ABSENT, *MALFORMED):
            return False
        except OSError as error:
            raise Unreadable(error, self.folder) from error

    def is_ours(self) -> bool:
        """Whether it is a finished model under its own name, and not a user's copy or a later release's."""
        try:
            record = read_json(self._record)
            return record["format"] <= FORMAT and self.folder.name == f"{record['system']}-{record['key'][:16]}"
        except (OSError, *MALFORMED):
            return False

    @property
    def about(self) -> dict[str, Any]:
        """What model.json says."""
        return read_json(self._record)

    def begin(self) -> None:
        """Make room for `fit`. An interrupted fit's scratch folder stays, and a damaged model is set aside."""
        # The scratch folder goes last, so a state without one has lost its record.
        was_finished = self._record.exists() or ((self.folder / "state.json").exists() and not self.scratch.exists())
        if was_finished or self.folder.is_file():
            aside = set_aside(self._workspace, self.folder)
            warn(f"The fitted model {self.folder.name} is damaged, so it is fitted again. Its files are in {aside}.")
        shutil.rmtree(self.files, ignore_errors=True)
        self.files.mkdir(parents=True)
        self.scratch.mkdir(exist_ok=True)

    def finish(self, state: object, about: Mapping[str, object]) -> None:
        """Raises TypeError if the state is not JSON values and arrays."""
        import numpy as np

        arrays: list[np.ndarray] = []

        def encode(value: object) -> object:
            if isinstance(value, np.generic):
                return value.item()
            if not isinstance(value, np.ndarray) or value.dtype.hasobject:
                raise TypeError(f"a {type(value).__name__} cannot be stored")
            arrays.append(value)
            return {"$array": f"array-{len(arrays) - 1}.npy"}

        _refuse_changed_keys(state)
        write_atomically(self.folder / "state.json", json.dumps(state, default=encode))
        for index, array in enumerate(arrays):
            with naming(path := self.folder / f"array-{index}.npy"):
                np.save(path, array, allow_pickle=False)
        paths = sorted(
            path for path in self.folder.rglob("[!.]*") if path.is_file() and self.scratch not in path.parents
        )
        # What a file manager leaves beside the model must not count as damage when it changes.
        paths = [path for path in paths if self.files in path.parents or path.suffix in (".json", ".npy")]
        for path in paths:
            _flush(path)
        names = [path.relative_to(self.folder).as_posix() for path in paths]
        files = dict(zip(names, self._workspace.fingerprints.of(paths), strict=True))
        write_json(self._record, {"format": FORMAT, **about, "created": now(), "files": files})
        shutil.rmtree(self.scratch, ignore_errors=True)

    def state(self) -> object:
        def decode(entry: dict[str, str]) -> object:
            if entry.keys() != {"$array"}:
                return entry
            import numpy as np

            return np.load(self.folder / entry["$array"], allow_pickle=False)

        return json.loads((self.folder / "state.json").read_bytes(), object_hook=decode)


def _refuse_changed_keys(value: object) -> None:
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
    with naming(path), path.open("rb+" if os.name == "nt" else "rb") as file:
        os.fsync(file.fileno())
