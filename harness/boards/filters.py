"""Keeping the boards and the rows that the user asked for."""

from collections.abc import Callable, Sequence
from pathlib import Path

from ..errors import InputError, suggest
from ..store.lookup import display_label, is_run_id
from .model import Board, Note, Row


def only_boards(
    boards: list[Board], data: str | Path | None, split: str | None, task: str | None, protocol: str | None
) -> list[Board]:
    """`data` is a dataset's path or its name. A filter that leaves no board is refused, with the choices."""
    if data is not None:
        folder = str(Path(data).expanduser().resolve())
        by_path = [board for board in boards if any(row.evaluation.dataset_path == folder for row in board.rows)]
        boards = by_path or _only(boards, "--data", str(data), lambda board: board.dataset)
    boards = _only(boards, "--task", task, lambda board: board.task)
    boards = _only(boards, "--split", split, lambda board: board.split)
    return _only(boards, "--protocol", protocol, lambda board: board.protocol)


def _only(boards: list[Board], flag: str, wanted: str | None, name_of: Callable[[Board], str]) -> list[Board]:
    kept = [board for board in boards if wanted in (None, name_of(board))]
    if boards and not kept:
        choices = ", ".join(sorted({name_of(board) for board in boards}))
        raise InputError(f"No board matches {flag} {wanted}. Choose from: {choices}.")
    return kept


def only_systems(boards: list[Board], systems: str | Sequence[str]) -> list[Board]:
    """Cut each board to the rows with one of these systems, labels, names or run ids. Commas may join several."""
    known = {name for board in boards for row in board.rows for name in _names_of(row)}
    wanted = set()
    for entry in [systems] if isinstance(systems, str) else systems:
        wanted |= {entry} if entry in known else {name.strip() for name in entry.split(",")}
    for name in sorted(wanted - known):
        if is_run_id(name):
            raise InputError(
                f"The run {name} is not on these boards. It may have no scores, or have been run again since."
            )
        raise InputError(f"No run matches --system {name}. {suggest(name, _spoken_names(boards))}")
    for board in boards:
        kept = [row for row in board.rows if _names_of(row) & wanted]
        if len(kept) < len(board.rows):
            board.notes.append(
                Note(f"Ranks and tests cover only the {len(kept)} of {len(board.rows)} runs that match.")
            )
        board.rows = kept
    return [board for board in boards if board.rows]


def _names_of(row: Row) -> set[str]:
    record = row.run.record
    return {record.system, record.label, display_label(record), row.label, *(each.run.id for each in row.runs)}


def _spoken_names(boards: list[Board]) -> set[str]:
    return {name for board in boards for row in board.rows for name in (row.label, row.run.record.system)}
