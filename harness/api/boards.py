"""`harness.leaderboard`, `harness.compare` and `harness.predictions`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..boards.analysis.cases import cases_of, latest_evaluation, worst_first
from ..boards.analysis.context import Context
from ..boards.ranking import build_boards, marked_boards
from ..console import say
from ..errors import InputError
from ..execution.settings import load_settings
from ..store.lookup import find_run
from ..store.runs import Run
from ..store.workspace import Workspace

RunName = str | Mapping[str, Any]


def leaderboard(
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
    home: str | Path | None = None,
) -> list[dict[str, Any]]:
    """The rows of every board that passes the filters, as `harness leaderboard --format json` prints them."""
    boards = build_boards(
        Workspace(load_settings(home=home).home),
        data=data,
        split=split,
        task=task,
        protocol=protocol,
        system=system,
        sort=sort,
        best_alpha=best_alpha,
        choose_on=choose_on,
        choose_by=choose_by,
    )
    for board in boards if best_alpha or choose_on else []:
        for note in board.notes:
            say(f"{board.title}: {note}")
    return [summary for board in boards for summary in board.summaries()]


def compare(
    first: RunName, second: RunName, *, split: str | None = None, single: bool = False, home: str | Path | None = None
) -> dict[str, dict[str, Any]]:
    """The first run minus the second on each metric, as `harness compare --json` prints it.

    A run is its id, its name, or the row that `evaluate`, `score` or `leaderboard` returned. It stands for all its
    seeds, unless `single` is set. What the test cannot tell goes to standard error.
    """
    from ..boards.analysis.comparison import compare_runs

    workspace = Workspace(load_settings(home=home).home)
    one, other = (_find(workspace, run, split) for run in (first, second))
    comparison = compare_runs(workspace, marked_boards(workspace), one, other, single)
    comparison.warn()
    return comparison.summary()


def predictions(
    run: RunName, *, split: str | None = None, sort: str | None = None, home: str | Path | None = None
) -> list[dict[str, Any]]:
    """A row an image, as `harness predictions --format json` prints them. `sort` puts a metric's worst first."""
    workspace = Workspace(load_settings(home=home).home)
    found = _find(workspace, run, split)
    evaluation = latest_evaluation(found)
    cases = cases_of(workspace, found, evaluation, Context(workspace, found, evaluation))
    return [case.summary() for case in (worst_first(cases, sort, evaluation) if sort else cases)]


def _find(workspace: Workspace, run: RunName, split: str | None) -> Run:
    name = run.get("run") if isinstance(run, Mapping) else run
    if not isinstance(name, str):
        raise InputError(f"A {type(run).__name__} is not a run. Give its id, its name, or one row of a result.")
    return find_run(workspace, name, split)
