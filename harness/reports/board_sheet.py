"""A board as a sheet."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count

from ..boards.model import Board, Note, Row, Subgroup, covers_few
from ..boards.statistics.place import Place
from ..data.files.problems import some
from ..errors import InputError, suggest
from ..execution.ordering import ranks
from ..store.lookup import display_label
from .notes import LIKE_CONSTANT, ONE_SEED, board_notes, heading_of, shows_coverage, sign_of
from .sheet import Column, Sheet
from .text import (
    DECIMALS,
    decimals_for,
    duration,
    number,
    p_value,
    percent,
    span,
    with_coverage,
    with_spread,
    without_folders,
)

Places = Mapping[Row, Place]

_OWN_COLUMNS = ("interval", "p", "dev", "seeds", "distinct", "copied", "time", "run")
_ID_LENGTH = 6
_MOST_DIGITS = 10


@dataclass(frozen=True)
class Layout:
    """The columns and decimals that the user chose. None leaves it to the board."""

    columns: Sequence[str] | None = None
    digits: int | None = None

    @classmethod
    def of(cls, columns: str | Sequence[str] | None, digits: int | None) -> "Layout":
        """The columns may be joined by commas."""
        if digits is not None and not 0 <= digits <= _MOST_DIGITS:
            raise InputError(f"--digits must be 0 to {_MOST_DIGITS}, not {digits}.")
        return cls([name.strip() for name in columns.split(",")] if isinstance(columns, str) else columns, digits)

    def check(self, boards: Sequence[Board]) -> None:
        known = {*_OWN_COLUMNS, *(name for board in boards for name in board.metrics)}
        for name in self.columns or ():
            if name not in known:
                raise InputError(f"--columns: no board has a column {name!r}. {suggest(name, known)}")


def usual_columns(board: Board) -> list[str]:
    """Every column, in order. Subgroups take the place of all but the ranking metric's."""
    first = [board.metric] if board.metric else []
    if board.subgroups:
        return first
    others = [name for name in board.metrics if name != board.metric]
    # A note gives the number of seeds where it is the same for all.
    seeds = ["seeds"] if len({len(row.repeats) for row in board.rows} - {0}) > 1 else []
    return [*first, "interval", "p", "dev", *others, *seeds, "distinct", "copied", "time", "run"]


def board_sheet(
    board: Board,
    columns: Sequence[str] | None = None,
    digits: int | None = None,
    for_readers: bool = False,
    *,
    brief: bool = False,
    tested: Mapping[str, Places] | None = None,
) -> Sheet:
    """The board with these columns, or with all. One that has no cell filled is left out, unless it is a metric's.

    `for_readers` calls each metric by its usual name, and `brief` keeps only the notes that change a conclusion. The
    cells of the metrics in `tested` get the sign of their place.
    """
    tested = tested or {}
    available = _columns(board, digits, for_readers, tested)
    shown = [name for name in dict.fromkeys(usual_columns(board) if columns is None else columns) if name in available]
    keys = _keys(board)
    called = [f"run {each}" for each in short_ids(board.rows)] if "run" in shown else keys[-1].cells
    in_cells = [*(tested[name] for name in shown if name in tested), *(each.places for each in board.subgroups)]
    signed = [places[row] for places in in_cells for row in board.rows if row in places and places[row].rank != 1]
    sheet = Sheet(
        board.title,
        keys,
        [*(available[name] for name in shown), *(_subgroup_column(board, each, digits) for each in board.subgroups)],
        board_notes(board, shown, called, brief, signed),
        rule=next((index for index, row in enumerate(board.rows) if row.apart), None) or None,
        label=" ".join(filter(None, [board.dataset, board.split, board.task, board.protocol, board.by])),
    )
    return sheet.for_readers(board.metrics) if for_readers else sheet


def brief_sheet(board: Board, width: int, digits: int | None = None) -> Sheet:
    """The default in a terminal: the most telling columns that fit in one table, and only the notes that matter."""
    available, usual = _columns(board, digits), usual_columns(board)
    # If the protocol's own ranking metric is missing, its empty column stays where there is room, with the remedy.
    empty = [name for name in board.metrics[1:] if name in usual and name not in board.measured]
    by_need = dict.fromkeys(
        [board.metric, "p", "interval", "seeds", "dev", *board.measured, *board.metrics, "run", *usual]
    )
    sheet, kept = Sheet(board.title, _keys(board), []), set[str]()
    for name in by_need:
        if name in usual and name in available and name not in empty:
            wider = replace(sheet, columns=[*sheet.columns, available[name]])
            if len(wider.panels(width)) == 1:
                sheet, kept = wider, {*kept, name}
    sheet = board_sheet(board, [name for name in usual if name in kept], digits, brief=True)
    unseen = {
        "No room for": [name for name in usual if name in board.measured and name not in kept],
        "No run has": empty,
    }
    if facts := [f"{what} {some(names, 4)}." for what, names in unseen.items() if names]:
        sheet.notes.append(Note(" ".join(facts), "--all shows every column and note."))
    return sheet


def _keys(board: Board) -> list[Column]:
    return [Column("#", list(map(rank_of, board.rows)), left=True), Column("system", names_of(board.rows), left=True)]


def _columns(
    board: Board, digits: int | None, for_readers: bool = False, tested: Mapping[str, Places] | None = None
) -> dict[str, Column]:
    rows, decimals = board.rows, DECIMALS if digits is None else digits
    own = {
        "interval": Column("95% interval", [span(row.interval, decimals=decimals) for row in rows]),
        "p": Column("p", [p_value(row.p) for row in rows]),
        "dev": Column("dev", [number(row.dev, decimals) for row in rows]),
        "seeds": Column("seeds", [str(len(row.seeds)) for row in rows]),
        "distinct": Column("distinct", [percent(row.distinct) for row in rows]),
        "copied": Column("copied", [percent(row.copied) for row in rows]),
        "time": Column("time", [duration(row.seconds) for row in rows]),
        "run": Column("run", short_ids(rows), left=True),
    }
    metrics = {
        name: metric_column(board, name, digits, for_readers, (tested or {}).get(name)) for name in board.metrics
    }
    return {name: column for name, column in own.items() if any(column.cells)} | metrics


def rank_of(row: Row) -> str:
    """With the signs of its tests."""
    signs = {ONE_SEED: row.seed_untested, LIKE_CONSTANT: row.beats_constant is False}
    return f"{row.rank or '–'}{sign_of(row.place)}" + "".join(sign for sign, applies in signs.items() if applies)


def contenders(board: Board, metric: str) -> list[Row]:
    """The rows that may be called the best on a metric."""
    return [row for row in board.rows if row.scored(metric) and not row.apart and not row.rests_on_few(metric)]


def metric_column(
    board: Board, metric: str, digits: int | None = None, for_readers: bool = False, places: Places | None = None
) -> Column:
    """A metric's scores with the best in bold. With `places`, those that are not called worse get their sign."""
    rows, values = board.rows, [row.value(metric) for row in board.rows]
    if digits is None:
        digits = decimals_for(value for value in values if value is not None) if metric == board.metric else DECIMALS
    if places is None:
        rivals = contenders(board, metric)
        order = ranks([row.value(metric) for row in rivals], not board.lower_is_better(metric))
        places = {row: Place(rank=rank) for row, rank in zip(rivals, order, strict=True)}
    signs = [_sign_in_cell(places.get(row, Place())) for row in rows]
    cells = [with_spread(row.value(metric), row.spread(metric), digits) for row in rows]
    if shows_coverage(rows, metric):
        cells = [with_coverage(cell, row.coverage(metric)) for cell, row in zip(cells, rows, strict=True)]
    return Column(
        heading_of(metric, board.scores.get(metric), for_readers),
        [cell + sign for cell, sign in zip(cells, signs, strict=True)],
        _best(rows, places),
        # On the left, the means line up whether or not a spread or a sign follows.
        left=any(signs) or any(row.spread(metric) is not None for row in rows),
    )


def _subgroup_column(board: Board, subgroup: Subgroup, digits: int | None) -> Column:
    cells = []
    for row in board.rows:
        place, coverage = subgroup.places[row], subgroup.coverage[row]
        score = number(place.value, DECIMALS if digits is None else digits)
        is_rate = shows_coverage(board.rows, board.metric or "")
        cells.append(with_coverage(score, coverage if is_rate else None) + _sign_in_cell(place))
    rivals = {
        row: each for row, each in subgroup.places.items() if not covers_few(subgroup.coverage[row], subgroup.images)
    }
    return Column(f"{subgroup.name} ({subgroup.images:,})", cells, _best(board.rows, rivals), left=True)


def _sign_in_cell(place: Place) -> str:
    """A score that equals the best is bold, and needs none."""
    return "" if place.rank == 1 else sign_of(place)


def _best(rows: Sequence[Row], places: Places) -> set[int]:
    """The positions of the rows in the first place, unless a row has no rival."""
    if sum(place.rank is not None for place in places.values()) < 2:
        return set()
    return {index for index, row in enumerate(rows) if row in places and places[row].rank == 1}


def short_ids(rows: list[Row]) -> list[str]:
    """The starts of the run ids, long enough to differ. Commands accept them."""
    ids = [row.run.id for row in rows]
    length = next(n for n in count(_ID_LENGTH) if len({run[:n] for run in ids}) == len(set(ids)))
    return [run[:length] for run in ids]


def names_of(rows: list[Row]) -> list[str]:
    """With their steps and marks. Of two that would look alike, a named one adds its label, and then both their ids."""
    names = Counter(row.label for row in rows)

    def called(row: Row) -> str:
        is_shared = names[row.label] > 1 and row.run.record.name
        name = f"{row.label}: {display_label(row.run.record)}" if is_shared else row.label
        step = [] if row.step is None else [f"step {row.step}"]
        return without_folders(name) + "".join(f" [{mark}]" for mark in [*step, *row.marks])

    labels = list(map(called, rows))
    counts = Counter(labels)
    return [
        f"{label} #{run}" if counts[label] > 1 else label for label, run in zip(labels, short_ids(rows), strict=True)
    ]
