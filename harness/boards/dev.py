"""The same systems on another split, usually dev."""

from collections.abc import Iterable

from ..store.records import ScoreRecord
from ..store.staleness import same_version
from .model import Board, Row


def board_on(split: str, board: Board, boards: list[Board], metric: str) -> Board | None:
    """The one board of that split that speaks for this board, so that its scores compare with each other."""
    identities = {row.run.record.identity for row in board.rows}
    candidates = [
        other
        for other in boards
        if (other.dataset, other.split, other.task, other.protocol)
        == (board.dataset, split, board.task, board.protocol)
        and (score := other.scores.get(metric))
        and _same_metric(score, board.scores.get(metric, score))
    ]
    shared = {other: len(identities & _by_identity(other).keys()) for other in candidates}
    return max(filter(shared.get, candidates), key=lambda other: (other.images, shared[other]), default=None)


def _by_identity(board: Board) -> dict[str, Row]:
    return {step.run.record.identity: step for row in board.rows for step in row.steps}


def _same_metric(one: ScoreRecord, other: ScoreRecord) -> bool:
    """The id of a metric that reads concepts or images covers those too, and so differs between splits."""
    return one.signature_id == other.signature_id or one.signature == other.signature


def twins_on(other: Board | None, rows: Iterable[Row], metric: str) -> dict[Row, Row]:
    """For each row, the same system on the other board, where it ran whole, in the same version, with the metric."""
    twins = _by_identity(other) if other else {}
    return {
        row: twin
        for row in rows
        if (twin := twins.get(row.run.record.identity))
        and not twin.run.record.missing
        and same_version(row.run.record, twin.run.record)
        and twin.value(metric) is not None
    }
