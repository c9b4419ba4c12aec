"""From a run that the user names to its row, as the boards have it."""

from collections.abc import Sequence

from ..store.lookup import display_name, find_run
from ..store.runs import Evaluation, Run
from ..store.staleness import Staleness
from ..store.workspace import Workspace
from .marks import marks_of
from .model import Board, Patients, Row, patients_of
from .ranking import marked_boards
from .seeds import as_one_row


def find_shown_run(workspace: Workspace, name: str, split: str | None = None) -> Run:
    """As `find_run`, but the name of a model with several training steps means the step that its board shows."""
    run = find_run(workspace, name, split)
    if run.record.step is None or run.id.startswith(name):
        return run
    curves = (row for board in marked_boards(workspace) for row in board.rows if row.curve)
    return next((row.run for row in curves if any(each.run.id == run.id for each in row.runs)), run)


def rows_of(
    workspace: Workspace, boards: list[Board], scored: Sequence[tuple[Run, Evaluation]], single: bool = False
) -> list[Row]:
    """A row for each run, with its marks and the patients of its board.

    Each stands for all its seeds, unless `single` is set or two of the runs are seeds of one system.
    """
    rows = [Row(run, each, display_name(run.record), run_marks(workspace, boards, run)) for run, each in scored]
    if not single and len({row.run.record.seed_group for row in rows}) == len(rows):
        rows = [with_repeats(boards, row) for row in rows]
    patients = patients_on_boards(boards, rows)
    for row in rows:
        row.patients = patients
    return rows


def run_marks(workspace: Workspace, boards: list[Board], run: Run) -> dict[str, str]:
    """The marks that the run has on its boards, or would have if it had not been superseded."""
    rows = [each for board in boards for row in board.rows for each in row.runs if each.run.id == run.id]
    if rows:
        return {mark: reason for row in rows for mark, reason in row.marks.items()}
    superseded = {"superseded": "a later run of the same name and options took its place"} if run.evaluations else {}
    return marks_of(run, None, Staleness(workspace), {}) | superseded


def with_repeats(boards: list[Board], row: Row) -> Row:
    """The run together with the other seeds that share its row on the board."""
    others = {
        seed.run.id: seed
        for board in boards
        for each in board.rows
        for seed in each.runs
        if seed.run.record.seed_group == row.run.record.seed_group and seed.evaluation.agrees_with(row.evaluation)
    }
    merged = as_one_row(list((others | {row.run.id: row}).values()))
    merged.patients = row.patients
    return merged


def patients_on_boards(boards: list[Board], rows: list[Row]) -> Patients | None:
    """As the board of any of these runs knows them, so that a board and a comparison resample alike."""
    wanted = {(row.run.record.ids, row.evaluation.gold, row.evaluation.dataset) for row in rows}
    shared = [row for board in boards if (board.ids, board.gold, board.dataset) in wanted for row in board.rows]
    return patients_of([*rows, *shared])
