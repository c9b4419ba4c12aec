"""The workspace, and how its runs stand on their boards."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..store.runs import Run
    from ..store.workspace import Workspace


def open_workspace() -> "Workspace":
    from ..execution.settings import load_settings
    from ..store.workspace import Workspace

    return Workspace(load_settings().home)


def marks_by_run(workspace: "Workspace", runs: Iterable["Run"]) -> dict[str, dict[str, str]]:
    """Each run's marks with their reasons, also for a run that is on no board."""
    from ..boards.finding import run_marks
    from ..boards.ranking import marked_boards

    boards = marked_boards(workspace)
    return {run.id: run_marks(workspace, boards, run) for run in runs}
