"""What a user's part reads besides its options and the dataset, and whether that has changed.

A key cannot hold what a part reads, because that is known only once it has run. So it is written down in the
workspace, apart for fitting and for predicting. When any of it has changed, the part starts a new *generation*, which
is added to its key. Its model, its saved batches and everything that builds on it are then made again.
"""

import glob
import hashlib
import json
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

from ... import launch
from ...disk.writing import digest, naming
from ...errors import InputError
from ...plugins.blame import file_of
from ...plugins.given import given_of, is_held_in_memory
from ...plugins.identity.built_in import is_built_in
from ...plugins.identity.opened_files import Access, listening
from ...plugins.identity.reachable import Named, Walk
from ...plugins.identity.snapshot import Snapshot, absent_files, named_files, take_snapshot, top_level_literals
from ...plugins.identity.versions import Code, declared_version
from ...plugins.loading import is_loaded_from_file
from ...plugins.system import Part, has_fit
from ...store.runs import list_runs
from ...store.workspace import Workspace

Stage = Literal["fit", "predict"]
_PLUGIN_FOLDER = "$PLUGIN"
_NOT_FOR_PREDICTING = ("fit", "learns_from", "uses_seed", "Options")
_CERTAINTY = ("named", "listed", "read", "written")
"""How a file is known to a stage, each overruling those before it. A written file is an output, and never counts."""


def is_watched(cls: type[Part]) -> bool:
    """Whether nobody vouches for it: it is the user's, and declares no version."""
    return not is_built_in(cls) and declared_version(cls) is None


class Inputs:
    """The inputs of all the parts of one command."""

    def __init__(self, workspace: Workspace, again: bool = False) -> None:
        if again and launch.world_size() > 1:
            raise InputError("The processes of a launch cannot agree on --again. Raise your class's version instead.")
        self.workspace, self.again = workspace, again
        self.is_worker = False
        """A worker takes the generations as the command that started it left them."""
        self._stages: dict[tuple[str, Stage], StageInputs] = {}

    def of(self, part: Part, code: Code, stage: Stage, key: str) -> "StageInputs":
        if (key, stage) not in self._stages:
            self._stages[key, stage] = StageInputs(self, part, code, stage, key)
        return self._stages[key, stage]

    def settle(self) -> None:
        """At the command's end: what the plug-ins changed themselves, such as their caches, is no change."""
        if any(stage.has_run for stage in self._stages.values()):
            for stage in self._stages.values():
                stage.accept_present_values()


@contextmanager
def watching(stages: Sequence["StageInputs"]) -> Iterator[None]:
    """Write down the files that are opened in this block as inputs of these stages."""
    stages, started = [stage for stage in stages if stage.is_watched], time.time()
    if not stages:
        yield
        return

    def note(path: str, access: Access) -> None:
        for stage in stages:
            stage.note_file(path, access, started)

    for stage in stages:
        stage.has_run = True
    with listening(note):
        yield


class StageInputs:
    """What one part reads to fit, or to predict. It is kept as JSON lines, so that any process can add to it."""

    def __init__(self, command: Inputs, part: Part, code: Code, stage: Stage, key: str) -> None:
        cls = type(part)
        self._workspace, self._part, self._code, self._stage, self._key = command.workspace, part, code, stage, key
        is_kept = not is_built_in(cls) and (has_fit(cls) or (stage == "predict" and not is_held_in_memory(cls)))
        self.is_watched = is_kept and is_watched(cls)
        self.generation = 0
        self.change: str | None = None
        """What made this command start a new generation."""
        self.has_run = False
        self._files: dict[str, tuple[str, str | None]] = {}
        """By path: how the file is known, and its digest, or None if it was absent."""
        self._values: dict[str, list[str]] = {}
        """By variable: the digests at which it counts as unchanged."""
        if not is_kept:
            return
        self._folder = (file_of(cls) or Path.cwd() / "notebook").parent
        self._own_paths = tuple(os.path.join(path, "") for path in self._workspace.own_paths)
        self._read()
        if not command.is_worker and (self.is_watched or command.again):
            self._before = self._snapshot()
            with self._workspace.lock(f"inputs-{key[:16]}"):
                self._check(command.again)

    @property
    def key(self) -> str:
        return self.renewed(self._key)

    def renewed(self, key: str) -> str:
        """The key in the present generation. The first adds nothing."""
        return digest(key, self._stage, self.generation) if self.generation else key

    @property
    def read_files(self) -> dict[str, str]:
        """The SHA-256 of each file that it was seen to read, by absolute path."""
        return {os.path.abspath(place): sha for place, access, sha in self._input_files() if access == "read" and sha}

    @property
    def paths(self) -> list[str]:
        """Those of the files that it reads or names."""
        return [place for place, access, _ in self._input_files() if access != "listed"]

    def _input_files(self) -> list[tuple[str, str, str | None]]:
        """Each file's path, how it is known, and its digest. One that was written under any spelling is left out."""
        files = [(self._located(path), access, sha) for path, (access, sha) in self._files.items()]
        written = {os.path.abspath(place) for place, access, _ in files if access == "written"}
        return [each for each in files if os.path.abspath(each[0]) not in written]

    # Whether anything has changed

    def _check(self, again: bool) -> None:
        is_recorded = self._read()
        if again:
            self.change = "you gave --again"
        else:
            changed = self._changed_file() or self._changed_value() if is_recorded else self._changed_unrecorded()
            self.change = changed and f"{changed} has changed"
        if self.change:
            self.generation, self._files, self._values = self.generation + 1, {}, {}
        if self.change or not is_recorded:
            # In a launch no value is compared, so the files that the values were loaded from stand in.
            named = self._named_files(with_top_level=launch.world_size() > 1)
            absent = absent_files(self._before.literals)
            files = {self._spelled(path): ("named", _digest_of(path, "named")) for path in named | absent}
            self._add(files=files)
        if not self._values:
            self.accept_present_values(self._before)

    def _changed_file(self) -> str | None:
        for place, access, then in self._input_files():
            if access == "named" and not os.path.isfile(place):
                continue
            is_file = access != "listed" and os.path.isfile(place)
            if then != (self._workspace.fingerprints.of([place])[0] if is_file else _digest_of(place, access)):
                return place
        return None

    def _changed_value(self) -> str | None:
        now = self._before.digests if self._values else {}
        return next((f"`{name}`" for name, each in now.items() if each not in self._values.get(name, ())), None)

    def _changed_unrecorded(self) -> str | None:
        """For work that came without a record of its inputs, the files' dates have to tell."""
        if self._stage == "fit":
            work = [self._workspace.models / f"{self._part.name}-{self._key[:16]}" / "state.json"]
        else:
            runs = list_runs(self._workspace, quiet=True)
            work = [r.folder / "predictions.jsonl" for r in runs if any(a.key == self._key for a in r.record.lineage)]
        made = min((path.stat().st_mtime for path in work if path.is_file()), default=None)
        if made is None:
            return None
        if self._before.arrays and not is_loaded_from_file(type(self._part)):
            return f"`{next(iter(self._before.arrays))}` cannot be checked, and perhaps"
        return next((path for path in sorted(self._named_files(True)) if os.path.getmtime(path) > made), None)

    def _snapshot(self) -> Snapshot:
        cls, given = type(self._part), given_of(type(self._part))
        walk = Walk([cls, self._part.options, *([given.source] if given else [])])
        members = [each for base in cls.__mro__ if walk.is_users(base.__module__) for each in vars(base).items()]
        roots: list[Named] = [(name, value) for name, value in members if name[:2] != "__" or name == "__init__"]
        # An inherited fit may call any of the user's methods.
        inherits_fit = any(is_built_in(base) and "fit" in vars(base) for base in cls.__mro__ if base is not Part)
        if self._stage == "fit" and not inherits_fit:
            roots = [(name, value) for name, value in roots if name in ("fit", "__init__")]
        elif self._stage == "predict":
            roots = [(name, value) for name, value in roots if name not in _NOT_FOR_PREDICTING]
            roots += [(cls.name, given.source)] if given and given.is_function else []
        snapshot = take_snapshot(walk.starting_at(roots), self._folder, self._code.files)
        if launch.world_size() > 1:
            # Each process may start from other random weights, and all must arrive at one key.
            snapshot.digests = {}
        return snapshot

    def _named_files(self, with_top_level: bool) -> set[str]:
        texts = self._before.texts | self._before.literals
        if with_top_level and self._before.holds_data:
            texts |= top_level_literals(self._code.files)
        named = named_files(texts, self._folder)
        return {path for path in named if not path.endswith(".log") and not self._is_the_workspaces(path)}

    # Adding to the record

    def note_file(self, path: str, access: Access, since: float) -> None:
        """A file is about to be opened, by work that began at the time `since`."""
        known = self._files.get(self._spelled(path), ("named", None))[0]
        if _CERTAINTY.index(known) >= _CERTAINTY.index(access) or self._is_the_workspaces(path):
            return
        if access == "read" and os.path.isfile(path) and since < os.path.getmtime(path) <= time.time():
            # A native library wrote it a moment ago, as torch.save does with the best epoch's weights.
            access = "written"
        self._add(files={self._spelled(path): (access, _digest_of(path, access))})

    def fit_has_ended(self, state: object, folder: Path) -> None:
        """Tell what `fit` changed itself from what it read. It returned `state`, and could write into `folder`."""
        if not self.is_watched:
            return
        own_names = {file.name for file in folder.rglob("*")}
        has_result = state is not None or bool(own_names)
        outputs = [
            path
            for path, (access, then) in self._files.items()
            if access in ("named", "listed")
            if os.path.basename(path) in own_names or then != _digest_of(self._located(path), access)
        ]
        self._add(files=dict.fromkeys(outputs, ("written", None)))
        # Weights that were trained where they lie are lost when they go back to their first values.
        after, can_load = self._snapshot(), type(self._part).load is not Part.load
        for name, present in after.digests.items():
            was_trained = bool(self._before.arrays.get(name, set()) - after.arrays.get(name, set()))
            if present not in self._values.get(name, ()) and (not has_result or (was_trained and not can_load)):
                self._add(values={name: [present]})

    def accept_present_values(self, snapshot: Snapshot | None = None) -> None:
        """Let each variable count as unchanged at its present value, as well as at its first."""
        if self.is_watched:
            present = (snapshot or self._snapshot()).digests
            new = {name: each for name, each in present.items() if each not in self._values.get(name, ())}
            if new:
                self._add(values={name: [*self._values.get(name, [])[:1], each] for name, each in new.items()})

    # The record on disk

    def _path(self, generation: int | str) -> Path:
        return self._workspace.root / "inputs" / f"{self._key[:16]}-{self._stage}-{generation}.jsonl"

    def _read(self) -> bool:
        """Take in the latest generation's record. False if there is none."""
        pattern = self._path("*")
        numbers = [path.stem.rpartition("-")[2] for path in pattern.parent.glob(pattern.name)]
        if not (generations := [int(number) for number in numbers if number.isdigit()]):
            return False
        self.generation, self._files, self._values = max(generations), {}, {}
        has_entries = False
        for line in self._path(self.generation).read_bytes().splitlines():
            # A kill may have cut a line short.
            with suppress(ValueError, KeyError, TypeError):
                self._take(**json.loads(line))
                has_entries = True
        return has_entries

    def _add(self, **entry: Any) -> None:
        path = self._path(self.generation)
        path.parent.mkdir(parents=True, exist_ok=True)
        with naming(path), path.open("ab", buffering=0) as file:
            file.write(f"\n{json.dumps(entry)}".encode())
        self._take(**entry)

    def _take(self, files: dict[str, Any] | None = None, values: dict[str, list[str]] | None = None) -> None:
        for path, (access, sha) in (files or {}).items():
            if path not in self._files or _CERTAINTY.index(access) > _CERTAINTY.index(self._files[path][0]):
                self._files[path] = access, sha
        self._values |= values or {}

    def _spelled(self, path: str) -> str:
        """A path that still names the file when the project has moved."""
        absolute = Path(os.path.abspath(path))
        if os.path.isabs(path) and absolute.is_relative_to(self._folder):
            return os.path.join(_PLUGIN_FOLDER, absolute.relative_to(self._folder))
        return os.path.normpath(path)

    def _located(self, spelled: str) -> str:
        return spelled.replace(_PLUGIN_FOLDER, str(self._folder), 1)

    def _is_the_workspaces(self, path: str) -> bool:
        return os.path.join(os.path.abspath(path), "").startswith(self._own_paths)


def _digest_of(path: str, access: str) -> str | None:
    """Of a file's content, or of the names that a pattern matches. None for a file that is absent or written."""
    if access == "listed":
        return digest(sorted(map(os.path.basename, glob.glob(path, recursive=True))))
    if access == "written" or not os.path.isfile(path):
        return None
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
