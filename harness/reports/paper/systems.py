"""A board's systems, with their intervals and tie groups."""

from matplotlib.figure import Figure

from ...boards.model import LEVEL, Board
from ...boards.uncertainty import Uncertainty
from ...errors import InputError
from ..board_sheet import names_of
from ..notes import ONE_SEED, UNDECIDED, heading_of, notes_on_headings
from ..text import one_line, without_folders, wrap, wrap_name
from .figures import LINE, WIDTH

_MOST_ROWS = 100
_NAME_CHARACTERS, _NOTE_CHARACTERS = 48, 115
_INK, _SHADE, _APART = "#1f5fa8", "#e9eef5", "#7f8c99"


def draw_systems(figure: Figure, board: Board, uncertainty: Uncertainty) -> None:
    """A line a row, the best at the top."""
    metric = board.metric or ""
    names = {row: name for row, name in zip(board.rows, names_of(board.rows), strict=True) if row.scored(metric)}
    if not 0 < len(names) <= _MOST_ROWS:
        raise InputError(f"A figure holds 1 to {_MOST_ROWS} scored rows, not {len(names):,}. Pick some with --system.")
    places = uncertainty.rank(board.rows, metric, tie_groups=True)
    groups = {row: place.tie_group for row, place in places.items() if place.tie_group}
    labels = [
        wrap_name(one_line(name) + (ONE_SEED if row.seed_untested else ""), _NAME_CHARACTERS)
        for row, name in names.items()
    ]
    height = len(labels) * LINE * (max(map(len, labels)) + 0.7)
    figure.set_size_inches(WIDTH * 0.55, height)
    axes = figure.add_axes((0, 0, 1, 1))
    for place, row in enumerate(names):
        colour = _APART if row.apart else _INK
        if row.interval:
            axes.hlines(place, *row.interval, color=colour, linewidth=1.4)
        axes.plot(row.value(metric) or 0, place, "o", color=colour, mfc="white" if row.apart else colour, ms=4.5)
        if row in groups:
            group = UNDECIDED if row.place.undecided else str(groups[row])
            axes.text(1.04, place, group, transform=axes.get_yaxis_transform(), va="center")
            if groups[row] % 2 and not row.place.undecided:
                axes.axhspan(place - 0.5, place + 0.5, color=_SHADE, linewidth=0, zorder=0)
    if groups:
        axes.annotate("tie group", (1, 1), (0, 3), xycoords="axes fraction", textcoords="offset points")
    axes.set_yticks(range(len(labels)), ["\n".join(label) for label in labels])
    axes.set(ylim=(len(labels) - 0.5, -0.5), xlabel=one_line(heading_of(metric, board.scores[metric], True)))
    axes.set_title("\n".join(wrap(one_line(without_folders(board.title)), 70)), loc="right", fontsize=8, pad=16)
    axes.spines[["top", "right"]].set_visible(False)
    notes = "\n".join(wrap(" ".join(_notes(board, bool(groups))), _NOTE_CHARACTERS))
    axes.annotate(
        notes, (1.1, 0), (0, -32), xycoords="axes fraction", textcoords="offset points", ha="right", va="top", size=7
    )


def _notes(board: Board, has_groups: bool) -> list[str]:
    notes = {
        "Bars: 95% intervals.": any(row.interval for row in board.rows),
        f"A tie group is its first row and those that cannot be told from it (p > {LEVEL}).": has_groups,
        "Lower is better.": board.lower_is_better(board.metric),
        "Hollow points are not ranked.": any(row.apart for row in board.rows),
        f"{ONE_SEED} rests on one training seed.": any(row.seed_untested for row in board.rows),
        f"{UNDECIDED} is behind rows that are called worse, but its own gap is too uncertain to call.": any(
            row.place.undecided for row in board.rows
        ),
    }
    return [note for note, holds in notes.items() if holds] + notes_on_headings([board.scores[board.metric or ""]])
