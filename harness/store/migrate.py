"""The one migration: it brings what releases 0.1, 0.2 and 0.3 stored, in format 1, to format 2.

Nothing else in the harness knows format 1. `runs.read_run` and `Pins` call this module by themselves, so every way of
opening a workspace reaches it, and an import is migrated as a small workspace of its own.

No key is computed again, since the records do not hold enough for that. Ids, models and scores stay as they are.

| what changes | where |
| --- | --- |
| labels and commands spell out the defaults that have changed since | migrate_labels.py |
| results that a fault made wrong get the reason in a `stale` field | migrate_faults.py, migrate_rereading.py |
| pins hold the keys that would otherwise move, or wrongly stay | here |

Each record carries its own format, and is replaced whole after its pins and its backup are written. So a kill at any
point leaves records of one format or the other, and the next command goes on from there.
"""

import os
import tomllib
from contextlib import ExitStack, closing, suppress
from functools import cache
from pathlib import Path
from typing import Any

from ..console import say
from ..disk.formats import FORMAT
from ..disk.writing import digest, read_json, write_atomically, write_json
from ..plugins.identity.frozen_keys import FIRST_VERSION
from .damage import MALFORMED
from .migrate_faults import THINKING, Faults
from .migrate_labels import spell_out_old_defaults
from .records import Evaluation, RunRecord
from .run_folder import Run
from .workspace import Workspace

Fields = dict[str, Any]


def migrate(workspace: Workspace, announce: bool = True) -> dict[Path, OSError]:
    """Rewrite every record of format 1. One that cannot be written goes into `workspace.migrated_in_memory`.

    Returns the records that were put off because a file could not be read, each with its error.
    """
    put_off: dict[Path, OSError] = {}
    if not _old_records(workspace):
        return put_off
    with ExitStack() as held:
        # In a read-only workspace there is no lock to take, and nothing to guard.
        with suppress(OSError):
            held.enter_context(workspace.lock("migration", "upgrading the workspace"))
        migration = _Migration(workspace, held.enter_context(closing(Faults(workspace))))
        for path in _old_records(workspace):
            try:
                migration.upgrade(path)
            except OSError as error:
                put_off[path] = error
            except MALFORMED:
                # A damaged record stays as it is, and is reported by whatever reads it.
                continue
    if announce:
        migration.announce()
    return put_off


def _old_records(workspace: Workspace) -> list[Path]:
    paths = [
        *workspace.models.glob("[!.]*/model.json"),
        *workspace.splits.glob("dev-*.json"),
        *workspace.root.glob("reviews/*.json"),
        *workspace.root.glob("workspace.json"),
        *workspace.runs.glob("[!.]*/scores.json"),
        # Last, since it is an old run that makes the next command go on after a kill.
        *workspace.runs.glob("[!.]*/run.json"),
    ]
    return [path for path in paths if path not in workspace.migrated_in_memory and _is_old(path)]


def _is_old(path: Path) -> bool:
    with suppress(OSError, *MALFORMED):
        with path.open("rb") as file:
            # Most commands find nothing to do, and should not have to parse every record for that.
            if file.read(16) == b'{\n "format": %d,\n' % FORMAT:
                return False
        return read_json(path)["format"] == 1
    return False


class _Migration:
    """One pass over a workspace."""

    def __init__(self, workspace: Workspace, faults: Faults) -> None:
        self._workspace, self._faults = workspace, faults
        self._backup = workspace.root / "backup" / "format-1"
        self._has_rewritten = self._has_first_captioner = False

    def announce(self) -> None:
        if not self._has_rewritten:
            return
        say(
            f"note: {self._workspace.root} was upgraded to format {FORMAT}. Ids, scores and models are the same, and "
            f"the records as they were are in {self._backup}."
        )
        if self._has_first_captioner:
            say(
                "note: Some runs used the captioner of release 0.1. Their labels now spell out its options, and reach "
                "them without training. A plain `instructblip` is today's recipe, and would be trained."
            )

    def upgrade(self, path: Path) -> None:
        fields = read_json(path)
        pins: list[tuple[str, str]] = []
        if path.name == "scores.json":
            fields = {"evaluations": [each.model_dump() for each in self._marked_evaluations(path.parent)]}
            pins = [pin for each in fields["evaluations"] for pin in _folder_pins(_set_options(each["arguments"]), {})]
        elif path.name == "run.json":
            run = self._run(path.parent, fields)
            fields = run.record.model_dump()
            pins = [(part.key, THINKING) for part in self._faults.parts_that_thought(run)]
            pins += [pin for part in run.record.lineage for pin in _folder_pins(part.options, part.revisions)]
        elif path.name == "model.json":
            pins = _folder_pins(fields.get("options", {}), fields.get("revisions", {}))
        elif path.name == "workspace.json":
            fields = {}
        self._replace(path, fields | {"format": FORMAT}, pins)

    def _replace(self, path: Path, fields: Fields, pins: list[tuple[str, str]]) -> None:
        with suppress(OSError):
            for name, text in pins:
                if not self._workspace.pin_file(name).exists():
                    write_atomically(self._workspace.pin_file(name), text)
            # A rehearsal reads the records of another workspace, and must leave them alone.
            if path.is_relative_to(self._workspace.root):
                write_atomically(self._backup / path.relative_to(self._workspace.root), path.read_bytes())
                write_json(path, {"format": FORMAT} | fields)
                self._has_rewritten |= path.name in ("run.json", "model.json")
                return
        self._workspace.migrated_in_memory[path] = fields

    def _run(self, folder: Path, fields: Fields) -> Run:
        run = Run(folder, _record_of(fields), _evaluations_in(folder))
        record = run.record
        record.stale = self._faults.of_run(run)
        record.overlap = self._faults.overlap(run)
        record.may_have_learned_split = self._faults.may_have_learned_split(run)
        # 0.1 and 0.2 both call themselves 0.1.0 and record no defaults, but only 0.2 records `unkeyed`.
        has_first_defaults = (fields.get("defaults") or ("0.2" if "unkeyed" in fields else "0.1")) == "0.1"
        label_before = record.label
        spell_out_old_defaults(record, has_first_defaults)
        self._has_first_captioner |= has_first_defaults and record.label != label_before
        return run

    def _marked_evaluations(self, folder: Path) -> list[Evaluation]:
        record, evaluations = _record_of(read_json(folder / "run.json")), _evaluations_in(folder)
        if record.format > FORMAT:
            raise ValueError("the run is a later release's")
        run = Run(folder, record, evaluations)
        for evaluation in evaluations:
            self._faults.mark(run, evaluation)
        return evaluations


def _evaluations_in(folder: Path) -> list[Evaluation]:
    path = folder / "scores.json"
    return [Evaluation.model_validate(each) for each in read_json(path)["evaluations"]] if path.exists() else []


def _record_of(fields: Fields) -> RunRecord:
    """With what later releases record filled in."""
    fields = fields | {"lineage": [_with_seeded(part) for part in fields.get("lineage", [])]}
    if fields.get("versions") is None:
        systems = {part["system"] for part in fields["lineage"]} & {*_first_release()["systems"]}
        sources = fields.get("sources", {}).items()
        fields["versions"] = dict.fromkeys(sorted(systems), FIRST_VERSION)
        fields["sources"] = {path: sha for path, sha in sources if sha[:16] not in _first_release()["source_files"]}
    return RunRecord.model_validate(fields)


def _with_seeded(part: Fields) -> Fields:
    if part.get("seeded") is not None:
        return part
    return part | {"seeded": type(part["options"].get("seed")) is int}


@cache
def _first_release() -> Fields:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))


def _set_options(arguments: list[str]) -> Fields:
    """The metrics' options among the arguments of a scoring."""
    return {name: value for name, equals, value in (word.partition("=") for word in arguments) if equals}


def checkpoint_pin(path: str) -> str:
    """The name of the pin which says that a checkpoint's folder counts with all its files."""
    return digest("checkpoint", path)


def _folder_pins(options: Fields, from_the_hub: Fields) -> list[tuple[str, str]]:
    """For each option that may be a checkpoint's folder. Up to 0.3, a copy of a hub model had a digest of its own."""
    values = [each for value in options.values() for each in (value if isinstance(value, list) else [value])]
    texts = [value for value in values if isinstance(value, str) and value not in from_the_hub]
    folders = [os.path.abspath(path) for path in map(os.path.expanduser, texts) if path and os.path.isdir(path)]
    # A relative path may lead nowhere from here.
    paths = [text for text in texts if "/" in text and "(" not in text and "://" not in text]
    return [(checkpoint_pin(each), "whole") for each in {*folders, *paths}]
