"""A model that was scored at several training steps is one row: the step that a validation split prefers."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import replace

from ..execution.ordering import choose
from ..store.records import Choice
from ..store.runs import Run
from .dev import board_on, twins_on
from .model import Board, Curve, Row

VALIDATION_SPLITS = ("valid", "dev")


def merge_steps(boards: list[Board], runs: list[Run]) -> None:
    """Put one row in the place of each curve. `runs` are all the workspace's, superseded ones included."""
    versions = Counter((run.record.identity, run.record.ids) for run in runs)
    rerun = {step for step, count in versions.items() if count > 1}
    curves = {board: _curves(board, rerun) for board in boards}
    for board in boards:
        board.rows = [row for row in board.rows if row.step is None] + [row for each in curves[board] for row in each]
    shown = {board: [_as_one_row(curve, board, boards) for curve in curves[board]] for board in boards}
    for board in boards:
        board.rows = [row for row in board.rows if row.step is None] + shown[board]


def _curves(board: Board, rerun: Collection[tuple[str, str]]) -> list[list[Row]]:
    """The steps of each name, in order."""
    by_name = defaultdict(list)
    for row in sorted((row for row in board.rows if row.step is not None), key=lambda row: row.step or 0):
        by_name[row.label].append(row)
    return [_of_latest_training(steps, rerun) for steps in by_name.values()]


def _of_latest_training(steps: list[Row], rerun: Collection[tuple[str, str]]) -> list[Row]:
    """Once a step gets other predictions, training has started again, so older steps above it are left out."""
    kept, restarted = [], ""
    for row in steps:
        record = row.run.record
        if row.evaluation.time >= restarted:
            kept.append(row)
            if (record.identity, record.ids) in rerun:
                restarted = record.created
    return kept


def _as_one_row(curve: list[Row], board: Board, boards: list[Board]) -> Row:
    """By the validation split that has most of the steps. Without one it is the last step, never the best on test."""
    choices = [row for split in VALIDATION_SPLITS if (row := _chosen_on(split, curve, board, boards))]
    last = replace(curve[-1], curve=Curve(curve))
    return max(choices, key=lambda row: row.step_count, default=last)


def _chosen_on(split: str, curve: list[Row], board: Board, boards: list[Board]) -> Row | None:
    """The row of the step that is best on that split, by the first metric that both boards have."""
    own = replace(board, rows=curve)
    for metric in own.measured:
        judge = board if board.split == split else board_on(split, own, boards, metric)
        twins = twins_on(judge, curve, metric)
        if judge is None or not (best := choose({row: twin.merit(metric) for row, twin in twins.items()})):
            continue
        tried = [row for row in judge.rows if row.step is not None and row.label == best.label and row.scored(metric)]
        if len(tried) > 1:
            preferred = choose({row: row.merit(metric) for row in [twins[best], *tried]}) or best
            choice = Choice(count=len(tried), split=split, metric=metric)
            return replace(best, curve=Curve(curve, choice, preferred.step))
    return None
