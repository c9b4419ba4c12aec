"""The marks after a row's name: why its score may mislead, or is out of date."""

from collections.abc import Mapping

from ..store.records import Evaluation, RunRecord
from ..store.runs import Run
from ..store.staleness import Staleness
from .model import Board


def marks_of(
    run: Run, evaluation: Evaluation | None, staleness: Staleness, newest_data: Mapping[str, str]
) -> dict[str, str]:
    """Each mark that the run has, with its reason. `newest_data` has the latest digest of each part of the data."""
    record, marks = run.record, {}
    if record.oracle:
        marks["oracle"] = "saw the gold labels of the images that it predicted"
    if record.missing:
        marks["partial"] = f"{record.missing:,} of {record.images:,} images have no prediction and count as empty"
    if any(field.startswith(f"{record.split}.") for field in record.learned_from):
        marks["tuned"] = f"was fitted or tuned on {record.split}, the split shown"
    if record.overlap:
        marks["overlap"] = f"learned from the patient or the picture of {record.overlap:,} of {record.images:,} images"
    if record.may_have_learned_split:
        marks["maybe seen"] = "was trained elsewhere, perhaps on the train file that dev is drawn from"
    reasons = staleness.reasons(run, evaluation)
    if changed := [field for field, digest in _data_seen(record).items() if newest_data.get(field, digest) != digest]:
        reasons.append(f"a later run saw other {', '.join(field.replace('.', ' ') for field in changed)}")
    if reasons:
        marks["stale"] = "; ".join(reasons)
    return marks


def mark_rows(board: Board, staleness: Staleness) -> None:
    """Give each row its marks. A board reads no data, so it learns of changed data from its later runs."""
    newest_data: dict[str, str] = {}
    for row in sorted(board.rows, key=lambda row: row.evaluation.time):
        newest_data |= _data_seen(row.run.record)
    for row in board.rows:
        row.marks = marks_of(row.run, row.evaluation, staleness, newest_data)


def _data_seen(record: RunRecord) -> dict[str, str]:
    seen = {("concept names" if field == "names" else field): digest for field, digest in record.learned_from.items()}
    return seen | ({f"{record.split}.images": record.pictures} if record.pictures else {})
