"""Finding the stale runs of a workspace, and making them again."""

from collections.abc import Iterable
from typing import Any

from ..boards.finding import run_marks
from ..boards.ranking import marked_boards
from ..console import say, warn
from ..execution.job import Outcome
from ..execution.settings import load_settings
from ..store.lookup import listed_name
from ..store.runs import Run, current_evaluations, list_runs
from ..store.workspace import Workspace


def open_workspace() -> Workspace:
    """The workspace that harness.toml or HARNESS_HOME names."""
    return Workspace(load_settings().home)


def stale_reasons(workspace: Workspace, runs: Iterable[Run]) -> dict[str, str]:
    """Why each of these runs is stale, by id. The others are left out."""
    boards = marked_boards(workspace)
    return {run.id: reason for run in runs if (reason := run_marks(workspace, boards, run).get("stale"))}


def stale_runs() -> list[tuple[Run, str]]:
    """The stale runs on the boards that can be made again, each with its reason. The others are warned of."""
    workspace = open_workspace()
    runs = {run.id: run for run, _ in current_evaluations(list_runs(workspace, quiet=True))}
    found = []
    for run_id, reason in stale_reasons(workspace, runs.values()).items():
        record = runs[run_id].record
        if record.imported:
            warn(f"{listed_name(record)} was imported, so it is not run. `harness show {run_id}` has its command.")
        elif not record.command:
            warn(f"{listed_name(record)} ({run_id}) is stale, but came from Python's memory. Repeat the call there.")
        else:
            found.append((runs[run_id], reason))
    return found


def refresh(**machine: Any) -> list[Outcome]:
    """Make every stale run again. `machine` holds settings such as `device` and `workers`."""
    from ..execution import refreshing

    stale = stale_runs()
    for run, reason in stale:
        say(f"{run.id}  {run.record.split}  {listed_name(run.record)}: {reason}")
    if not stale:
        say("No run is stale, of those that can be made again here.")
    ids, current = {run.id for run, _ in stale}, current_evaluations(list_runs(open_workspace(), quiet=True))
    return refreshing.refresh([(run, evaluation) for run, evaluation in current if run.id in ids], machine)
