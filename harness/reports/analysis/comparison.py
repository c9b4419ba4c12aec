"""`harness compare` as a sheet, and in the terminal."""

import numpy as np
from rich.console import Console

from ...boards.analysis.cases import cases_of
from ...boards.analysis.comparison import RunComparison, SubgroupGap
from ...boards.analysis.context import Context
from ...boards.analysis.rates import RATES
from ...boards.model import Note, Row
from ...boards.statistics import LEVEL, POWER
from ...boards.statistics.comparing import Difference
from ...store.workspace import Workspace
from ..formats.spreadsheet import to_csv
from ..formats.terminal import print_fields, print_heading, print_sheets
from ..notes import COVERAGE_NOTE, LOWER_NOTE, heading_of, notes_on_headings, shows_coverage
from ..sheet import Column, Sheet
from ..text import DECIMALS, decimals_for, number, p_value, place_of, span, with_coverage, with_spread
from .cases import case_fields, gold_fields


def print_comparison(console: Console, workspace: Workspace, comparison: RunComparison, examples: int) -> None:
    print_fields(console, [(side, f"{_name(row)}  ({_runs(row)})") for side, row in _sides(comparison).items()])
    console.print()
    print_sheets(console, _sheets(comparison))
    metric, difference = next(iter(comparison.metrics.items()))
    if difference.per_image is None or not examples:
        return
    first, second = comparison.first.scored(metric)[0], comparison.second.scored(metric)[0]
    context = Context(workspace, first.run, first.evaluation)
    cases = [cases_of(workspace, seed.run, seed.evaluation, context) for seed in (first, second)]
    gaps = np.nan_to_num(difference.per_image)
    of_seeds = " (mean gap, with the first seed's predictions)" if difference.covers_seeds else ""
    for side, sign in (("A", difference.direction), ("B", -difference.direction)):
        largest = [index for index in np.argsort(-sign * gaps, kind="stable")[:examples] if sign * gaps[index] > 0]
        if largest:
            print_heading(console, f"Where {side} gains most in {metric}{of_seeds}")
        for index in largest:
            ours, theirs = (each[index] for each in cases)
            fields = [("image", f"{ours.id}  {number(gaps[index], signed=True)}")]
            fields += gold_fields(ours, context)
            console.print()
            print_fields(console, fields + case_fields(ours, context, "A") + case_fields(theirs, context, "B"))


def comparison_sheets(comparison: RunComparison, for_readers: bool = False) -> list[Sheet]:
    """For a paper or a notebook: they say themselves which runs A and B are."""
    sheets, first, second = _sheets(comparison, for_readers), comparison.first, comparison.second
    sheets[0].notes.insert(0, Note(f"A is {_name(first)}, and B is {_name(second)}."))
    for sheet in sheets:
        sheet.label = f"compare {first.run.id[:6]} {second.run.id[:6]}"
    return [sheet.for_readers([*comparison.metrics, *RATES]) for sheet in sheets] if for_readers else sheets


def comparison_csv(comparison: RunComparison) -> str:
    """A row a metric, and after it a row for each of its subgroups."""
    first, second, rows = comparison.first, comparison.second, []
    about = {
        "a_system": _name(first),
        "b_system": _name(second),
        "synthetic": "synthetic" if first.evaluation.synthetic else "",
    }
    for metric, whole in comparison.metrics.items():
        overall = SubgroupGap(first.run.record.images, (first.value(metric), second.value(metric)), whole)
        coverage = {"a_coverage": first.coverage(metric), "b_coverage": second.coverage(metric)}
        for subgroup, gap in [(None, overall), *comparison.subgroups.get(metric, {}).items()]:
            summary, (low, high) = gap.summary(), gap.difference.interval or (None, None)
            rows.append(
                {"metric": metric}
                | ({"subgroup": subgroup, "images": gap.images} if comparison.by else {})
                | {"lower_is_better": whole.direction < 0, "a": gap.values[0], "b": gap.values[1]}
                | {"difference": summary["difference"], "interval_low": low, "interval_high": high}
                | {key: summary[key] for key in ("p", "detectable", "wins", "ties", "losses", "seed_untested")}
                | (coverage if gap is overall else {})
                | about
            )
    return to_csv(rows)


def _sheets(comparison: RunComparison, for_readers: bool = False) -> list[Sheet]:
    whole = _sheet(comparison, for_readers)
    return [whole, _subgroups_sheet(comparison, for_readers)] if comparison.by else [whole]


def _subgroups_sheet(comparison: RunComparison, for_readers: bool) -> Sheet:
    """Of the first metric."""
    metric, gaps = next(iter(comparison.subgroups.items()))
    differences = [gap.difference for gap in gaps.values()]
    columns = [
        Column("images", [f"{gap.images:,}" for gap in gaps.values()]),
        *(Column(name, [number(gap.values[side]) for gap in gaps.values()]) for side, name in enumerate("AB")),
        *_gap_columns(differences),
    ]
    if any(gap.difference.images < gap.images for gap in gaps.values()):
        columns.insert(1, Column("compared", [f"{each.images:,}" for each in differences]))
    notes = [
        f"p: corrected for the {len(gaps)} subgroups by Holm's method. The intervals are not corrected.",
        "A gap that is real in one subgroup and not in another does not show that the subgroups differ.",
    ]
    title = f"{heading_of(metric, comparison.first.scores(metric)[0], for_readers)} by {comparison.by}"
    return Sheet(title, [Column(comparison.by or "", list(gaps), left=True)], columns, list(map(Note, notes)))


def _gap_columns(differences: list[Difference]) -> list[Column]:
    decimals = max((decimals_for([0, each.difference]) for each in differences), default=DECIMALS)
    return [
        Column("A − B", [number(each.difference, decimals, signed=True) for each in differences]),
        Column("95% interval", [span(each.interval, signed=True) for each in differences]),
        Column("p", [p_value(each.p) for each in differences]),
        Column("detectable", [number(each.detectable, decimals) for each in differences]),
    ]


def _cell(comparison: RunComparison, row: Row, metric: str) -> str:
    share = row.coverage(metric) if shows_coverage([comparison.first, comparison.second], metric) else None
    return with_coverage(with_spread(row.value(metric), row.spread(metric)), share)


def _sides(comparison: RunComparison) -> dict[str, Row]:
    return {"A": comparison.first, "B": comparison.second}


def _name(row: Row) -> str:
    return row.label if row.step is None else f"{row.label} [step {row.step}]"


def _runs(row: Row) -> str:
    if row.repeats:
        return f"{len(row.repeats)} seeds: runs {', '.join(seed.run.id[:6] for seed in row.repeats)}"
    repeat = f", repeat {row.run.record.repeat}" if row.run.record.repeat else ""
    return f"run {row.run.id}{repeat}"


def _sheet(comparison: RunComparison, for_readers: bool = False) -> Sheet:
    first, metrics = comparison.first, comparison.metrics
    differences = list(metrics.values())
    signs = notes_on_headings([first.scores(name)[0] for name in metrics])
    names = [heading_of(name, first.scores(name)[0], for_readers) for name in metrics]
    columns = [
        *(Column(side, [_cell(comparison, row, name) for name in metrics]) for side, row in _sides(comparison).items()),
        *_gap_columns(differences),
        Column("won/tied/lost", ["" if d.p is None else f"{d.wins}/{d.ties}/{d.losses}" for d in differences]),
    ]
    notes = [*_verdict(comparison), *comparison.notes, *_legend(comparison), *signs]
    title = place_of(first.run.record, first.evaluation)
    return Sheet(title, [Column("metric", names, left=True)], columns, list(map(Note, notes)))


def _verdict(comparison: RunComparison) -> list[str]:
    metric, first = next(iter(comparison.metrics.items()))
    if first.p is None:
        return []
    if first.p > LEVEL:
        missed = f" A true gap under {number(first.detectable)} could well be missed." if first.detectable else ""
        return [f"On {metric}, A and B cannot be told apart (p > {LEVEL}).{missed}"]
    better = "B is better than A" if first.winner else "A is better than B"
    return [f"On {metric}, {better}{' as trained here' if first.seed_untested else ''} (p ≤ {LEVEL})."]


def _legend(comparison: RunComparison) -> list[str]:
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
