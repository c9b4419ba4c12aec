"""Why a row is set apart or out of date."""

import contextlib
import os
from pathlib import Path

from ..compat import first_release
from ..disk.writing import digest_bytes
from ..plugins.identity.declared import declared_by_built_in, raised_tools, version_in_file
from ..store.earlier.faults import faults_of
from ..store.earlier.misread_gold import misread
from ..store.runs import Run, RunRecord
from ..store.workspace import Workspace
from .model import Board


def built_in_version(name: str) -> str | None:
    """What `present_versions` gives, without loading a system where that can be avoided."""
    # A metric may compute its version, from its vocabulary.
    if not raised_tools() and not name.startswith("metric "):
        return declared_by_built_in(name)
    from ..plugins.identity.versions import present_versions

    return present_versions().get(name)


class Sources:
    """The present state of the files and versions behind runs, each looked up once."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._fingerprints = workspace.fingerprints
        self._digests: dict[str, set[str]] = {}
        self._versions: dict[str, str | None] = {}

    def changed(self, digests: dict[str, str]) -> list[str]:
        """A file that is gone says nothing: the workspace may have been copied from another machine."""
        return [Path(path).name for path, then in digests.items() if (now := self._now(path)) and then not in now]

    def raised(self, versions: dict[str, str]) -> list[str]:
        pairs = [(name, then, self._version(name)) for name, then in versions.items()]
        return [
            f"{name.rpartition(':')[2]} went from version {then} to {now}"
            for name, then, now in pairs
            if now not in (None, then)
        ]

    def _version(self, name: str) -> str | None:
        if name not in self._versions:
            file, _, cls = name.rpartition(":")
            self._versions[name] = version_in_file(Path(file), cls) if file else built_in_version(name)
        return self._versions[name]

    def _now(self, path: str) -> set[str]:
        if path not in self._digests:
            self._digests[path] = set()
            with contextlib.suppress(OSError):
                if path.endswith(".py"):
                    # Other line ends rerun nothing, so a row that they made stale could never be refreshed.
                    content = Path(path).read_bytes()
                    unix = content.replace(b"\r\n", b"\n")
                    self._digests[path] = set(map(digest_bytes, [content, unix, unix.replace(b"\n", b"\r\n")]))
                elif os.path.isfile(path):
                    self._digests[path] = set(self._fingerprints.of([path]))
        return self._digests[path]


def marks_of(run: Run, label_files: dict[str, str], sources: Sources, latest: dict[str, str]) -> dict[str, str]:
    """Each mark's reason. `latest` holds the newest known digest of each part of the data."""
    record, marks = run.record, {}
    if record.oracle:
        marks["oracle"] = "saw the gold labels of the images that it predicted"
    if record.missing:
        marks["partial"] = f"{record.missing:,} of {record.images:,} images have no prediction and count as empty"
    if any(field.startswith(f"{record.split}.") for field in record.learned_from):
        marks["tuned"] = f"was fitted or tuned on {record.split}, the split shown"
    reasons = []
    source_files, versions = _code(record)
    if files := sources.changed(source_files | label_files):
        reasons.append(f"{', '.join(files)} changed after it ran")
    reasons += sources.raised(versions) + faults_of(run)
    if fields := [field for field, digest in _data_seen(record).items() if latest.get(field, digest) != digest]:
        reasons.append(f"a later run saw other {', '.join(field.replace('.', ' ') for field in fields)}")
    if record.stale_when_exported and not reasons:
        reasons.append(f"before it was exported, {record.stale_when_exported}")
    if reasons:
        marks["stale"] = "; ".join(reasons)
    return marks


def mark_rows(board: Board, sources: Sources) -> None:
    latest: dict[str, str] = {}
    for row in sorted(board.rows, key=lambda row: row.evaluation.time):
        latest |= _data_seen(row.run.record)
    for row in board.rows:
        row.marks = marks_of(row.run, row.evaluation.label_files, sources, latest)
        if reasons := misread(sources.workspace, row.run.record, row.evaluation):
            row.marks["stale"] = "; ".join(filter(None, [row.marks.get("stale"), *reasons]))


def same_version(one: RunRecord, other: RunRecord) -> bool:
    """Whether two runs of one name come from the same source and training data."""
    first, second = (run.learned_from | files | versions for run in (one, other) for files, versions in [_code(run)])
    return all(second.get(name, digest) == digest for name, digest in first.items())


def _code(record: RunRecord) -> tuple[dict[str, str], dict[str, str]]:
    """The digests of its source files, and its versions."""
    if record.versions is not None or not record.lineage:
        return record.sources, record.versions or {}
    files = {path: digest for path, digest in record.sources.items() if not first_release.is_its_file(digest)}
    return files, {
        each.system: first_release.VERSION for each in record.lineage if each.system in first_release.names()
    }


def _data_seen(record: RunRecord) -> dict[str, str]:
    seen = {("concept names" if field == "names" else field): digest for field, digest in record.learned_from.items()}
    return seen | ({f"{record.split}.images": record.pictures} if record.pictures else {})
