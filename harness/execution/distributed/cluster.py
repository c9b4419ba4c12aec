"""Predicting and scoring in Ray workers. The dataset and the workspace must be on storage that they all reach."""

import logging
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, redirect_stdout
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from ...console import progress
from ...data.files.values import Label
from ...data.images import images_digest
from ...data.split import Split
from ...errors import HarnessError, InputError, require
from ...plugins.identity.source import with_imports
from ...plugins.metric import Scores
from ..job import Job
from ..running.backend import Batch, BatchResult
from ..scoring.metric_set import MetricSet, ReadyMetric
from .worker import Worker

_RESTARTS = 3
_SLICE = 512
_ON_ANY_GPU = {"num_cpus": 0, "num_gpus": 1, "scheduling_strategy": "SPREAD"}
# Ray counts Apple's and Intel's as "GPU" too. NVIDIA's Tesla M10 to M60 are not meant.
_WITHOUT_CUDA = re.compile(r"accelerator_type:(M\d(-|$)|Apple|Intel-GPU)")


class Cluster:
    """Ray starts with the first piece of work, so a command whose results are all stored never needs it."""

    def __init__(self, job: Job, classes: Sequence[type]) -> None:
        require("ray")
        self._job, self._classes = job, list(classes)
        self._workers: list[Any] = []
        self._cleanup = ExitStack()
        self.device: str | None = None

    def predict(self, batches: Sequence[Batch]) -> Iterator[tuple[Batch, BatchResult]]:
        self._start()
        import ray

        whole = batches[0][1].whole
        shared = ray.put((whole.split, whole.ids, images_digest(whole)))
        calls = [
            ("predict", [(node.expression, node.repeat, node.key) for node in nodes], shared, images.ids)
            for nodes, images in batches
        ]
        for index, result in self._run(calls):
            yield batches[index], result

    def score(self, metric_set: MetricSet, ready: ReadyMetric, split: Split, candidates: Sequence[Label]) -> Scores:
        if not ready.metric.separable:
            return metric_set.compute(ready, candidates, split)
        self._start()
        size = min(_SLICE, -(-len(split) // len(self._workers)))
        calls = [
            (
                "score",
                metric_set.protocol.name,
                ready.name,
                ready.code,
                split.ids[start : start + size],
                candidates[start : start + size],
            )
            for start in range(0, len(split), size)
        ]
        slices: dict[int, Scores] = {}
        with progress(f"Scoring {ready.name}", len(split)) as advance:
            for index, scores in self._run(calls):
                slices[index] = scores
                advance(len(scores.per_image))
        ordered = [slices[index] for index in sorted(slices)]
        if any(scores.total is not None for scores in ordered):
            raise InputError(f"{ready.name} returns a total of its own, so it cannot be separable. Unset separable.")
        notes = dict.fromkeys(note for scores in ordered for note in scores.notes)
        per_image = [value for scores in ordered for value in scores.per_image]
        details = [detail for scores in ordered for detail in scores.details or ()]
        return Scores(per_image, notes=list(notes), details=details if len(details) == len(per_image) else None)

    def close(self) -> None:
        self._cleanup.close()

    def _run(self, calls: Sequence[tuple]) -> Iterator[tuple[int, Any]]:
        """Each worker takes the next call as soon as it is free."""
        import ray

        waiting, idle = list(enumerate(calls))[::-1], list(self._workers)
        running: dict[Any, tuple[int, Any]] = {}
        while waiting or running:
            while waiting and idle:
                (index, call), worker = waiting.pop(), idle.pop()
                running[worker.run.remote(*call)] = index, worker
            [finished], _ = ray.wait(list(running))
            index, worker = running.pop(finished)
            idle.append(worker)
            try:
                result = ray.get(finished)
            except ray.exceptions.RayError as error:
                raise HarnessError(f"A worker failed. Repeat the command to resume. Ray says: {error}") from error
            if isinstance(result, HarnessError | OSError):
                raise result
            yield index, result

    def _start(self) -> None:
        if self._workers:
            return
        settings = self._job.settings
        os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
        if not settings.ray_address:
            # Despite its name, on every system this keeps a local Ray on the loopback address.
            os.environ.setdefault("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        import ray

        # Ray prints its notices, such as a worker's death, among our results.
        self._cleanup.enter_context(redirect_stdout(sys.stderr))
        if not ray.is_initialized():
            place: dict[str, Any] = {"address": settings.ray_address}
            if not settings.ray_address:
                place = {"address": "local", "include_dashboard": False, "object_store_memory": 200_000_000}
            try:
                ray.init(**place, logging_level=logging.ERROR, log_to_driver=False)
            except (ConnectionError, ValueError) as error:
                raise InputError(f"Ray did not start: {error} Check --ray-address and `ray status`.") from error
            self._cleanup.callback(ray.shutdown)
        resources = ray.cluster_resources()
        gpus = 0 if settings.device in ("cpu", "mps") else _cuda_gpus(ray.nodes())
        placements = [_ON_ANY_GPU] if gpus else _on_each_node(ray.nodes())
        count = settings.workers or gpus or len(placements)
        if gpus and count > gpus:
            raise InputError(f"--workers {count} needs a GPU each, and there are {gpus}. Use --workers {gpus}.")
        self.device = f"{count} workers on {'cuda' if gpus else settings.device}"
        threads = max(1, int(resources.get("CPU", 1)) // count)
        actor = ray.remote(max_restarts=_RESTARTS, max_task_retries=_RESTARTS)(Worker)
        theirs = settings.model_copy(
            update={
                "home": str(self._job.workspace.root),
                "data": str(self._job.dataset.root),
                "images": settings.images and str(self._job.dataset.bare_images),
                "device": "cuda" if gpus and settings.device != "auto" else settings.device,
                "workers": None,
                "keep_models": False,
                "ray_address": None,
                "plugin": [str(Path(file).expanduser().resolve()) for file in settings.plugin],
            }
        )
        sources = {str(path): path.read_bytes() for path in with_imports(list(map(Path, theirs.plugin)))}
        arguments = theirs.model_dump(), sources, self._classes, os.getcwd(), threads
        self._workers = [actor.options(**each).remote(*arguments) for each in islice(cycle(placements), count)]
        for worker in self._workers:
            self._cleanup.callback(ray.kill, worker)


def _cuda_gpus(nodes: Sequence[dict[str, Any]]) -> int:
    resources = [node["Resources"] for node in nodes if node["Alive"]]
    return int(sum(each.get("GPU", 0) for each in resources if not any(map(_WITHOUT_CUDA.match, each))))


def _on_each_node(nodes: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """Ray's options for a CPU worker on each node. A head started with --num-cpus 0 is left without work."""
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    alive = [node for node in nodes if node["Alive"]]
    with_cpus = [node for node in alive if node["Resources"].get("CPU")]
    # Ray puts a worker that reserves nothing on a random node, whatever place is asked for.
    reserved = 0.001 if with_cpus else 0
    return [
        {"num_cpus": reserved, "scheduling_strategy": NodeAffinitySchedulingStrategy(node["NodeID"], soft=True)}
        for node in with_cpus or alive
    ]
