"""From a workspace to ranked boards."""

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path

from ..console import warn
from ..errors import InputError, suggest
from ..store.damage import Damaged, Unreadable
from ..store.lookup import display_label
from ..store.runs import list_runs
from ..store.staleness import Staleness
from ..store.workspace import Workspace
from .choosing import Choosing, notes_on_settings
from .collapse import add_variety, constant_row, judge_against
from .dev import board_on, twins_on
from .grouping import group_runs
from .marks import mark_rows
from .model import Board, Note, Row, patients_of
from .seeds import as_one_row, merge_repeats
from .uncertainty import Uncertainty


def marked_boards(workspace: Workspace) -> list[Board]:
    boards, staleness = group_runs(list_runs(workspace)), Staleness(workspace)
    for board in boards:
        mark_rows(board, staleness)
        board.rows = merge_repeats(board.rows)
    return boards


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
    choosing = Choosing(best_alpha, choose_on, choose_by)
    every = marked_boards(workspace)
    boards = [dataclasses.replace(board, rows=list(board.rows), notes=[]) for board in every]
    if data is not None:
        folder = str(Path(data).expanduser().resolve())
        by_path = [board for board in boards if any(row.evaluation.dataset_path == folder for row in board.rows)]
        boards = by_path or _only(boards, "--data", str(data), lambda board: board.dataset)
    boards = _only(boards, "--task", task, lambda board: board.task)
    boards = _only(boards, "--split", split, lambda board: board.split)
    boards = _only(boards, "--protocol", protocol, lambda board: board.protocol)
    baselines = {board: constant_row(board) for board in boards}
    unfiltered = {board: board.rows for board in boards}
    if system and boards:
        boards = _only_systems(boards, system)
    measured = {name for board in boards for name in board.measured}
    if sort and boards and sort not in measured:
        raise InputError(f"--sort {sort}: no run has that score. {suggest(sort, measured)}")
    choosing.check(every)
    uncertainty = Uncertainty(workspace)
    for board in boards:
        baseline, hidden = baselines[board], set(unfiltered[board]) - set(board.rows)
        kept = {row: _intact(row, workspace) for row in dict.fromkeys(filter(None, [*board.rows, baseline]))}
        board.rows = list(filter(None, map(kept.get, board.rows)))
        _share_patients(list(filter(None, kept.values())), hidden, workspace)
        choosing.apply(board, every)
        _rank_and_explain(board, sort, uncertainty)
        add_variety(board.rows, workspace)
        if board.metric and baseline and (baseline := kept[baseline]):
            judge_against(baseline, board.rows, board.metric, uncertainty)
        if board.metric and board.split == "test":
            dev = board_on("dev", board, every, board.metric)
            _add_dev(board, dev, board.metric)
            board.notes += notes_on_settings(board.rows, [] if choosing else list(hidden), dev, board.metric)
    for board in boards:
        if not board.rows:
            warn(" ".join([f"{board.title} has no run left.", *map(str, board.notes)]))
    return [board for board in boards if board.rows]


def _share_patients(rows: list[Row], hidden: set[Row], workspace: Workspace) -> None:
    """A filter must not change what is resampled, so the hidden rows count too."""
    knowing = [seed for row in hidden for seed in row.seeds if seed.evaluation.groups and _is_intact(seed, workspace)]
    patients = patients_of([*rows, *knowing])
    for row in rows:
        row.patients = patients


def _intact(row: Row, workspace: Workspace) -> Row | None:
    """The row without its damaged runs."""
    seeds = [seed for seed in row.seeds if _is_intact(seed, workspace)]
    return row if seeds == row.seeds else as_one_row(seeds) if seeds else None


def _is_intact(row: Row, workspace: Workspace) -> bool:
    try:
        row.run.verify(workspace.fingerprints, row.evaluation)
    except (Damaged, Unreadable) as error:
        warn(f"{error} Skipped.")
        return False
    return True


def _only(boards: list[Board], flag: str, wanted: str | None, name_of: Callable[[Board], str]) -> list[Board]:
    kept = [board for board in boards if wanted in (None, name_of(board))]
    if boards and not kept:
        raise InputError(
            f"No board matches {flag} {wanted}. Choose from: {', '.join(sorted({*map(name_of, boards)}))}."
        )
    return kept


def _only_systems(boards: list[Board], system: str | Sequence[str]) -> list[Board]:
    def names_of(row: Row) -> set[str]:
        return {row.run.record.system, row.run.record.label, display_label(row.run.record), row.label}

    known = {name for board in boards for row in board.rows for name in names_of(row)}
    wanted = set()
    for entry in [system] if isinstance(system, str) else system:
        wanted |= {entry} if entry in known else {name.strip() for name in entry.split(",")}
    for name in sorted(wanted - known):
        raise InputError(f"No run matches --system {name}. {suggest(name, known)}")
    for board in boards:
        kept = [row for row in board.rows if names_of(row) & wanted]
        if len(kept) < len(board.rows):
            fact = f"Ranks and tests cover only the {len(kept)} of {len(board.rows)} runs that match."
            board.notes.append(Note(fact))
        board.rows = kept
    return [board for board in boards if board.rows]


def _rank_and_explain(board: Board, sort: str | None, uncertainty: Uncertainty) -> None:
    board.metric = sort if sort in board.measured else next(iter(board.measured), None)
    _rank(board, uncertainty)
    if board.metric is None:
        board.notes.insert(0, Note("No run has a score, so none is ranked."))
        return
    first = board.rows[0].evaluation.ranking[0]
    if board.metric == sort != first:
        board.notes.insert(0, Note(f"Ranked by {sort} as asked; {board.protocol} ranks by {first}."))
    elif board.metric != (sort or first):
        board.notes.insert(0, Note(f"Ranked by {board.metric}, because no run has {sort or first}."))


def ranked_by(board: Board, metric: str, uncertainty: Uncertainty) -> Board:
    """A copy of the board with its rows ordered, ranked and tested by any of its metrics."""
    rows = [dataclasses.replace(row, place=place) for row, place in uncertainty.rank(board.rows, metric).items()]
    return dataclasses.replace(board, rows=rows, metric=metric, notes=list(board.notes))


def _rank(board: Board, uncertainty: Uncertainty) -> None:
    places = uncertainty.rank(board.rows, board.metric or "")
    board.rows = list(places)
    for row, place in places.items():
        row.place = place


def _add_dev(board: Board, dev: Board | None, metric: str) -> None:
    twins = twins_on(dev, board.rows, metric)
    for row, twin in twins.items():
        row.dev = twin.value(metric)
    if dev and twins:
        board.notes.append(Note(f"dev: {metric} of the same system on {dev.images:,} dev images."))
