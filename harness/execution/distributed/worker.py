"""What runs inside each Ray worker."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...data.files.values import Label
from ...data.images import Images, batch_of, images_digest
from ...data.split import subset
from ...errors import HarnessError, InputError
from ...plugins.metric import Scores
from ..job import Job
from ..running.backend import BatchResult
from ..settings import Settings


class Worker:
    """Holds its own job, so that each model is loaded once."""

    def __init__(
        self, settings: dict[str, Any], sources: dict[str, bytes], classes: list[type], folder: str, threads: int
    ) -> None:
        os.environ["OMP_NUM_THREADS"] = str(threads)
        if os.path.isdir(folder):
            os.chdir(folder)
        if not all(Path(path).is_file() and Path(path).read_bytes() == content for path, content in sources.items()):
            self._copies = tempfile.TemporaryDirectory()
            moved = {path: Path(self._copies.name, *Path(path).parts[1:]) for path in sources}
            for path, content in sources.items():
                moved[path].parent.mkdir(parents=True, exist_ok=True)
                moved[path].write_bytes(content)
            settings["plugin"] = [str(moved[path]) for path in settings["plugin"]]
        self._settings, self._classes = Settings(**settings), classes
        self._job: Job | None = None
        self._images: dict[str, Images] = {}

    def run(self, action: str, *arguments: Any) -> Any:
        """Predict or score. An error is returned and not raised, so that Ray does not wrap it."""
        try:
            if not Path(str(self._settings.home)).is_dir():
                raise InputError(f"A worker cannot see {self._settings.home}. Put HARNESS_HOME on shared storage.")
            if self._job is None:
                self._job = Job(self._settings, self._classes)
                self._job.planner.inputs.is_worker = True
            return getattr(self, f"_{action}")(self._job, *arguments)
        except (HarnessError, OSError) as error:
            return error

    def _predict(self, job: Job, systems: list[tuple[str, int, str]], whole: tuple, ids: Sequence[str]) -> BatchResult:
        split, whole_ids, content = whole
        if content not in self._images:
            self._images[content] = subset(job.dataset.split(split), whole_ids).images
        nodes = [job.planner.resolve(expression, repeat=repeat) for expression, repeat, _ in systems]
        if [node.key for node in nodes] != [key for *_, key in systems] or images_digest(
            self._images[content]
        ) != content:
            raise _mismatch(systems[0][0])
        job.release_metrics()
        job.runner.keep_only(nodes)
        return job.runner.run_batch(nodes, batch_of(self._images[content], ids))

    def _score(
        self, job: Job, protocol: str, name: str, code: str, ids: Sequence[str], candidates: Sequence[Label]
    ) -> Scores:
        job.runner.keep_only([])
        ready = job.metric_set(protocol).ready(name)
        if ready.code != code:
            raise _mismatch(name)
        return job.metric_set(protocol).compute(ready, candidates, subset(job.split(ready.metric.task), ids))


def _mismatch(name: str) -> HarnessError:
    return HarnessError(
        f"A worker sees other code, data or checkpoints for {name}. Use one installation and one HF_HOME on all nodes."
    )
