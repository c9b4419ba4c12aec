"""The one path from predictions to scores. Runs, lists, contests, audits and reports all take it."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy, deepcopy
from typing import Any, Protocol

from ...console import activity
from ...data.files.values import Label
from ...data.split import Split
from ...errors import HarnessError
from ...memory import is_out_of_memory
from ...plugins.blame import blame
from ...plugins.metric import Scores
from ...plugins.registry import Registry
from ...store.workspace import Workspace
from ..settings import Settings
from .metric_set import MetricSet, ReadyMetric, as_scores, option_donors

Compute = Callable[[MetricSet, ReadyMetric, Split, Sequence[Label]], Scores]
"""Runs one metric somewhere else, such as in Ray's workers."""


class Entry(Protocol):
    """One system's predictions, with the place where their scores are kept."""

    label: str

    def candidates(self) -> Sequence[Label]:
        """The predictions, in the order of the scorer's split."""

    def has(self, ready: ReadyMetric) -> bool: ...

    def load(self, ready: ReadyMetric) -> Scores: ...

    def keep(self, ready: ReadyMetric, scores: Scores) -> None: ...

    def fail(self, error: Exception) -> None:
        """Hear why a metric gave no score. Raise the error to stop the other entries too."""


class Scorer:
    """Scores predictions against one split's gold. Making one checks the metrics: `names`, or the command's."""

    def __init__(
        self, metric_set: MetricSet, task: str, split: Split, compute: Compute | None = None, names: Sequence[str] = ()
    ) -> None:
        self.metric_set, self.split, self._elsewhere = metric_set, split, compute
        self.metrics, self.unavailable = metric_set.choose(task, split, names)

    def only(self, ready: ReadyMetric, split: Split) -> "Scorer":
        """A scorer of one of these metrics, on some of these images."""
        narrowed = copy(self)
        narrowed.metrics, narrowed.split = [ready], split
        return narrowed

    def score(self, candidates: Sequence[Label]) -> dict[str, Scores]:
        """The scores of every metric and of its parts, by name. Nothing is stored."""
        entry = _InMemory(candidates)
        self.fill([entry])
        return entry.scores

    def fill(self, entries: Sequence[Entry]) -> None:
        """Give the entries the scores that they lack. It goes metric by metric, so that each model is loaded once."""
        remaining = list(entries)
        for ready in [step for metric in self.metrics for step in metric.steps]:
            for entry in [entry for entry in remaining if not entry.has(ready)]:
                try:
                    with activity(f"Scoring {entry.label} with {ready.name}"):
                        entry.keep(ready, self._compute(ready, entry))
                except Exception as error:
                    if not (isinstance(error, HarnessError | MemoryError) or is_out_of_memory(error)):
                        raise
                    entry.fail(error)
                    remaining.remove(entry)

    def _compute(self, ready: ReadyMetric, entry: Entry) -> Scores:
        # A metric gets copies, so that its edits cannot reach the next.
        if ready.parts:
            parts = {part.name: entry.load(part) for part in ready.parts}
            with blame(type(ready.metric), "combine"):
                return as_scores(ready.metric, ready.metric.combine(parts), len(self.split))
        candidates = [candidate[:] for candidate in entry.candidates()]
        if self._elsewhere:
            return self._elsewhere(self.metric_set, ready, self.split, candidates)
        return self.metric_set.compute(ready, candidates, self.split)


class _InMemory:
    label = "the predictions"

    def __init__(self, candidates: Sequence[Label]) -> None:
        self._candidates = candidates
        self.scores: dict[str, Scores] = {}

    def candidates(self) -> Sequence[Label]:
        return self._candidates

    def has(self, ready: ReadyMetric) -> bool:
        return ready.name in self.scores

    def load(self, ready: ReadyMetric) -> Scores:
        return deepcopy(self.scores[ready.name])

    def keep(self, ready: ReadyMetric, scores: Scores) -> None:
        self.scores[ready.name] = scores

    def fail(self, error: Exception) -> None:
        raise error


def built_in_scorer(
    workspace: Workspace, names: Sequence[str], split: Split, options: Mapping[str, dict[str, Any]]
) -> Scorer:
    """For a report that scores captions by itself. It runs on the CPU, and runs no plug-in file.

    Of the `options` by metric, as `Settings.set` holds them, only those of these metrics count.
    """
    return Scorer(_built_in_set(workspace, names, options), "captions", split)


def built_in_metrics(
    workspace: Workspace, names: Sequence[str], options: Mapping[str, dict[str, Any]]
) -> list[ReadyMetric]:
    """The metrics of `built_in_scorer`, where there is no gold to score against."""
    metric_set = _built_in_set(workspace, names, options)
    return [metric_set.ready(name, has_images=False) for name in names]


def _built_in_set(workspace: Workspace, names: Sequence[str], options: Mapping[str, dict[str, Any]]) -> MetricSet:
    registry = Registry()
    heeded = {*names, *(donor for name in names for donor in option_donors(registry, name))}
    # A report has no model to load, and must not free those that the user keeps.
    settings = Settings(
        metrics=list(names), set={name: each for name, each in options.items() if name in heeded}, keep_models=True
    )
    return MetricSet(registry, workspace, settings, "quick", lambda: "cpu")
