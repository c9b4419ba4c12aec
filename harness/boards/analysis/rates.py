"""The clinical error rates of runs that were not scored with them, computed for one comparison."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ...console import activity
from ...data.split import Split, field_digest
from ...disk.writing import digest, digest_bytes
from ...errors import HarnessError
from ...plugins.metric import Scores
from ...store.records import ScoreRecord
from ...store.runs import Run
from ...store.workspace import Workspace
from ..model import Row
from ..uncertainty import board_cache, entry_of
from .context import Context

if TYPE_CHECKING:
    from ...execution.scoring.metric_set import ReadyMetric
    from ..statistics.entries import Entry

RATES = ("wrong_modality", "wrong_region", "wrong_side", "wrong_negation", "unsupported_findings")
# Two runs on the challenge's largest split fit. More would keep `compare` waiting for a minute.
_MOST_CAPTIONS = 40_000


def error_rates(
    workspace: Workspace, rows: Sequence[Row], names: list[str]
) -> tuple[dict[str, list["Entry"]], list[str]]:
    """By rate, an entry for each of the rows, and a note if the rates could not be computed.

    Nothing is stored with the runs, since looking at a run must not change its board.
    """
    first = rows[0]
    if first.run.record.task != "captions" or not names:
        return {}, []
    if sum(len(row.seeds) for row in rows) * first.run.record.images > _MOST_CAPTIONS:
        advice = f"Score both runs with --metrics {','.join(names)}."
        return {}, [f"There are too many captions to check for clinical errors here. {advice}"]
    try:
        context = Context(workspace, first.run, first.evaluation)
        if not context.gold:
            return {}, []
        metrics, split = built_in(workspace, names), context.gold_captions()
        with activity("Checking for clinical errors"):
            scores = {seed: _scores(workspace, seed, metrics, split, context) for row in rows for seed in row.seeds}
    except HarnessError as error:
        return {}, [f"The captions were not checked for clinical errors. {error}"]
    return {name: [entry_of(row, [scores[seed][name] for seed in row.seeds]) for row in rows] for name in names}, []


def built_in(workspace: Workspace, names: list[str]) -> list["ReadyMetric"]:
    from ...execution.scoring.metric_set import MetricSet
    from ...execution.settings import Settings, load_settings
    from ...plugins.registry import Registry

    # Of harness.toml only these metrics' options, such as a further vocabulary: no plug-in file is run.
    options = {name: each for name, each in load_settings().set.items() if name in ("facts", *names)}
    metric_set = MetricSet(Registry(), workspace, Settings(set=options), "quick", lambda: "cpu")
    return [metric_set.ready(name, has_images=False) for name in names]


def _scores(
    workspace: Workspace, seed: Row, metrics: list["ReadyMetric"], split: Split, context: Context
) -> dict[str, Scores]:
    remembered = board_cache(workspace)
    gold = [seed.evaluation.gold, *(field_digest(split, name) for name in ("concepts", "manual_concepts"))]
    key = digest("rates", [ready.code for ready in metrics], seed.run.record.predictions, gold)
    if (content := remembered.get(key)) is None:
        captions = context.as_compared([prediction["value"] for prediction in seed.run.predictions()])
        content = json.dumps({ready.name: list(ready.score(captions, split).per_image) for ready in metrics}).encode()
        remembered.put(key, content)
    return {name: Scores(per_image) for name, per_image in json.loads(content).items()}


@dataclass
class _RunInMemory(Run):
    """Its new scores are not stored with it, since looking at a run must not change its board."""

    contents: dict[str, bytes]

    def read(self, name: str, sha256: str) -> bytes:
        return self.contents[name] if name in self.contents else super().read(name, sha256)


def with_scores(seed: Row, scores: Sequence[tuple["ReadyMetric", Sequence[float]]]) -> Row:
    """The run with these per-image scores in place of its stored ones."""
    from ...execution.scoring.metric_set import total_of

    run, records = _RunInMemory(seed.run.folder, seed.run.record, [], {}), {}
    for ready, values in scores:
        content = run.contents[ready.name] = _as_lines(values)
        records[ready.name] = ScoreRecord(
            value=total_of(Scores(values)),
            signature=ready.signature,
            signature_id=ready.signature_id,
            file=ready.name,
            sha256=digest_bytes(content),
            higher_is_better=ready.metric.higher_is_better,
            covered=sum(not math.isnan(value) for value in values),
        )
    return Row(run, seed.evaluation.model_copy(update={"scores": records}), seed.label)


def _as_lines(values: Sequence[float]) -> bytes:
    return "\n".join(repr(float(value)) for value in values).encode()
