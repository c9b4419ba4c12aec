"""Signs that a captioner ignores the image: few distinct captions, copied ones, and no gain over one constant."""

from functools import cache
from pathlib import Path

from ..disk.writing import digest
from ..errors import InputError
from ..execution.ordering import ranks
from ..store.variety import Variety, training_wordings, variety_of
from ..store.workspace import Workspace
from .model import LEVEL, Board, Row
from .uncertainty import Uncertainty, board_cache

BASELINE = "constant"


def constant_row(board: Board) -> Row | None:
    rows = [row for row in board.rows if row.run.record.system == BASELINE and not row.apart]
    return rows[0] if rows and board.task == "captions" else None


def judge_against(baseline: Row, rows: list[Row], metric: str, uncertainty: Uncertainty) -> None:
    """Each test stands alone, as in `harness compare`, so that more rows cannot add a warning to this one."""
    if (bar := baseline.merit(metric)) is None:
        return
    for row in rows:
        if row.run.id != baseline.run.id and (value := row.merit(metric)) is not None:
            row.beats_constant = ranks([value, bar]) == [1, 2]
    ahead = [row for row in rows if row.beats_constant and row.resamplable(metric) and baseline.resamplable(metric)]
    for row, p in zip(
        ahead, uncertainty.tests([(row, baseline) for row in ahead], metric, corrected=False), strict=True
    ):
        row.beats_constant = p <= LEVEL


def add_variety(rows: list[Row], workspace: Workspace) -> None:
    """As it was stored with the scores. Where it was not, it is counted once and remembered."""
    remembered = board_cache(workspace)

    @cache
    def training(folder: str, learned_from: str | None) -> set[str] | None:
        from ..data.dataset import Dataset
        from ..data.split import field_digest

        try:
            dataset = Dataset(Path(folder), workspace)
            present = field_digest(dataset.labelled_for("train", {"captions"}), "captions")
        except (InputError, OSError):
            return None
        return training_wordings(dataset) if learned_from in (None, present) else None

    def counted(row: Row) -> Variety:
        record, folder = row.run.record, row.evaluation.dataset_path
        learned_from, is_there = record.learned_from.get("train.captions"), Path(folder).is_dir()
        key = digest("variety", record.predictions, folder, is_there, learned_from)
        if content := remembered.get(key):
            return Variety.model_validate_json(content)
        captions = [prediction["value"] for prediction in row.run.predictions()]
        variety = variety_of(captions, training(folder, learned_from) if is_there else None)
        remembered.put(key, variety.model_dump_json().encode())
        return variety

    for seed in (seed for row in rows for seed in row.seeds if row.run.record.task == "captions"):
        seed.variety = seed.evaluation.variety or counted(seed)
