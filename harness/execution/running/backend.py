"""Where batches are predicted and captions scored: in this process, or behind the same interface in Ray's."""

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

from ...data.files.values import Label
from ...data.images import Images
from ...data.split import Split
from ...plugins.metric import Scores
from ...plugins.system import Prediction
from ..planning.node import Node
from ..scoring.metric_set import MetricSet, ReadyMetric

Batch = tuple[list[Node], Images]
BatchResult = tuple[list[list[Prediction]], float]
"""Each node's predictions, and the seconds that they took."""


class Backend(Protocol):
    """Where a job's batches are predicted and its separable metrics computed."""

    device: str | None
    """What the workers computed on, for a run's record. None for this process's own device."""

    def predict(self, batches: Sequence[Batch]) -> Iterator[tuple[Batch, BatchResult]]:
        """Each batch as soon as it is done, in any order."""

    def score(self, metric_set: MetricSet, ready: ReadyMetric, split: Split, candidates: Sequence[Label]) -> Scores: ...

    def close(self) -> None: ...


class InProcess:
    """The backend without workers."""

    device: str | None = None

    def __init__(self, run_batch: Callable[[list[Node], Images], BatchResult]) -> None:
        self._run_batch = run_batch

    def predict(self, batches: Sequence[Batch]) -> Iterator[tuple[Batch, BatchResult]]:
        return ((batch, self._run_batch(*batch)) for batch in batches)

    def score(self, metric_set: MetricSet, ready: ReadyMetric, split: Split, candidates: Sequence[Label]) -> Scores:
        return metric_set.compute(ready, candidates, split)

    def close(self) -> None:
        pass
