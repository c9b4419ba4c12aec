"""`harness compare` in the terminal."""

import numpy as np
from rich.console import Console

from ..boards.comparison import Comparison
from ..boards.context import Context
from ..boards.model import LEVEL, Row
from .sheet import UNCONFIRMED, UNCONFIRMED_NOTE, Column, Sheet
from .terminal import print_fields, print_heading, print_sheets
from .text import decimals_for, number, p_value, span


def print_comparison(console: Console, comparison: Comparison, context: Context, examples: int) -> None:
    print_fields(console, [(side, f"{row.label}  (run {row.run.id})") for side, row in _sides(comparison).items()])
    console.print()
    print_sheets(console, [_sheet(comparison)])
    metric, difference = next(iter(comparison.metrics.items()))
    if difference.per_image is None or not examples:
        return
    gaps = np.nan_to_num(difference.per_image)
    predictions = {side: row.run.predictions() for side, row in _sides(comparison).items()}
    for side, sign in (("A", 1), ("B", -1)):
        largest = [index for index in np.argsort(-sign * gaps, kind="stable")[:examples] if sign * gaps[index] > 0]
        if largest:
            print_heading(console, f"Where {side} gains most in {metric}")
        for index in largest:
            image_id = predictions["A"][index]["id"]
            fields = [("image", f"{image_id}  {number(gaps[index], signed=True)}")]
            fields.append(("gold", context.as_text(context.gold[image_id])))
            fields += [(name, context.as_text(rows[index]["value"])) for name, rows in predictions.items()]
            console.print()
            print_fields(console, fields)


def _sides(comparison: Comparison) -> dict[str, Row]:
    return {"A": comparison.first, "B": comparison.second}


def _sheet(comparison: Comparison) -> Sheet:
    first, metrics = comparison.first, comparison.metrics
    evaluation, record = first.evaluation, first.run.record
    dataset = evaluation.dataset + " (synthetic)" * evaluation.synthetic
    differences = list(metrics.values())
    unconfirmed = [evaluation.scores[name].unconfirmed for name in metrics]
    names = [name + UNCONFIRMED * starred for name, starred in zip(metrics, unconfirmed, strict=True)]
    decimals = max(decimals_for([0, each.difference]) for each in differences)
    columns = [
        *(Column(side, [number(row.value(name)) for name in metrics]) for side, row in _sides(comparison).items()),
        Column("A − B", [number(each.difference, decimals, signed=True) for each in differences]),
        Column("95% interval", [span(each.interval, signed=True) for each in differences]),
        Column("p", [p_value(each.p) for each in differences]),
        Column("won/tied/lost", ["" if d.p is None else f"{d.wins}/{d.ties}/{d.losses}" for d in differences]),
    ]
    notes = [*_verdict(comparison), *comparison.notes, *[UNCONFIRMED_NOTE] * any(unconfirmed)]
    title = f"{dataset} · {record.split} · {record.task} · {record.images:,} images"
    return Sheet(title, [Column("metric", names, left=True)], columns, notes)


def _verdict(comparison: Comparison) -> list[str]:
    metric, first = next(iter(comparison.metrics.items()))
    if first.p is None:
        return []
    better = "A is better than B" if first.difference > 0 else "B is better than A"
    verdict = f"{better} (p ≤ {LEVEL})" if first.p <= LEVEL else f"A and B cannot be told apart (p > {LEVEL})"
    return [f"On {metric}, {verdict}.", "p: paired randomisation test, not corrected for other metrics or runs."]
