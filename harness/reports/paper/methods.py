"""A paragraph of methods. Each statement in it comes from the board's records."""

from collections.abc import Iterable, Iterator

from ... import __version__
from ...boards.analysis.context import Context
from ...boards.model import LEVEL, Board
from ...boards.statistics.means import BOOTSTRAPS
from ...data.files.problems import counted
from ...store.workspace import Workspace
from ..board_sheet import names_of
from ..names import usual_name, with_usual_names
from ..notes import notes_on_steps
from ..text import one_line, without_folders

_PLURALS = {"image": "images", "study": "studies"}


def methods_of(board: Board, workspace: Workspace) -> str:
    """The paragraph, as plain text on one line."""
    dataset = Context(workspace, board.rows[0].run, board.rows[0].evaluation).dataset
    unit = "study" if board.protocol == "reports" or (dataset and dataset.has_reports) else "image"
    sentences = [
        *_on_data(board, unit),
        *_on_metrics(board),
        *_on_seeds(board),
        *_on_settings(board),
        *_on_tests(board, unit),
        *_on_marks(board, unit),
    ]
    return one_line(without_folders(" ".join(sentences)))


def _listed(items: Iterable[str]) -> str:
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


def _counted(number: int, unit: str) -> str:
    return f"{number:,} {unit if number == 1 else _PLURALS[unit]}"


def _on_data(board: Board, unit: str) -> Iterator[str]:
    dataset = f"{board.dataset}, a synthetic dataset" if board.synthetic else board.dataset
    patients = f" from {counted(known.count, 'patient')}" if (known := board.patients) else ""
    task = "reports" if (board.task, unit) == ("captions", "study") else board.task
    yield (
        f"We evaluated the {task} of {counted(len(board.rows), 'system')} on {_counted(board.images, unit)}{patients} "
        f"of the {board.split} split of {dataset}, under the protocol {board.protocol} of harness {__version__}."
    )
    if board.without_reference:
        yield f"We left out {_counted(board.without_reference, unit)} that had no reference."


def _on_metrics(board: Board) -> Iterator[str]:
    if not board.measured:
        return
    scores = {name: board.scores[name] for name in board.measured}
    signed = (f"{usual_name(name)} ({score.signature})" for name, score in scores.items())
    yield f"The metrics, with their signatures, are {_listed(signed)}."
    if lower := [usual_name(name) for name in scores if board.lower_is_better(name)]:
        yield f"Lower is better for {_listed(lower)}."
    if unconfirmed := [usual_name(name) for name, score in scores.items() if score.unconfirmed]:
        yield f"The organizers' exact settings are not known for {_listed(unconfirmed)}."
    if imported := [usual_name(name) for name, score in scores.items() if score.imported]:
        yield f"The scores of {_listed(imported)} were computed by another program and imported."


def _on_seeds(board: Board) -> Iterator[str]:
    names = dict(zip(board.rows, names_of(board.rows), strict=True))
    for count in sorted({len(row.seeds) for row in board.rows}, reverse=True):
        rows = [name for row, name in names.items() if len(row.seeds) == count]
        who = "every system" if len(rows) == len(names) else _listed(rows)
        yield f"We report the mean of {count} seeds for {who}." if count > 1 else f"We report one run of {who}."


def _on_settings(board: Board) -> Iterator[str]:
    for row in board.rows:
        if choice := row.chosen:
            yield (
                f"The settings of {row.label} were the best of {choice.count} on the {choice.split} split by "
                f"{usual_name(choice.metric)}."
            )
    if not any(row.chosen for row in board.rows):
        yield "No run records a choice of its settings on another split."
    yield from (with_usual_names(note.fact, board.metrics) for note in [*board.notes, *notes_on_steps(board)])


def _on_tests(board: Board, unit: str) -> Iterator[str]:
    if board.metric:
        yield f"Systems are ranked by {usual_name(board.metric)}."
    drawn = "patients" if board.patients else _PLURALS[unit]
    if any(row.interval for row in board.rows if not row.repeats):
        yield f"The 95% interval of a single run is a percentile bootstrap of {BOOTSTRAPS:,} resamples of the {drawn}."
    if any(row.interval for row in board.rows if row.repeats):
        yield f"With several seeds, intervals and tests use a t distribution that covers both seeds and {drawn}."
    if board.compared > 1:
        kind = "test" if any(row.repeats for row in board.ranked) else f"paired randomisation test over the {drawn}"
        correction = f", corrected for every pair of the {board.compared} systems, since any could have come first"
        level = f"the level {LEVEL}{correction if board.compared > 2 else ''}"
        yield f"Each system is compared with the best by a two-sided {kind} at {level}."
    if untested := [row.label for row in board.rows if row.seed_untested]:
        yield f"For {_listed(untested)}, the test rests on one training seed, and covers only the choice of {drawn}."


def _on_marks(board: Board, unit: str) -> Iterator[str]:
    for row in board.rows:
        for mark, reason in row.marks.items():
            unranked = " and is not ranked" if row.is_set_apart_by(mark) else ""
            yield f"{row.label} is marked {mark}{unranked}: {reason.replace(' images', f' {_PLURALS[unit]}')}."
