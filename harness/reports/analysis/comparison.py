"""`harness compare` in the terminal."""

import numpy as np
from rich.console import Console

from ..boards.cases import cases_of
from ..boards.comparison import Comparison
from ..boards.context import Context
from ..boards.model import LEVEL, POWER, Note, Row
from ..workspace.home import Workspace
from .cases import case_fields
from .notes import UNCONFIRMED, UNCONFIRMED_NOTE
from .sheet import Column, Sheet
from .terminal import print_fields, print_heading, print_sheets
from .text import decimals_for, number, p_value, place_of, span, with_spread


def print_comparison(console: Console, workspace: Workspace, comparison: Comparison, examples: int) -> None:
    print_fields(console, [(side, f"{row.label}  ({_runs(row)})") for side, row in _sides(comparison).items()])
    console.print()
    print_sheets(console, [_sheet(comparison)])
    metric, difference = next(iter(comparison.metrics.items()))
    if difference.per_image is None or not examples:
        return
    first, second = difference.design.first[0], difference.design.second[0]
    context = Context(workspace, first.run, first.evaluation)
    cases = [cases_of(workspace, seed.run, seed.evaluation, context) for seed in (first, second)]
    gaps, of_seeds = np.nan_to_num(difference.per_image), " (mean gap, with the first seed's predictions)"
    for side, sign in (("A", 1), ("B", -1)):
        largest = [index for index in np.argsort(-sign * gaps, kind="stable")[:examples] if sign * gaps[index] > 0]
        if largest:
            print_heading(console, f"Where {side} gains most in {metric}{of_seeds * difference.design.covers_seeds}")
        for index in largest:
            ours, theirs = (each[index] for each in cases)
            fields = [("image", f"{ours.id}  {number(gaps[index], signed=True)}")]
            fields.append(("gold", context.as_text(context.gold[ours.id])))
            console.print()
            print_fields(console, fields + case_fields(ours, context, "A") + case_fields(theirs, context, "B"))


def _sides(comparison: Comparison) -> dict[str, Row]:
    return {"A": comparison.first, "B": comparison.second}


def _runs(row: Row) -> str:
    if row.repeats:
        return f"{len(row.repeats)} seeds: runs {', '.join(seed.run.id[:6] for seed in row.repeats)}"
    return f"run {row.run.id}" + f", repeat {row.run.record.repeat}" * bool(row.run.record.repeat)


def _sheet(comparison: Comparison) -> Sheet:
    first, metrics = comparison.first, comparison.metrics
    differences = list(metrics.values())
    unconfirmed = [first.scores(name)[0].unconfirmed for name in metrics]
    names = [name + UNCONFIRMED * starred for name, starred in zip(metrics, unconfirmed, strict=True)]
    decimals = max(decimals_for([0, each.difference]) for each in differences)
    columns = [
        *(
            Column(side, [with_spread(row.value(name), row.spread(name)) for name in metrics])
            for side, row in _sides(comparison).items()
        ),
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
    better = "A is better than B" if first.difference > 0 else "B is better than A"
    return [f"On {metric}, {better}{' as trained here' * first.seed_untested} (p ≤ {LEVEL})."]


def _legend(comparison: Comparison) -> list[str]:
    differences = comparison.metrics.values()
    over_seeds = any(each.design.covers_seeds for each in differences)
    test = "test over seeds and images together" if over_seeds else "paired randomisation test"
    legend = {
        f"p: {test}, not corrected for other metrics or runs.": any(each.p is not None for each in differences),
        "±: the standard deviation between seeds.": over_seeds,
        f"detectable: the smallest true gap that this test would find {POWER:.0%} of the time.": any(
            each.detectable for each in differences
        ),
    }
    return [text for text, applies in legend.items() if applies]
