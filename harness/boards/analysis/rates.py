"""The clinical error rates of runs that were not scored with them, computed for one comparison."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ...data.split import field_digest
from ...disk.writing import digest
from ...errors import HarnessError
from ...execution.scoring.scorer import Scorer, built_in_scorer
from ...execution.settings import load_settings
from ...plugins.metric import Scores
from ...store.workspace import Workspace
from ..model import Row
from ..uncertainty import board_cache, entry_of
from .context import Context

if TYPE_CHECKING:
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
        scorer = built_in_scorer(workspace, names, context.gold_captions(), load_settings().set)
        scores = {seed: remembered_scores(workspace, seed, scorer, context) for row in rows for seed in row.seeds}
    except HarnessError as error:
        return {}, [f"The captions were not checked for clinical errors. {error}"]
    return {name: [entry_of(row, [scores[seed][name] for seed in row.seeds]) for row in rows] for name in names}, []


def remembered_scores(workspace: Workspace, seed: Row, scorer: Scorer, context: Context) -> dict[str, Scores]:
    """One run's per-image scores by the scorer's metrics, which must be means. A second look computes nothing."""
    cache = board_cache(workspace)
    gold = [seed.evaluation.gold, *(field_digest(scorer.split, name) for name in ("concepts", "manual_concepts"))]
    key = digest("rates", [ready.code for ready in scorer.metrics], seed.run.record.predictions, gold)
    if (content := cache.get(key)) is None:
        captions = context.as_compared([str(prediction["value"]) for prediction in seed.run.predictions()])
        content = json.dumps({name: list(each.per_image) for name, each in scorer.score(captions).items()}).encode()
        cache.put(key, content)
    return {name: Scores(per_image) for name, per_image in json.loads(content).items()}
