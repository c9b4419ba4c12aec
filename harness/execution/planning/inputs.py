"""What a user's part reads besides its options and the dataset, and whether that has changed.

A key cannot hold what a part reads, because that is known only once it has run. So it is written down in the
workspace, apart for fitting and for predicting. When any of it has changed, the part starts a new *generation*, which
is added to its key. Its model, its saved batches and everything that builds on it are then made again.
"""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from ... import launch
from ...disk.writing import digest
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
from .input_record import InputFile, InputRecord, digest_of

Stage = Literal["fit", "predict"]
_NOT_FOR_PREDICTING = ("fit", "learns_from", "uses_seed", "Options")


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
        """Those of one stage of a part. `key` is the stage's key without its generation."""
        if (key, stage) not in self._stages:
            self._stages[key, stage] = StageInputs(self, part, code, stage, key)
        return self._stages[key, stage]

    def settle(self) -> None:
        """At the command's end: what the plug-ins changed themselves, such as their caches, is no change."""
        classes_that_ran = {stage.cls for stage in self._stages.values() if stage.has_run}
        for stage in self._stages.values():
            if stage.cls in classes_that_ran:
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
    """What one part reads to fit, or to predict. Making it checks whether any of that has changed."""

    def __init__(self, command: Inputs, part: Part, code: Code, stage: Stage, key: str) -> None:
        self.cls = cls = type(part)
        self._workspace, self._part, self._code, self._stage, self._key = command.workspace, part, code, stage, key
        has_generations = not is_built_in(cls) and (has_fit(cls) or (stage == "predict" and not is_held_in_memory(cls)))
        self.is_watched = has_generations and is_watched(cls)
        self.change: str | None = None
        """What made this command start a new generation."""
        self.has_run = False
        self._folder = file.parent if has_generations and (file := file_of(cls)) else Path.cwd()
        self._record = InputRecord(self._workspace.root / "inputs" / f"{key[:16]}-{stage}", self._folder)
        if has_generations and (self.is_watched or command.again) and not command.is_worker:
            self._before = self._snapshot()
            with self._workspace.lock(f"inputs-{key[:16]}"):
                self._check(command.again)
        elif has_generations:
            self._record.read()

    @property
    def key(self) -> str:
        """The stage's key in the present generation."""
        return self.renewed(self._key)

    def renewed(self, key: str) -> str:
        """Any key with the present generation added. The first adds nothing."""
        return digest(key, self._stage, self._record.generation) if self._record.generation else key

    @property
    def files(self) -> list[InputFile]:
        return self._record.files

    # Whether anything has changed

    def _check(self, again: bool) -> None:
        record = self._record
        is_recorded = record.read()
        if again:
            self.change = "you gave --again"
        elif is_recorded:
            self.change = self._change_on_disk() or self._change_in_memory()
        else:
            self.change = self._change_since_unrecorded_work()
        if self.change:
            record.begin(record.generation + 1)
        if self.change or not is_recorded:
            # In a launch no value is compared, so the files that the values were loaded from stand in.
            named = self._named_files(with_top_level=launch.world_size() > 1)
            record.add_files(dict.fromkeys(named | absent_files(self._before.literals), "named"))
        if not record.values:
            self.accept_present_values(self._before)

    def _change_on_disk(self) -> str | None:
        for path, access, then in self.files:
            is_file = access != "listed" and os.path.isfile(path)
            now = self._workspace.fingerprints.of([path])[0] if is_file else digest_of(path, access)
            # A file that was only named, and is gone, was a flag or a leftover.
            if now != then and (is_file or access != "named"):
                return f"{path} has changed"
        return None

    def _change_in_memory(self) -> str | None:
        changed = self._new_digests(self._before) if self._record.values else {}
        return next((f"`{name}` has changed" for name in changed), None)

    def _change_since_unrecorded_work(self) -> str | None:
        """For stored work that has no record of its inputs, such as an imported model, the files' dates must tell."""
        if self._stage == "fit":
            work = [self._workspace.models / f"{self.cls.name}-{self._key[:16]}" / "state.json"]
        else:
            runs = list_runs(self._workspace, quiet=True)
            runs = [run for run in runs if any(part.key == self._key for part in run.record.lineage)]
            work = [run.folder / "predictions.jsonl" for run in runs]
        made = min((path.stat().st_mtime for path in work if path.is_file()), default=None)
        if made is None:
            return None
        if self._before.arrays and not is_loaded_from_file(self.cls):
            return f"nothing tells whether `{next(iter(self._before.arrays))}` has changed"
        newer = [path for path in self._named_files(with_top_level=True) if os.path.getmtime(path) > made]
        return f"{min(newer, key=len)} has changed" if newer else None

    def _snapshot(self) -> Snapshot:
        """Of what the stage's methods can reach."""
        cls, given = self.cls, given_of(self.cls)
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

    def _is_the_workspaces(self, path: str) -> bool:
        return any(map(Path(os.path.abspath(path)).is_relative_to, self._workspace.own_paths))

    # Adding to the record

    def note_file(self, path: str, access: Access, since: float) -> None:
        """A file is about to be opened, by work that began at the time `since`."""
        if self._record.knows(path, access) or self._is_the_workspaces(path):
            return
        if access == "read" and os.path.isfile(path) and since < os.path.getmtime(path) <= time.time():
            # A native library wrote it a moment ago, as torch.save does with the best epoch's weights.
            access = "written"
        self._record.add_files({path: access})

    def fit_has_ended(self, state: object, folder: Path) -> None:
        """Tell what `fit` changed itself from what it read. It returned `state`, and could write into `folder`."""
        if not self.is_watched:
            return
        own_names = {file.name for file in folder.rglob("*")}
        outputs = [
            path
            for path, access, then in self.files
            if access != "read" and (os.path.basename(path) in own_names or then != digest_of(path, access))
        ]
        self._record.add_files(dict.fromkeys(outputs, "written"))
        # What was trained where it lies, and is not loaded back, is lost when it returns to its first value.
        after, can_load = self._snapshot(), self.cls.load is not Part.load
        stored_nothing = state is None and not own_names
        for name, now in self._new_digests(after).items():
            had_weights_changed = bool(self._before.arrays.get(name, set()) - after.arrays.get(name, set()))
            if stored_nothing or (had_weights_changed and not can_load):
                self._record.add_values({name: [now]})

    def accept_present_values(self, snapshot: Snapshot | None = None) -> None:
        """Let each variable count as unchanged at its present value, as well as at its first."""
        if self.is_watched:
            new, accepted = self._new_digests(snapshot or self._snapshot()), self._record.values
            self._record.add_values({name: [*accepted.get(name, [])[:1], now] for name, now in new.items()})

    def _new_digests(self, snapshot: Snapshot) -> dict[str, str]:
        return {name: now for name, now in snapshot.digests.items() if now not in self._record.values.get(name, ())}
