"""The repeats of a system as one row."""

from collections import defaultdict

from .model import Row


def merge_repeats(rows: list[Row]) -> list[Row]:
    """A row a system, from a row a run."""
    groups = defaultdict(list)
    for row in rows:
        groups[row.run.record.seed_group].append(row)
    return [as_one_row(seeds) for seeds in groups.values()]


def as_one_row(seeds: list[Row]) -> Row:
    """The row of these repeats, with the marks of them all."""
    if len(seeds) == 1:
        return seeds[0]
    seeds = sorted(seeds, key=lambda seed: seed.run.record.repeat)
    marks = {mark: reason for seed in reversed(seeds) for mark, reason in seed.marks.items()}
    return Row(seeds[0].run, seeds[0].evaluation, seeds[0].label, marks, repeats=seeds)
