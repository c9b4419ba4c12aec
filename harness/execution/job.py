"""Everything that one command works with, opened from its settings."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from types import TracebackType
from typing import Any

from ..checkpoints.finding import quiet_model_libraries
from ..console import activity
from ..data.dataset import BARE, open_dataset
from ..data.gold_file import GOLD, open_gold_file
from ..data.split import Split
from ..errors import HarnessError
from ..plugins.registry import Registry
from ..settings import Settings
from ..store.runs import Evaluation, Run
from ..workspace.claims import Claims
from ..workspace.home import Workspace
from .engine import Engine
from .machine import use_huge_pages
from .plan import Node, Planner
from .recorder import Recorder
from .scorer import Scorer


@dataclass
class Outcome:
    label: str
    run: Run | None = None
    evaluation: Evaluation | None = None
    error: HarnessError | None = None


def summaries(outcomes: Sequence[Outcome]) -> list[dict[str, Any]]:
    return [outcome.run.summary(outcome.evaluation) for outcome in outcomes if outcome.run and not outcome.error]


class Bench:
    def __init__(self, settings: Settings, classes: Sequence[type] = ()) -> None:
        quiet_model_libraries()
        use_huge_pages()
        self.settings = settings
        self.workspace = Workspace(settings.home)
        self.registry = Registry(settings.plugin, classes)
        if settings.split == GOLD:
            self.dataset = open_gold_file(settings.data, self.workspace)
        else:
            self.dataset = open_dataset(settings.data, self.workspace, settings.images)
        self.planner = Planner(self.registry, self.workspace, settings, self.dataset)
        self.engine = Engine(self.planner, self.dataset)
        self.claims = Claims(self.workspace)
        self.assumed_protocol: str | None = None
        """The protocol that chose the metrics, where neither the user nor the dataset named one."""
        self._working = ExitStack()
        self._scorers: dict[str, Scorer] = {}
        self._recorders: dict[str, Recorder] = {}

    def __enter__(self) -> "Bench":
        self._working.enter_context(activity("Working"))
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        try:
            self.engine.executor.close()
        finally:
            self._working.close()
            self.claims.close()

    def keep_models(self, node: Node) -> None:
        """Against `cache prune`, for as long as this command runs."""
        self.claims.keep(*(self.workspace.models / part.model_name for part in node.lineage if part.model_name))

    def split(self, task: str | None) -> Split:
        return self.dataset.split(self.settings.split, task, self.settings.limit)

    def scorer(self, protocol: str) -> Scorer:
        if protocol not in self._scorers:
            self._scorers[protocol] = Scorer(
                self.registry, self.workspace, self.settings, protocol, self.planner.device
            )
        return self._scorers[protocol]

    def release_metrics(self) -> None:
        for scorer in self._scorers.values():
            scorer.release()

    def recorder(self, task: str) -> Recorder:
        if task not in self._recorders:
            split = self.split(task)
            scorer = self.scorer(self.settings.protocol or self.dataset.protocol(split))
            if not (self.settings.protocol or self.settings.metrics or self.dataset.stated_protocol(split.name)):
                self.assumed_protocol = scorer.protocol.name
            self._recorders[task] = Recorder(scorer, self.dataset, split, task, self.settings, self.engine.executor)
        return self._recorders[task]

    def eval_arguments(self, expression: str, seeds: int = 1) -> list[str]:
        size = ["--models", self.settings.models] if self.settings.models != "compact" else []
        repeats = ["--seeds", str(seeds)] if seeds > 1 else []
        return ["eval", "--system", expression, *size, *repeats, *self.data_arguments()]

    def data_arguments(self) -> list[str]:
        """The flags that choose the same data and plug-ins again."""
        settings = self.settings
        arguments = ["--data", settings.data] if settings.data else []
        arguments += ["--images", str(settings.images)] if settings.split == BARE else ["--split", settings.split]
        arguments += ["--limit", str(settings.limit)] if settings.limit else []
        return arguments + [part for file in settings.plugin for part in ("--plugin", file)]
