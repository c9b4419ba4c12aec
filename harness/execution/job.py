"""Everything that one command works with, opened from its settings."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from types import TracebackType
from typing import Any

from ..console import activity
from ..data.dataset import BARE, open_dataset
from ..data.files.tables.columns import GoldColumns
from ..data.gold_file import GOLD, open_gold_file
from ..data.images import Images
from ..data.split import Split
from ..errors import HarnessError
from ..plugins.registry import Registry
from ..store.claims import Claims
from ..store.given_names import Names
from ..store.runs import Evaluation, Run
from ..store.workspace import Workspace
from ..toolkit.checkpoints.finding import quiet_model_libraries
from .machine import use_huge_pages
from .planning.node import Node
from .planning.planner import Planner
from .running.runner import PartRunner
from .scoring.metric_set import MetricSet
from .scoring.run_scorer import RunScorer
from .settings import Settings


@dataclass
class Outcome:
    label: str
    run: Run | None = None
    evaluation: Evaluation | None = None
    error: HarnessError | None = None


def summaries(outcomes: Iterable[Outcome]) -> list[dict[str, Any]]:
    return [outcome.run.summary(outcome.evaluation) for outcome in outcomes if outcome.run and not outcome.error]


class Job:
    def __init__(self, settings: Settings, classes: Sequence[type] = (), workspace: Workspace | None = None) -> None:
        quiet_model_libraries()
        use_huge_pages()
        self.settings, self.classes = settings, classes
        self.workspace = workspace or Workspace(settings.home)
        self.registry = Registry(settings.plugin, classes)
        if settings.split == GOLD:
            asked = GoldColumns(
                value=settings.gold_column,
                key=settings.gold_id_column,
                by_line=settings.by_line,
                group=settings.group_column,
                split=settings.gold_split,
                repeats=settings.several_references,
            )
            self.dataset = open_gold_file(settings.data, self.workspace, asked, settings.free_labels)
        else:
            self.dataset = open_dataset(settings.data, self.workspace, settings.images)
        self.planner = Planner(self.registry, self.workspace, settings, self.dataset)
        self.runner = PartRunner(self.planner, self.dataset)
        self.claims = Claims(self.workspace)
        self.names = Names(self.workspace)
        self.has_explained_defaults = False
        self.assumed_protocol: str | None = None
        """The protocol that chose the metrics, where neither the user nor the dataset named one."""
        self._working = ExitStack()
        self._metric_sets: dict[str, MetricSet] = {}
        self._run_scorers: dict[str, RunScorer] = {}

    def __enter__(self) -> "Job":
        self._working.enter_context(activity("Working"))
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        try:
            self.runner.backend.close()
        finally:
            self._working.close()
            self.claims.close()

    def keep_models(self, node: Node) -> None:
        """Against `cache prune`, for as long as this command runs."""
        self.claims.keep(*(self.workspace.models / part.model_name for part in node.lineage if part.model_name))

    def split(self, task: str | None) -> Split:
        return self.dataset.split(self.settings.split, task, self.settings.limit)

    def images(self, node: Node) -> Images:
        return self.split(node.task).images

    def metric_task(self, name: str) -> str:
        return self.registry.get("metric", name.partition(":")[0]).task

    def metric_set_of(self, task: str) -> MetricSet:
        return self.metric_set(self.settings.protocol or self.dataset.protocol(self.split(task)))

    def metric_set(self, protocol: str) -> MetricSet:
        if protocol not in self._metric_sets:
            self._metric_sets[protocol] = MetricSet(
                self.registry, self.workspace, self.settings, protocol, self.planner.device
            )
        return self._metric_sets[protocol]

    def release_metrics(self) -> None:
        for metric_set in self._metric_sets.values():
            metric_set.release()

    def run_scorer(self, task: str) -> RunScorer:
        if task not in self._run_scorers:
            split = self.split(task)
            metric_set = self.metric_set_of(task)
            if not (self.settings.protocol or self.settings.metrics or self.dataset.stated_protocol(split.name)):
                self.assumed_protocol = metric_set.protocol.name
            self._run_scorers[task] = RunScorer(
                metric_set, self.dataset, split, task, self.settings, self.runner.backend.score
            )
        return self._run_scorers[task]

    def eval_arguments(self, node: Node) -> list[str]:
        size = ["--models", self.settings.models] if self.settings.models != "compact" else []
        repeats = ["--seeds", str(node.repeat + 1)] if node.repeat else []
        return ["eval", "--system", node.label, *size, *repeats, *self.data_arguments()]

    def data_arguments(self) -> list[str]:
        """The flags that choose the same data and plug-ins again."""
        settings = self.settings
        arguments = ["--data", settings.data] if settings.data else []
        arguments += ["--images", str(settings.images)] if settings.split == BARE else ["--split", settings.split]
        arguments += ["--limit", str(settings.limit)] if settings.limit else []
        return arguments + [part for file in settings.plugin for part in ("--plugin", file)]
