"""What the work of an earlier release fixes about today's keys.

Release 0.1 ignored a plug-in's own `version`, and keyed its work by the source. The version is tied to that digest
while the source is still the same, so that the work is found now and after later edits.
"""

from functools import cached_property

from ...disk.writing import write_atomically
from ..runs import list_runs
from ..workspace import Workspace
from .faults import parts_that_thought


class Pins:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._folder = workspace, workspace.root / "versions"

    def get(self, version_digest: str) -> str | None:
        path = self._folder / version_digest[:24]
        return path.read_text("ascii") if path.exists() else None

    def put(self, version_digest: str, source_digest: str) -> None:
        write_atomically(self._folder / version_digest[:24], source_digest)

    def has_work(self, name: str, key: str) -> bool:
        return (self._workspace.models / f"{name}-{key[:16]}").is_dir() or key in self._keys_of_runs

    def has_thought(self, key: str) -> bool:
        """Whether captions under this key hold a model's thinking. It is noted, since they outlive their run."""
        if key in self._keys_that_thought:
            self.put(key, "thinking")
        return self.get(key) is not None

    @cached_property
    def _keys_that_thought(self) -> set[str]:
        return {part.key for run in list_runs(self._workspace, quiet=True) for part in parts_that_thought(run)}

    @cached_property
    def _keys_of_runs(self) -> set[str]:
        return {part.key for run in list_runs(self._workspace) for part in run.record.lineage}
