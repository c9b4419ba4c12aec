"""Why a stored run may no longer be what its command would give today."""

import contextlib
import os
from pathlib import Path

from ..disk.writing import digest_bytes
from ..plugins.identity.declared import declared_by_built_in, raised_tools, version_in_file
from .records import Evaluation, RunRecord
from .runs import Run
from .workspace import Workspace


def built_in_version(name: str) -> str | None:
    """What `present_versions` gives, without loading a system where that can be avoided."""
    # A metric may compute its version, from its vocabulary.
    if not raised_tools() and not name.startswith("metric "):
        return declared_by_built_in(name)
    from ..plugins.identity.versions import present_versions

    return present_versions().get(name)


class Staleness:
    """Compares runs with the present state of the files and versions behind them, looking each up once."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._digests: dict[str, set[str]] = {}
        self._versions: dict[str, str | None] = {}

    def reasons(self, run: Run, evaluation: Evaluation | None = None) -> list[str]:
        """Why the run is stale, or its scores in `evaluation` are. Empty if neither is."""
        record, reasons = run.record, []
        if changed := self._changed_files(record.sources | (evaluation.label_files if evaluation else {})):
            reasons.append(f"{', '.join(changed)} changed after it ran")
        reasons += self._changed_versions(record.versions) + record.stale
        if evaluation:
            reasons += evaluation.stale + [score.stale for score in evaluation.scores.values() if score.stale]
        if record.stale_when_exported and not reasons:
            reasons.append(f"before it was exported, {record.stale_when_exported}")
        return reasons

    def _changed_files(self, recorded: dict[str, str]) -> list[str]:
        """A file that is gone says nothing: the workspace may have been copied from another machine."""
        present = {path: self._digests_of(path) for path in recorded}
        return [Path(path).name for path, digests in present.items() if digests and recorded[path] not in digests]

    def _changed_versions(self, recorded: dict[str, str]) -> list[str]:
        return [
            f"{name.rpartition(':')[2]} went from version {then} to {now}"
            for name, then in recorded.items()
            if (now := self._version_of(name)) not in (None, then)
        ]

    def _version_of(self, name: str) -> str | None:
        if name not in self._versions:
            file, _, cls = name.rpartition(":")
            self._versions[name] = version_in_file(Path(file), cls) if file else built_in_version(name)
        return self._versions[name]

    def _digests_of(self, path: str) -> set[str]:
        if path not in self._digests:
            self._digests[path] = set()
            with contextlib.suppress(OSError):
                if path.endswith(".py"):
                    # Other line ends rerun nothing, so a row that they made stale could never be refreshed.
                    content = Path(path).read_bytes()
                    unix = content.replace(b"\r\n", b"\n")
                    self._digests[path] = set(map(digest_bytes, [content, unix, unix.replace(b"\n", b"\r\n")]))
                elif os.path.isfile(path):
                    self._digests[path] = set(self._workspace.fingerprints.of([path]))
        return self._digests[path]


def same_version(one: RunRecord, other: RunRecord) -> bool:
    """Whether two runs of one name come from the same source and training data."""
    first, second = (run.learned_from | run.sources | run.versions for run in (one, other))
    return all(second.get(name, digest) == digest for name, digest in first.items())
