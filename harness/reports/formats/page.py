"""Boards as one HTML file that loads nothing."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from ... import __version__
from ...boards.analysis.breakdowns import by_frequency, by_modality
from ...boards.analysis.cases import GuidingTags
from ...boards.analysis.context import Context
from ...boards.analysis.sweeps import Sweep, sweeps_of
from ...boards.model import LEVEL, Board, Row
from ...boards.seeds import seed_untested
from ...boards.statistics.uncertainty import Uncertainty
from ...console import say, warn
from ...store.damage import Damaged
from ...store.workspace import Workspace
from ..board_sheet import metric_column, names_of, rank_of, short_ids, usual_columns
from ..curves import charts_of, inline_svg
from ..notes import LOWER, ONE_SEED, board_notes
from ..sheet import Sheet
from ..text import duration, number, one_line, p_value, percent, span, without_folders
from .gallery import Selection, gallery_cards

_TOP = 10


def boards_page(boards: Sequence[Board], workspace: Workspace, gallery: Selection) -> str:
    uncertainty = Uncertainty(workspace)
    views = [_view(board, workspace, uncertainty, gallery) for board in boards]
    if with_gold := [
        f"{board.dataset} {board.split}" for board, view in zip(boards, views, strict=True) if view["gold"]
    ]:
        say(f"note: The page holds gold labels of {', '.join(dict.fromkeys(with_gold))}. --no-gold leaves them out.")
    return render("boards.html", views)


def sheets_page(sheets: Sequence[Sheet]) -> str:
    return render("sheets.html", sheets)


def render(template: str, sections: Sequence[object], **values: object) -> str:
    """The templates of `package` may extend those of the board."""
    environment = Environment(
        loader=PackageLoader("harness.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        number=number, span=span, p_value=p_value, duration=duration, percent=percent, rank=rank_of
    )
    environment.filters["plain"] = lambda text: one_line(without_folders(text))
    environment.filters["breakable"] = lambda name: Markup("(<wbr>").join(one_line(name).split("("))
    return environment.get_template(template).render(
        sections=sections, version=__version__, level=LEVEL, one_seed=ONE_SEED, lower=LOWER, **values
    )


def _view(board: Board, workspace: Workspace, uncertainty: Uncertainty, gallery: Selection) -> dict[str, object]:
    context = _context(board, workspace, gallery.with_gold)
    top = [row for row in board.ranked if row.resamplable(board.metric)][:_TOP]
    charts = charts_of(board, list(filter(_is_worth_a_chart, sweeps_of(board))))
    ids, tags = short_ids(board.rows), GuidingTags(workspace)
    intervals = {name: uncertainty.intervals(board.rows, name) for name in board.metrics}
    cards = gallery_cards(board, context, uncertainty, tags, gallery) if gallery.size and context else []
    return {
        "title": board.title,
        "board": board,
        "names": dict(zip(board.rows, names_of(board.rows), strict=True)),
        "ids": ids,
        "places": {row: index for index, row in enumerate(board.rows)},
        "columns": {
            name: metric_column(board, name) for name in sorted(board.metrics, key=lambda n: n != board.metric)
        },
        "intervals": intervals,
        "bars": _bars(board),
        "notes": [str(note) for note in board_notes(board, _shown(board), [f"run {each}" for each in ids])],
        "shown": _shown(board),
        "charts": [(each, {name: inline_svg(each, name, uncertainty) for name in each.metrics}) for each in charts],
        "top": top,
        "grid": _grid(top, board.metric or "", uncertainty),
        "cards": cards,
        "gold": any(card.gold for card in cards),
        "order": gallery.order if (context and context.gold) or gallery.order != "worst" else "even",
        **_breakdowns(board, top, context, uncertainty),
    }


def _is_worth_a_chart(sweep: Sweep) -> bool:
    """Any two runs may differ in one option without being a sweep, and seeds have no order."""
    return sweep.is_numeric and (sweep.option == "alpha" or (len(sweep.rows) > 2 and sweep.short_option != "seed"))


def _shown(board: Board) -> list[str]:
    empty = [name for name in ("distinct", "copied") if all(getattr(row, name) is None for row in board.rows)]
    return [name for name in usual_columns(board) if name not in empty]


def _context(board: Board, workspace: Workspace, with_gold: bool) -> Context | None:
    context = Context(workspace, board.rows[0].run, board.rows[0].evaluation, with_gold)
    try:
        _ = context.gold
    except Damaged as error:
        warn(f"{error} Until then, {board.title} has no gallery and no breakdowns.")
        return None
    return context


def _bars(board: Board) -> dict[Row, list[float]]:
    """Each ranked run's interval and score, in percent of the span of them all."""
    spans = {row: (*row.interval, row.value(board.metric) or 0) for row in board.ranked if row.interval}
    ends = [end for values in spans.values() for end in values]
    low, high = min(ends, default=0), max(ends, default=0)
    return {row: [round(100 * (end - low) / (high - low), 1) for end in spans[row]] for row in spans if high > low}


def _grid(top: list[Row], metric: str, uncertainty: Uncertainty) -> dict[tuple[Row, Row], tuple[float, float, bool]]:
    """Of every ordered pair: the difference, the corrected p, and whether that rests on one seed."""
    pairs = list(combinations(top, 2))
    grid = {}
    for (one, other), p in zip(pairs, uncertainty.tests(pairs, metric), strict=True):
        difference = (one.value(metric) or 0) - (other.value(metric) or 0)
        untested = seed_untested(one, other, metric)
        grid[one, other], grid[other, one] = (difference, p, untested), (-difference, p, untested)
    return grid


def _breakdowns(board: Board, top: list[Row], context: Context | None, uncertainty: Uncertainty) -> dict[str, object]:
    found: dict[str, object] = {"modalities": [], "frequencies": [], "counted_in": None}
    if top and board.metric and context and context.concepts:
        found["modalities"] = by_modality(uncertainty.values(top, board.metric), context.concepts)
        if board.task == "concepts":
            counts = context.training_counts or Counter(cui for concepts in context.concepts for cui in concepts)
            found["frequencies"] = by_frequency(top, context.concepts, counts)
            found["counted_in"] = "train" if context.training_counts else board.split
    return found
