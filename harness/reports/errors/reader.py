"""The reader of facts, reached through the registry like any plug-in."""

from collections.abc import Sequence
from typing import Any, Protocol, cast

from ...boards.analysis.rates import RATES
from ...execution.scoring.metric_set import MetricSet, ReadyMetric
from ...execution.settings import Settings
from ...plugins.registry import Registry
from ...store.workspace import Workspace

SCORES = ("facts", *RATES)
CAUTION = "This is a research measure, not a judgement of clinical safety."


class Reader(Protocol):
    def explain(self, candidate: str, references: Sequence[str], concepts: Sequence[str]) -> dict[str, Any]: ...

    def read(self, caption: str) -> dict[str, Any]: ...

    def is_normal(self, text: str) -> bool | None: ...

    def edits(self, caption: str, seed: int) -> dict[str, Any]: ...


def open_reader(workspace: Workspace, settings: Settings) -> tuple[Reader, list[ReadyMetric]]:
    """With the metrics of `SCORES`. Of the settings only their options count, so that no plug-in file is run."""
    own = Settings(set={"facts": settings.set.get("facts", {})})
    metric_set = MetricSet(Registry(), workspace, own, "clinical", lambda: "cpu")
    metrics = [metric_set.ready(name, has_images=False) for name in SCORES]
    return cast(Reader, metrics[0].metric), metrics
