"""A board as a sheet."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

from ..boards.model import Board, Row
from ..errors import InputError, suggest
from ..execution.ordering import ranks
from ..store.lookup import display_label
from .notes import LIKE_BEST, LIKE_CONSTANT, ONE_SEED, board_notes, heading_of, shows_coverage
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

_OWN_COLUMNS = ("interval", "p", "dev", "seeds", "distinct", "copied", "time", "run")
_ID_LENGTH = 6


@dataclass(frozen=True)
class Layout:
    """What the user chose. None leaves it to the board."""

    columns: Sequence[str] | None = None
    digits: int | None = None

    def check(self, boards: Sequence[Board]) -> None:
        known = {*_OWN_COLUMNS, *(name for board in boards for name in board.metrics)}
        for name in self.columns or ():
            if name not in known:
                raise InputError(f"--columns: no board has a column {name!r}. {suggest(name, known)}")


def usual_columns(board: Board) -> list[str]:
    others = [name for name in board.metrics if name != board.metric]
    # A note gives the number of seeds where it is the same for all.
    seeds = ["seeds"] * (len({len(row.repeats) for row in board.rows} - {0}) > 1)
    return [*filter(None, [board.metric]), "interval", "p", "dev", *others, *seeds, "distinct", "copied", "time", "run"]


def board_sheet(
    board: Board, columns: Sequence[str] | None = None, digits: int | None = None, for_readers: bool = False
) -> Sheet:
    """`for_readers` calls each metric by its usual name."""
    rows, decimals, metrics = board.rows, DECIMALS if digits is None else digits, board.metrics
    names, ids = names_of(rows), short_ids(rows)
    own = {
        "interval": Column("95% interval", [span(row.interval, decimals=decimals) for row in rows]),
        "p": Column("p", [p_value(row.p) for row in rows]),
        "dev": Column("dev", [number(row.dev, decimals) for row in rows]),
        "seeds": Column("seeds", [str(len(row.seeds)) for row in rows]),
        "distinct": Column("distinct", [percent(row.distinct) for row in rows]),
        "copied": Column("copied", [percent(row.copied) for row in rows]),
        "time": Column("time", [duration(row.seconds) for row in rows]),
        "run": Column("run", ids, left=True),
    }
    available = {name: column for name, column in own.items() if any(column.cells)}
    available |= {name: metric_column(board, name, digits, for_readers) for name in metrics}
    shown = [name for name in dict.fromkeys(usual_columns(board) if columns is None else columns) if name in available]
    keys = [Column("#", [rank_of(row) for row in rows], left=True), Column("system", names, left=True)]
    rule = next((index for index, row in enumerate(rows) if row.apart), None)
    notes = board_notes(board, shown, [f"run {each}" for each in ids] if "run" in shown else names)
    label = " ".join([board.dataset, board.split, board.task, board.protocol])
    sheet = Sheet(board.title, keys, [available[name] for name in shown], notes, rule or None, label)
    return sheet.for_readers(metrics) if for_readers else sheet


def rank_of(row: Row) -> str:
    signs = (
        LIKE_BEST * row.level_with_best + ONE_SEED * row.seed_untested + LIKE_CONSTANT * (row.beats_constant is False)
    )
    return f"{row.rank or '–'}{signs}"


def metric_column(board: Board, metric: str, digits: int | None = None, for_readers: bool = False) -> Column:
    values, spreads = [row.value(metric) for row in board.rows], [row.spread(metric) for row in board.rows]
    if digits is None:
        digits = decimals_for(value for value in values if value is not None) if metric == board.metric else DECIMALS
    contenders = [None if row.apart else value for row, value in zip(board.rows, values, strict=True)]
    places = ranks(contenders, not board.lower_is_better(metric))
    bold = {index for index, place in enumerate(places) if place == 1 and places.count(None) < len(places) - 1}
    cells = [with_spread(value, spread, digits) for value, spread in zip(values, spreads, strict=True)]
    if shows_coverage(board.rows, metric):
        cells = [with_coverage(cell, row.coverage(metric)) for cell, row in zip(cells, board.rows, strict=True)]
    heading = heading_of(metric, board.scores.get(metric), for_readers)
    # On the left, the means line up whether or not a spread follows.
    return Column(heading, cells, bold, left=any(each is not None for each in spreads))


def short_ids(rows: list[Row]) -> list[str]:
    """The starts of the run ids, long enough to differ. Commands accept them."""
    ids = [row.run.id for row in rows]
    length = next(n for n in count(_ID_LENGTH) if len({run[:n] for run in ids}) == len(set(ids)))
    return [run[:length] for run in ids]


def names_of(rows: list[Row]) -> list[str]:
    """With their marks. Where two rows would look alike, a named one adds its label, and then both their ids."""
    names = Counter(row.label for row in rows)

    def called(row: Row) -> str:
        is_shared = names[row.label] > 1 and row.run.record.name
        name = f"{row.label}: {display_label(row.run.record)}" if is_shared else row.label
        return without_folders(name) + "".join(f" [{mark}]" for mark in row.marks)

    labels = list(map(called, rows))
    counts = Counter(labels)
    return [label + f" #{short}" * (counts[label] > 1) for label, short in zip(labels, short_ids(rows), strict=True)]
