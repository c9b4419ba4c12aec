"""Which runs share a board."""

from collections import defaultdict
from pathlib import PurePath

from ..store.lookup import display_name
from ..store.runs import Evaluation, Run, RunRecord, current_evaluations
from .model import Board, Row

_SPLIT_ORDER = {"train": 0, "valid": 1, "dev": 2, "test": 3}


def group_runs(runs: list[Run]) -> list[Board]:
    """The boards of the runs that are not superseded, each with its most recently evaluated run first."""
    families: dict[tuple[str, str, str, str], list[Board]] = defaultdict(list)
    newest_first = current_evaluations(runs)[::-1]
    # Agreement is not transitive: one with few metrics may fit several boards, so the fuller ones found them.
    for run, evaluation in sorted(newest_first, key=lambda pair: -len(pair[1].scores)):
        record = run.record
        name = (evaluation.dataset, record.split, record.task, evaluation.protocol)
        board = next((board for board in families[name] if _fits(board, record, evaluation)), None)
        if board is None:
            board = Board(*name, record.images, record.ids, evaluation.gold, evaluation.synthetic)
            families[name].append(board)
        board.scores = evaluation.scores | board.scores
        board.rows.append(Row(run, evaluation, display_name(record)))
    for family in families.values():
        for board in family:
            board.rows = _once_each(board.rows)
            board.variant = _variant(board, family)
    return sorted(
        (board for family in families.values() for board in family),
        key=lambda b: (b.dataset, b.task, _SPLIT_ORDER.get(b.split, 4), b.split, b.protocol, -b.images, b.variant),
    )


def _fits(board: Board, record: RunRecord, evaluation: Evaluation) -> bool:
    return (board.ids, board.gold) == (record.ids, evaluation.gold) and all(
        board.scores.get(name, score).signature_id == score.signature_id for name, score in evaluation.scores.items()
    )


def _once_each(rows: list[Row]) -> list[Row]:
    kept: dict[str, Row] = {}
    for row in sorted(rows, key=lambda row: row.evaluation.time, reverse=True):
        newest = kept.setdefault(row.run.record.identity, row)
        if newest is not row and newest.run is row.run:
            scores = row.evaluation.scores | newest.evaluation.scores
            unavailable = {name: why for name, why in newest.evaluation.unavailable.items() if name not in scores}
            newest.evaluation = newest.evaluation.model_copy(update={"scores": scores, "unavailable": unavailable})
    return list(kept.values())


def _variant(board: Board, family: list[Board]) -> str:
    """The image count is in every title, so this names only the other differences."""
    differences = []
    for other in family:
        if other.images == board.images and other.ids != board.ids:
            differences += [f"image ids {board.ids[:6]}", *_own_folder(board, other)]
        elif other.ids == board.ids and other.gold != board.gold:
            differences += [f"gold labels {board.gold[:6]}", *_own_folder(board, other)]
    for name, score in board.scores.items():
        rivals = [other.scores[name] for other in family if name in other.scores]
        rivals = [rival for rival in rivals if rival.signature_id != score.signature_id]
        if rivals:
            own = [
                part for part in score.signature.split("|") if any(part not in r.signature.split("|") for r in rivals)
            ]
            differences.append(f"{name} {' '.join(own) or score.signature_id[:6]}")
    return ", ".join(dict.fromkeys(differences))


def _own_folder(board: Board, other: Board) -> list[str]:
    """The last part of its data's path that the other's lacks."""
    ours, theirs = (PurePath(each.rows[0].evaluation.dataset_path).parts for each in (board, other))
    return [f"in {part}" for part in ours if part not in theirs][-1:]
