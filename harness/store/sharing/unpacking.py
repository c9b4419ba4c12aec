"""Reading an exported file. Nothing in it is trusted: every path, size, digest and record is checked."""

import hashlib
import json
import math
import os
import re
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from ...data.files.labels import TASKS
from ...disk.formats import NewerFormat, check_format
from ...disk.writing import digest, naming, parse_json_lines, read_json
from ...errors import InputError
from ...plugins.pooling import POOLINGS
from ..damage import ABSENT, MALFORMED, Damaged
from ..runs import Run, read_run
from ..workspace import Workspace
from .exporting import CHUNK, MANIFEST, Manifest

_PART = r'(?:/[^\x00-\x1f/\\:*?"<>|]{0,200}[^\x00-\x1f/\\:*?"<>|. ])'
_MEMBER = re.compile(
    rf"runs/[0-9a-f]{{12}}{_PART}{{1,2}}|models/\w{{1,200}}-[0-9a-f]{{16}}{_PART}{{1,20}}"
    r"|gold/[0-9a-f]{16}\.jsonl|splits/dev-[0-9a-f]{16}\.json",
    re.ASCII,
)
_DIGEST = re.compile("[0-9a-f]{16}")
# What is read into memory. The captions of 100,000 images take 20 MB.
_MAX_RECORD_BYTES = 1 << 29
_BROKEN = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError, OverflowError, *MALFORMED)


class Archive:
    """An exported file, whose list of files has been checked."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if not path.is_file():
            raise InputError(
                f"{path} {'is no file' if path.exists() else 'does not exist'}. Give a file of `harness export`."
            )
        self._file = path.open("rb")
        try:
            with self._reading("its list of files"):
                self._zip = zipfile.ZipFile(self._file)
            self.manifest = self._read_manifest()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._file.close()

    def refusal(self, problem: str) -> InputError:
        """The error for any fault of the file."""
        return InputError(
            f"{self.path} is damaged or is no file of `harness export`: {problem}. Nothing was imported. "
            "Copy it again, or export it again."
        )

    @contextmanager
    def _reading(self, what: str) -> Iterator[None]:
        try:
            yield
        except _BROKEN as error:
            raise self.refusal(f"{what} cannot be read") from error

    def _read_manifest(self) -> Manifest:
        members = {member.filename: member for member in self._zip.infolist()}
        if MANIFEST not in members:
            raise InputError(
                f"{self.path} holds no {MANIFEST}, so `harness export` did not write it. "
                "For a file of predictions, use `harness score`."
            )
        for name, member in members.items():
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise self.refusal(f"{name} is compressed in another way")
            if member.file_size > _MAX_RECORD_BYTES and not re.match(r"models/[^/]+/(files/|array-)", name):
                raise self.refusal(f"{name} is too large")
        with self._reading(MANIFEST):
            fields = json.loads(b"".join(self._chunks(MANIFEST)))
            check_format(fields, self.path)
            manifest = Manifest.model_validate(fields)
        for name in manifest.files:
            if not _MEMBER.fullmatch(name):
                raise self.refusal(f"{name!r} has no place in a workspace")
            if name not in members:
                raise self.refusal(f"{name} is missing")
        spellings = {name.casefold() for name in manifest.files}
        folders = {folder.as_posix() for name in spellings for folder in Path(name).parents}
        if len(spellings) < len(manifest.files) or spellings & folders:
            raise self.refusal("two of its files have one name")
        if {name.split("/")[1] for name in manifest.files if name.startswith("runs/")} != manifest.runs.keys():
            raise self.refusal("its list of runs differs from its files")
        return manifest

    def _chunks(self, name: str) -> Iterator[bytes]:
        with self._reading(name), self._zip.open(name) as source:
            while chunk := source.read(CHUNK):
                yield chunk

    def under(self, folder: str) -> list[str]:
        """The members in one folder of the workspace."""
        return [name for name in self.manifest.files if name.startswith(f"{folder}/")]

    def size(self, name: str) -> int:
        return self._zip.getinfo(name).file_size

    def unpack(self, name: str, target: Path) -> None:
        """Always as a plain new file, whatever the zip says that it is."""
        target.parent.mkdir(parents=True, exist_ok=True)
        if self.size(name) > shutil.disk_usage(target.parent).free:
            raise InputError(f"{self.path}: {name} needs more room than the disk has. Nothing was imported.")
        sha256 = hashlib.sha256()
        with naming(target), target.open("xb") as file:
            for chunk in self._chunks(name):
                sha256.update(chunk)
                file.write(chunk)
            file.flush()
            os.fsync(file.fileno())
        if sha256.hexdigest() != self.manifest.files[name]:
            raise self.refusal(f"{name} was changed")

    @contextmanager
    def checking(self, what: str) -> Iterator[None]:
        try:
            yield
        except NewerFormat:
            raise NewerFormat(f"{self.path}: a later release wrote {what}. Upgrade harness.") from None
        except (Damaged, OverflowError, *ABSENT, *MALFORMED) as error:
            raise self.refusal(f"{what} is not as harness writes it") from error

    def checked_run(self, unpacked: Workspace, run_id: str) -> Run:
        """One of the runs that were unpacked into a workspace of their own."""
        folder, gold = unpacked.runs / run_id, unpacked.gold
        with self.checking(f"the run {folder.name}"):
            run = read_run(folder, unpacked)
            record, files = run.record, run.files(run.evaluations)
            _require(record.run == folder.name and record.task in TASKS and record.images > 0)
            _require(all(self.manifest.files[f"runs/{run.id}/{name}"] == sha256 for name, sha256 in files.items()))
            _require(
                record.repeat >= 0 and all(isinstance(p.options.get("seed"), int) for p in record.lineage if p.seeded)
            )
            _require(all(_MEMBER.fullmatch(f"models/{part.model}/model.json") for part in record.lineage if part.model))
            _require(all(isinstance(record.environment.get(key, ""), str) for key in ("dataset_path", "images_path")))
            datetime.fromisoformat(record.created)
            ids = _ids_of(run.predictions(), record.task)
            _require(len(ids) == record.images and digest(ids)[:16] == record.ids)
            beside = [record.tags]
            for evaluation in run.evaluations:
                datetime.fromisoformat(evaluation.time)
                if f"gold/{evaluation.gold}.jsonl" in self.manifest.files:
                    rows = parse_json_lines((gold / f"{evaluation.gold}.jsonl").read_bytes())
                    _require(_ids_of(rows, record.task) == ids)
                    _ids_of([row | {"value": each} for row in rows for each in row.get("references", [])], record.task)
                else:
                    _require(evaluation.gold in self.manifest.withheld and bool(_DIGEST.fullmatch(evaluation.gold)))
                if evaluation.groups:
                    patients = run.lines(evaluation.groups)
                    _require(len(patients) == len(ids) and all(type(each) is int for each in patients))
                for score in evaluation.scores.values():
                    _require(len(run.per_image(score)) == len(ids) and math.isfinite(score.value or 0))
                    _require(score.pooling in (None, *POOLINGS))
                    beside += [score.statistics, score.details]
            _require(all(len(run.lines(stored)) == len(ids) for stored in beside if stored))
        return run

    def check_model(self, folder: Path) -> None:
        """Refuse an unpacked model whose record does not list exactly its files."""
        with self.checking(f"the model {folder.name}"):
            record = read_json(folder / "model.json")
            check_format(record, self.path)
            _require(folder.name == f"{record['system']}-{record['key'][:16]}" and "state.json" in record["files"])
            _require(isinstance(record["seconds"], int | float))
            listed = {f"models/{folder.name}/{name}": sha256 for name, sha256 in record["files"].items()}
            held = {name: self.manifest.files[name] for name in self.under(f"models/{folder.name}")}
            del held[f"models/{folder.name}/model.json"]
            _require(listed == held)

    def check_split(self, path: Path) -> None:
        """Refuse an unpacked draw of `dev` that is no list of ids."""
        with self.checking(f"splits/{path.name}"):
            record = read_json(path)
            check_format(record, self.path)
            _require(isinstance(record["dev"], list) and all(isinstance(each, str) for each in record["dev"]))


def _ids_of(rows: list, task: str) -> list[str]:
    for row in rows:
        value = row["value"]
        is_concepts = isinstance(value, list) and all(isinstance(each, str) for each in value)
        _require(isinstance(row["id"], str) and (isinstance(value, str) if task == "captions" else is_concepts))
    return [row["id"] for row in rows]


def _require(condition: bool) -> None:
    if not condition:
        raise ValueError("a record does not agree with its files")
