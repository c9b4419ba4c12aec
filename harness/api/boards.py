"""`harness.leaderboard`, `compare`, `predictions`, `plot` and `latex`: looking at stored runs."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..boards.analysis.cases import RunCases
from ..boards.finding import find_shown_run
from ..boards.ranking import build_boards, marked_boards
from ..errors import InputError
from ..execution.settings import load_settings
from ..reports.board_sheet import Layout
from ..reports.formats.latex import to_latex
from ..reports.output import write
from ..store.workspace import Workspace
from .arguments import PathLike
from .results import Comparison, Report, RunName, run_name
from .results.leaderboard import BoardRow, Leaderboard

if TYPE_CHECKING:
    from ..boards.analysis.comparison import RunComparison
    from ..reports.figure import Drawing
    from .results.predictions import Predictions

Systems = str | Mapping[str, Any] | Sequence[str | Mapping[str, Any] | Sequence[Mapping[str, Any]]]
"""Systems by name, label or run id, or the rows and results that other functions returned."""


def leaderboard(
    system: Systems | None = None,
    *,
    data: PathLike | None = None,
    split: str | None = None,
    task: str | None = None,
    protocol: str | None = None,
    sort: str | None = None,
    by: str | None = None,
    best_alpha: bool = False,
    choose_on: str | None = None,
    choose_by: str | None = None,
    home: PathLike | None = None,
) -> Leaderboard:
    """Rank the stored runs, and test each against the best.

    Args:
        system: Only these systems: their names, or what `evaluate` or `score` returned. Tests cover only them.
        data: Only the boards of this dataset: its path, its name, or what `harness.dataset` returned.
        split, task, protocol: Only the boards of this split, of "captions" or "concepts", or of this protocol.
        sort: The metric to rank and test by. By default the protocol's first.
        by: Also rank within subgroups: a column of the data, "modality", or "normal" for normal against abnormal.
        best_alpha: Of the runs that differ only in their alpha, keep the best on dev.
        choose_on: Of each system's settings, keep the best on this split, "dev" or "valid".
        choose_by: The metric that `best_alpha` or `choose_on` goes by.
        home: The workspace, if not the usual one.

    Returns:
        A list with a dictionary a row, as `harness leaderboard --format json` prints them. It shows as a table.
    """
    workspace = _workspace(home, system)
    boards = build_boards(
        workspace,
        data=None if data is None else os.fspath(data),
        split=split,
        task=task,
        protocol=protocol,
        system=None if system is None else _names(system),
        sort=sort,
        best_alpha=best_alpha,
        choose_on=choose_on,
        choose_by=choose_by,
    )
    if by:
        from ..boards.analysis.subgroups import with_subgroups

        boards = with_subgroups(boards, by, workspace)
    return Leaderboard.of(boards, workspace)


def latex(
    board: Systems | None = None,
    *,
    columns: str | Sequence[str] | None = None,
    digits: int | None = None,
    out: PathLike | None = None,
    home: PathLike | None = None,
) -> str:
    """A board as LaTeX tables that need only booktabs, with the best and its ties marked in each column.

    Args:
        board: What `leaderboard` returned, or some of its rows. Other runs or names are ranked first. By default, all.
            What `compare` returned gives its own table.
        columns: The metrics to show, and any of "interval", "p", "dev" and "seeds", in order.
        digits: The decimals of a score.
        out: A file to write it to as well.
        home: The workspace, if not the usual one.
    """
    layout = Layout.of(columns, digits)
    text = to_latex(board.sheets() if isinstance(board, Report) else _ranked(board, home).paper_sheets(layout))
    if out is not None:
        write(text, Path(out), _workspace(home, board))
    return text


def plot(
    system: Systems | None = None,
    *,
    against: str | None = None,
    data: PathLike | None = None,
    split: str | None = None,
    task: str | None = None,
    protocol: str | None = None,
    out: PathLike | None = None,
    home: PathLike | None = None,
) -> "Drawing":
    """Draw each metric against the training step or a swept option, with a line a method and its 95% intervals.

    Args:
        system: Only these systems: their names, or what `evaluate` or `leaderboard` returned.
        against: "step", or an option such as "k" or "knn.k". By default the only one that varies, or else alpha.
        data, split, task, protocol: Only these boards, as in `leaderboard`.
        out: A .pdf, .svg or .png file to write it to as well.
        home: The workspace, if not the usual one.

    Returns:
        The matplotlib figure. It shows in a notebook, and its label is the name of the option.
    """
    from ..boards.uncertainty import Uncertainty
    from ..reports.curves import charts_against, draw_charts
    from ..reports.figure import picture_format

    form = None if out is None else picture_format(Path(out))
    workspace = _workspace(home, system)
    rows = leaderboard(system, data=data, split=split, task=task, protocol=protocol, home=workspace.root)
    figure = draw_charts(charts_against(rows.boards, against), Uncertainty(workspace))
    if out is not None and form:
        write(figure.to_bytes(form), Path(out), workspace)
    return figure


def compare(
    first: RunName,
    second: RunName | None = None,
    *,
    split: str | None = None,
    single: bool = False,
    metric: str | None = None,
    by: str | None = None,
    home: PathLike | None = None,
) -> Comparison:
    """Test the first system minus the second on each metric. What the test cannot tell goes to standard error.

    Args:
        first, second: Each is a run's id or name, or what `evaluate`, `score` or `leaderboard` returned for it. Without
            `second`, `first` holds both, as `leaderboard()[:2]` does.
        split: The split that a name means, where it was run on several.
        single: Only these two runs. By default each stands for all its seeds.
        metric: The metric to put first, which the verdict and the table of subgroups are of.
        by: Also test within subgroups: a column of the data, "modality", or "normal" for normal against abnormal.
        home: The workspace, if not the usual one.

    Returns:
        A dictionary that maps each metric to its `difference`, `interval`, `p` and more, as `harness compare --json`
        prints it. It shows as a table.
    """
    from ..reports.analysis.comparison import comparison_sheets

    comparison = comparison_of(first, second, split=split, single=single, metric=metric, by=by, home=home)
    comparison.warn()
    return Comparison(comparison.summary(), comparison_sheets(comparison))


def comparison_of(
    first: RunName, second: RunName | None, *, split: str | None, home: PathLike | None = None, **options: Any
) -> "RunComparison":
    """All that `compare` finds, from which the command also prints examples."""
    from ..boards.analysis.comparison import compare_runs

    workspace = _workspace(home, first)
    runs = _two_systems(first) if second is None else [first, second]
    one, other = (find_shown_run(workspace, run_name(run), split) for run in runs)
    return compare_runs(workspace, marked_boards(workspace), one, other, **options)


def predictions(
    run: RunName, *, split: str | None = None, sort: str | None = None, home: PathLike | None = None
) -> "Predictions":
    """Each image's gold label, prediction and scores.

    Args:
        run: A run's id or name, or what `evaluate`, `score` or `leaderboard` returned for it.
        split: The split that a name means, where it was run on several.
        sort: A metric, whose worst images then come first. By default they are in the order of the split.
        home: The workspace, if not the usual one.

    Returns:
        A list with a dictionary an image, as `harness predictions --format json` prints them. `row["image"]` opens the
        picture. In a notebook, the list and its slices show the images.
    """
    from ..reports.analysis.cases import title_of
    from .results.predictions import Predictions

    found = cases_of_run(run, split=split, sort=sort, home=home)
    return Predictions((case.summary() for case in found.cases), found.context, title_of(found))


def cases_of_run(run: RunName, *, split: str | None, sort: str | None, home: PathLike | None = None) -> RunCases:
    """All that `predictions` finds, which the command writes in several formats."""
    workspace = _workspace(home, run)
    return RunCases.of(workspace, find_shown_run(workspace, run_name(run), split), sort)


def _workspace(home: PathLike | None, given: object = None) -> Workspace:
    """The one asked for, or else the one that a board's rows came from, or else the usual one."""
    row = given[0] if isinstance(given, list) and given else given
    if home is None and isinstance(row, BoardRow):
        return row.workspace
    return Workspace(load_settings(home=home).home)


def _ranked(systems: Systems | None, home: PathLike | None) -> Leaderboard:
    """A board's rows as they are, and anything else as `leaderboard` ranks it."""
    given: Any = [systems] if isinstance(systems, Mapping) else systems
    is_ranked = isinstance(given, list | tuple) and all(isinstance(row, BoardRow) for row in given)
    if not (rows := Leaderboard(given) if is_ranked else leaderboard(systems, home=home)):
        raise InputError("There are no scored runs to make a table of. Evaluate a system on a split that has labels.")
    return rows


def _names(systems: Systems) -> list[str]:
    if not isinstance(systems, list | tuple):
        return [run_name(systems)]  # type: ignore[arg-type]
    return [name for each in systems for name in _names(each)]


def _two_systems(runs: RunName) -> list[Any]:
    """The repeats of a system over seeds count as one."""
    listed = runs if isinstance(runs, list | tuple) else [runs]
    systems = {
        each.get("seed_group", run_name(each)) if isinstance(each, Mapping) else run_name(each): each for each in listed
    }
    if len(systems) != 2:
        raise InputError(f"compare needs two systems, and got {len(systems)}. Give two, as in compare(ours, baseline).")
    return list(systems.values())
