"""`harness compare` as a sheet, and in the terminal."""

import numpy as np
from rich.console import Console

from ...boards.analysis.cases import cases_of
from ...boards.analysis.comparison import Comparison
from ...boards.analysis.context import Context
from ...boards.analysis.rates import RATES
from ...boards.model import Note, Row
from ...boards.statistics import LEVEL, POWER
from ...store.workspace import Workspace
from ..formats.spreadsheet import to_csv
from ..formats.terminal import print_fields, print_heading, print_sheets
from ..notes import COVERAGE_NOTE, LOWER_NOTE, UNCONFIRMED_NOTE, heading_of, shows_coverage
from ..sheet import Column, Sheet
from ..text import decimals_for, number, p_value, place_of, span, with_coverage, with_spread
from .cases import case_fields, gold_fields


def print_comparison(console: Console, workspace: Workspace, comparison: Comparison, examples: int) -> None:
    print_fields(console, [(side, f"{row.label}  ({_runs(row)})") for side, row in _sides(comparison).items()])
    console.print()
    print_sheets(console, [_sheet(comparison)])
    metric, difference = next(iter(comparison.metrics.items()))
    if difference.per_image is None or not examples:
        return
    first, second = comparison.first.scored(metric)[0], comparison.second.scored(metric)[0]
    context = Context(workspace, first.run, first.evaluation)
    cases = [cases_of(workspace, seed.run, seed.evaluation, context) for seed in (first, second)]
    gaps, of_seeds = np.nan_to_num(difference.per_image), " (mean gap, with the first seed's predictions)"
    for side, sign in (("A", difference.direction), ("B", -difference.direction)):
        largest = [index for index in np.argsort(-sign * gaps, kind="stable")[:examples] if sign * gaps[index] > 0]
        if largest:
            print_heading(console, f"Where {side} gains most in {metric}{of_seeds * difference.covers_seeds}")
        for index in largest:
            ours, theirs = (each[index] for each in cases)
            fields = [("image", f"{ours.id}  {number(gaps[index], signed=True)}")]
            fields += gold_fields(ours, context)
            console.print()
            print_fields(console, fields + case_fields(ours, context, "A") + case_fields(theirs, context, "B"))


def comparison_sheet(comparison: Comparison) -> Sheet:
    """For a paper: it says itself which runs A and B are."""
    sheet, (first, second) = _sheet(comparison, for_readers=True), _sides(comparison).values()
    sheet.notes.insert(0, Note(f"A is {first.label}, and B is {second.label}."))
    sheet.label = f"compare {first.run.id[:6]} {second.run.id[:6]}"
    return sheet.for_readers([*comparison.metrics, *RATES])


def comparison_csv(comparison: Comparison) -> str:
    """A row a metric."""
    sides, rows = {name.lower(): row for name, row in _sides(comparison).items()}, []
    for metric, each in comparison.metrics.items():
        summary, (low, high) = each.summary(), each.interval or (None, None)
        rows.append(
            {"metric": metric, "lower_is_better": each.direction < 0}
            | {side: row.value(metric) for side, row in sides.items()}
            | {"difference": each.difference, "interval_low": low, "interval_high": high}
            | {key: summary[key] for key in ("p", "detectable", "wins", "ties", "losses", "seed_untested")}
            | {f"{side}_coverage": row.coverage(metric) for side, row in sides.items()}
            | {f"{side}_system": row.label for side, row in sides.items()}
            | {"synthetic": "synthetic" * comparison.first.evaluation.synthetic}
        )
    return to_csv(rows)


def _cell(comparison: Comparison, row: Row, metric: str) -> str:
    share = row.coverage(metric) if shows_coverage([comparison.first, comparison.second], metric) else None
    return with_coverage(with_spread(row.value(metric), row.spread(metric)), share)


def _sides(comparison: Comparison) -> dict[str, Row]:
    return {"A": comparison.first, "B": comparison.second}


def _runs(row: Row) -> str:
    if row.repeats:
        return f"{len(row.repeats)} seeds: runs {', '.join(seed.run.id[:6] for seed in row.repeats)}"
    return f"run {row.run.id}" + f", repeat {row.run.record.repeat}" * bool(row.run.record.repeat)


def _sheet(comparison: Comparison, for_readers: bool = False) -> Sheet:
    first, metrics = comparison.first, comparison.metrics
    differences = list(metrics.values())
    unconfirmed = [first.scores(name)[0].unconfirmed for name in metrics]
    names = [heading_of(name, first.scores(name)[0], for_readers) for name in metrics]
    decimals = max(decimals_for([0, each.difference]) for each in differences)
    columns = [
        *(Column(side, [_cell(comparison, row, name) for name in metrics]) for side, row in _sides(comparison).items()),
        Column("A − B", [number(each.difference, decimals, signed=True) for each in differences]),
        Column("95% interval", [span(each.interval, signed=True) for each in differences]),
        Column("p", [p_value(each.p) for each in differences]),
        Column("detectable", [number(each.detectable, decimals) for each in differences]),
        Column("won/tied/lost", ["" if d.p is None else f"{d.wins}/{d.ties}/{d.losses}" for d in differences]),
    ]
    notes = [*_verdict(comparison), *comparison.notes, *_legend(comparison), *[UNCONFIRMED_NOTE] * any(unconfirmed)]
    title = place_of(first.run.record, first.evaluation)
    return Sheet(title, [Column("metric", names, left=True)], columns, list(map(Note, notes)))


def _verdict(comparison: Comparison) -> list[str]:
    metric, first = next(iter(comparison.metrics.items()))
    if first.p is None:
        return []
    if first.p > LEVEL:
        missed = f" A true gap under {number(first.detectable)} could well be missed." * bool(first.detectable)
        return [f"On {metric}, A and B cannot be told apart (p > {LEVEL}).{missed}"]
    better = "B is better than A" if first.winner else "A is better than B"
    return [f"On {metric}, {better}{' as trained here' * first.seed_untested} (p ≤ {LEVEL})."]


def _legend(comparison: Comparison) -> list[str]:
    differences = comparison.metrics.values()
    over_seeds = any(each.covers_seeds for each in differences)
    test = "test over seeds and images together" if over_seeds else "paired randomisation test"
    legend = {
        f"p: {test}, not corrected for other metrics or runs.": any(each.p is not None for each in differences),
        f"{LOWER_NOTE} The side with the lower score wins an image.": any(each.direction < 0 for each in differences),
        COVERAGE_NOTE: any(shows_coverage([comparison.first, comparison.second], name) for name in comparison.metrics),
        "±: the standard deviation between seeds.": over_seeds,
        f"detectable: the smallest true gap that this test would find {POWER:.0%} of the time.": any(
            each.detectable for each in differences
        ),
    }
    return [text for text, applies in legend.items() if applies]
