"""The reader of facts, reached through the registry like any plug-in."""

from collections.abc import Sequence
from typing import Any, Protocol, cast

from ...boards.analysis.rates import RATES
from ...execution.scoring.scorer import built_in_metrics
from ...execution.settings import Settings
from ...store.workspace import Workspace

SCORES = ("facts", *RATES)
CAUTION = "This is a research measure, not a judgement of clinical safety."


class Reader(Protocol):
    """What the metric `facts` offers besides its score. docs/clinical.md describes the results."""

    def explain(self, candidate: str, references: Sequence[str], concepts: Sequence[str]) -> dict[str, Any]: ...

    def read(self, caption: str) -> dict[str, Any]: ...

    def is_normal(self, text: str) -> bool | None: ...

    def edits(self, caption: str, seed: int) -> dict[str, Any]: ...


def open_reader(workspace: Workspace, settings: Settings) -> tuple[Reader, str]:
    """The reader and its signature. Of the settings only the options of `facts` count, and no plug-in file is run."""
    [facts] = built_in_metrics(workspace, ["facts"], settings.set)
    return cast(Reader, facts.metric), facts.signature
