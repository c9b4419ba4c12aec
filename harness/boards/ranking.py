"""From a workspace to ranked boards. Start reading this package here."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..console import warn
from ..errors import InputError, suggest
from ..store.damage import Damaged, Unreadable
from ..store.runs import list_runs
from ..store.staleness import Staleness
from ..store.workspace import Workspace
from .choosing import Choosing, notes_on_settings
from .collapse import add_variety, constant_row, judge_against
from .dev import board_on, twins_on
from .filters import only_boards, only_systems
from .grouping import group_runs
from .marks import mark_rows
from .model import Board, Note, Row, patients_of
from .seeds import as_one_row, merge_repeats
from .steps import merge_steps
from .uncertainty import Uncertainty


def marked_boards(workspace: Workspace) -> list[Board]:
    """Every board, not yet ranked. Its rows have their marks, and a system's seeds or steps are one row."""
    runs, staleness = list_runs(workspace), Staleness(workspace)
    boards = group_runs(runs)
    for board in boards:
        mark_rows(board, staleness)
        board.rows = merge_repeats(board.rows)
    merge_steps(boards, runs)
    return boards


def ranked_by(board: Board, metric: str | None, uncertainty: Uncertainty) -> Board:
    """A copy of the board with its rows ordered, ranked and tested by any of its metrics."""
    rows = [replace(row, place=place) for row, place in uncertainty.rank(board.rows, metric or "").items()]
    compared = 1 + sum(row.p is not None for row in rows)
    return replace(board, rows=rows, metric=metric, notes=list(board.notes), compared=compared)


def build_boards(
    workspace: Workspace,
    *,
    data: str | Path | None = None,
    split: str | None = None,
    task: str | None = None,
    protocol: str | None = None,
    system: str | Sequence[str] | None = None,
    sort: str | None = None,
    best_alpha: bool = False,
    choose_on: str | None = None,
    choose_by: str | None = None,
) -> list[Board]:
    """The ranked boards that pass the filters. `harness.leaderboard` describes the arguments."""
    choosing, every = Choosing(best_alpha, choose_on, choose_by), marked_boards(workspace)
    # Copies, since a choice on dev needs the rows that the filters hide.
    copies = [replace(board, rows=list(board.rows), notes=[]) for board in every]
    unfiltered = dict(zip(copies, every, strict=True))
    boards = only_boards(copies, data, split, task, protocol)
    if system and boards:
        boards = only_systems(boards, system)
    measured = {name for board in boards for name in board.measured}
    if sort and boards and sort not in measured:
        raise InputError(f"--sort {sort}: no run has that score. {suggest(sort, measured)}")
    choosing.check(every)
    uncertainty, finished = Uncertainty(workspace), []
    for board in boards:
        hidden = [row for row in unfiltered[board].rows if row not in board.rows]
        baseline = _keep_intact(board, hidden, workspace)
        choosing.apply(board, every)
        if not board.rows:
            warn(" ".join([f"{board.title} has no run left.", *map(str, board.notes)]))
            continue
        ranked = _ranked_as_asked(board, sort, uncertainty)
        add_variety(ranked.rows, workspace)
        if ranked.metric and baseline:
            judge_against(baseline, ranked.rows, ranked.metric, uncertainty)
        if ranked.metric and ranked.split == "test":
            _add_dev(ranked, ranked.metric, [] if choosing else hidden, every)
        finished.append(ranked)
    return finished


def _keep_intact(board: Board, hidden: list[Row], workspace: Workspace) -> Row | None:
    """Drop the board's damaged runs, tell the rest their patients, and return the constant baseline, hidden or not."""
    board.rows = [intact for row in board.rows if (intact := _intact(row, workspace))]
    baseline = constant_row(board)
    if not baseline and (hidden_baseline := constant_row(replace(board, rows=hidden))):
        baseline = _intact(hidden_baseline, workspace)
    # A filter must not change what is resampled, so the hidden rows count too.
    knowing = [seed for row in hidden for seed in row.seeds if seed.evaluation.groups and _is_intact(seed, workspace)]
    patients = patients_of([*board.rows, *knowing])
    for row in filter(None, [*board.rows, baseline]):
        for each in (row, *row.steps):
            each.patients = patients
    return baseline


def _intact(row: Row, workspace: Workspace) -> Row | None:
    """The row without its damaged runs."""
    seeds = [seed for seed in row.seeds if _is_intact(seed, workspace)]
    if seeds == row.seeds:
        return row
    return as_one_row(seeds) if seeds else None


def _is_intact(row: Row, workspace: Workspace) -> bool:
    try:
        row.run.verify(workspace.fingerprints, row.evaluation)
    except (Damaged, Unreadable) as error:
        warn(f"{error} Skipped.")
        return False
    return True


def _ranked_as_asked(board: Board, sort: str | None, uncertainty: Uncertainty) -> Board:
    """By `sort` if a run has it, or else by the protocol's first metric that one has. A note says which."""
    metric = sort if sort in board.measured else next(iter(board.measured), None)
    board = ranked_by(board, metric, uncertainty)
    if metric is None:
        board.notes.insert(0, Note("No run has a score, so none is ranked."))
        return board
    official = board.rows[0].evaluation.ranking[0]
    if metric == sort != official:
        board.notes.insert(0, Note(f"Ranked by {sort} as asked; {board.protocol} ranks by {official}."))
    elif metric != (sort or official):
        board.notes.insert(0, Note(f"Ranked by {metric}, because no run has {sort or official}."))
    return board


def _add_dev(board: Board, metric: str, hidden: list[Row], every: list[Board]) -> None:
    """Beside the scores on test, those on dev, and a note where the best of several settings may be luck."""
    dev = board_on("dev", board, every, metric)
    for row, twin in twins_on(dev, board.rows, metric).items():
        row.dev = twin.value(metric)
    board.dev_images = dev.images if dev else None
    board.notes += notes_on_settings(board.rows, hidden, dev, metric)
