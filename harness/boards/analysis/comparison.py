"""The paired comparison of two runs."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import InputError
from ..store.naming import display_name
from ..store.runs import Evaluation, Run
from ..workspace.home import Workspace
from .marks import Sources, marks_of
from .model import Board, Row
from .resampling import Resampler
from .seeds import Design, as_one_row, design_of, seed_untested
from .statistics import FLIPS, paired_gaps


@dataclass
class Difference:
    """The first run minus the second."""

    difference: float
    design: Design
    per_image: np.ndarray | None = None
    """None for a total that cannot be resampled, which also has none of the rest."""
    p: float | None = None
    interval: tuple[float, float] | None = None
    wins: int | None = None
    ties: int | None = None
    losses: int | None = None
    detectable: float | None = None
    seed_untested: bool = False

    def summary(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("per_image", "design")} | {
            "interval": self.interval and list(self.interval),
            "seeds": [len(self.design.first), len(self.design.second)],
            "paired_seeds": self.design.paired,
        }


@dataclass
class Comparison:
    first: Row
    second: Row
    metrics: dict[str, Difference]
    notes: list[str]

    def summary(self) -> dict[str, dict[str, Any]]:
        return {name: each.summary() for name, each in self.metrics.items()}


def run_marks(workspace: Workspace, boards: list[Board], run: Run) -> dict[str, str]:
    """The marks that the run has on its boards, or would have if it had not been superseded."""
    rows = [seed for board in boards for row in board.rows for seed in row.seeds if seed.run.id == run.id]
    if rows:
        return {mark: reason for row in rows for mark, reason in row.marks.items()}
    superseded = {"superseded": "a later run of the same name and options took its place"} if run.evaluations else {}
    return marks_of(run.record, {}, Sources(workspace), {}) | superseded


def with_repeats(boards: list[Board], row: Row) -> Row:
    """The run together with the other seeds that share its row on the board."""
    others = {
        seed.run.id: seed
        for board in boards
        for each in board.rows
        for seed in each.repeats
        if seed.run.record.seed_group == row.run.record.seed_group and seed.evaluation.agrees_with(row.evaluation)
    }
    return as_one_row(list((others | {row.run.id: row}).values()))


def compare_runs(workspace: Workspace, boards: list[Board], one: Run, other: Run, single: bool = False) -> Comparison:
    """Each run stands for all its seeds, unless `single` is set or the two are seeds of one system."""
    first, second = (
        Row(run, evaluation, display_name(run.record), run_marks(workspace, boards, run))
        for run, evaluation in zip((one, other), matching_evaluations(one, other), strict=True)
    )
    names = dict.fromkeys([*first.evaluation.ranking, *first.evaluation.scores, *second.evaluation.scores])
    if not single and one.record.seed_group != other.record.seed_group:
        first, second = with_repeats(boards, first), with_repeats(boards, second)
    notes = [f"{row.label} [{mark}]: {why}." for row in (first, second) for mark, why in row.marks.items()]
    metrics = {}
    for name in names:
        scores = [each[0] for row in (first, second) if (each := row.scores(name))]
        if len(scores) == 2 and scores[0].signature_id == scores[1].signature_id:
            metrics[name] = _difference(first, second, name, notes)
            notes += [f"{name}: {scores[0].caveat}"] * bool(scores[0].caveat)
        elif len(scores) == 2:
            signatures = " and ".join(score.signature for score in scores)
            notes.append(f"{name} is left out, because its signatures differ: {signatures}.")
        elif scores:
            notes.append(f"{name} is left out, because only one of the runs has it.")
    return Comparison(first, second, metrics, [*_on_seeds(first, second, metrics), *notes])


def _on_seeds(first: Row, second: Row, metrics: dict[str, Difference]) -> list[str]:
    """What the test can and cannot tell of training seeds."""
    name, difference = next(iter(metrics.items()))
    design, records = difference.design, [row.run.record for row in (first, second)]
    sizes = len(design.first), len(design.second)
    notes = []
    if design.paired:
        left_out = len(first.seeds) + len(second.seeds) - sum(sizes)
        unused = f" The test leaves out {left_out} that only one side has." * bool(left_out)
        notes.append(f"The two stand on the same trained models, so their {sizes[0]} seeds are paired.{unused}")
    elif design.unrepeated:
        once = (first, second)[sizes.index(1)].label
        notes.append(
            f"{once} was trained once, and is taken to vary between seeds as the other does. "
            f"Run it with --seeds {max(sizes)} for a firmer test."
        )
    elif difference.seed_untested:
        notes.append(
            "With one training seed, p covers only the choice of images. It cannot tell a better method from a "
            "luckier seed." + " Run both with --seeds 3." * (records[0].seed_group != records[1].seed_group)
        )
    elif not design.covers_seeds and records[0].trained_parts:
        notes.append("Both stand on the same trained model, so the result holds for it. --seeds 3 tries others.")
    elif not design.covers_seeds and any("file" in record.options and not record.lineage for record in records):
        notes.append("p covers only the choice of images, and not the seed of any model behind a scored file.")
    for other, each in metrics.items():
        if (own := (len(each.design.first), len(each.design.second))) != sizes:
            notes.append(
                f"{other} is compared over {own[0]} and {own[1]} seeds, and {name} over {sizes[0]} and {sizes[1]}."
            )
    return notes


def _comparable(one: Evaluation, other: Evaluation) -> list[str]:
    return [
        name
        for name, score in one.scores.items()
        if (twin := other.scores.get(name)) and twin.signature_id == score.signature_id
        if score.value is not None and twin.value is not None
    ]


def matching_evaluations(one: Run, other: Run) -> tuple[Evaluation, Evaluation]:
    for run in (one, other):
        if not run.evaluations:
            raise InputError(f"The run {run.id} has no scores. Run it on a split that has labels.")
    if (one.record.task, one.record.ids) != (other.record.task, other.record.ids):
        sides = " and ".join(f"{r.task} for {r.images:,} {r.split} images" for r in (one.record, other.record))
        raise InputError(f"The runs predict different things: {sides}. Compare two runs of one board.")
    pairs = [(a, b) for a in one.evaluations for b in other.evaluations if a.gold == b.gold]
    if not pairs:
        raise InputError("The runs were scored against different gold labels. Repeat the older one's command.")
    pairs = [pair for pair in pairs if _comparable(*pair)]
    if not pairs:
        raise InputError("The runs share no metric with equal signatures. Score both with the same settings.")
    return max(pairs, key=lambda pair: (pair[0].agrees_with(pair[1]), min(pair[0].time, pair[1].time)))


def _difference(first: Row, second: Row, metric: str, notes: list[str]) -> Difference:
    design, resampler = design_of(first, second, metric), Resampler(metric)
    sides = [as_one_row(design.first), as_one_row(design.second)]
    of_totals = Difference((sides[0].value(metric) or 0) - (sides[1].value(metric) or 0), design)
    if not (first.resamplable(metric) and second.resamplable(metric)):
        notes.append(f"{metric} is a total over the split, not a mean of images, so it has no interval or test.")
        return of_totals
    gaps = paired_gaps(*resampler.per_image(sides))
    paired = gaps[~np.isnan(gaps)]
    if len(paired) < len(gaps):
        notes.append(f"{metric} is compared on the {len(paired):,} images that it scores in both runs.")
    if not len(paired):
        return of_totals
    estimate = resampler.estimate(design)
    return Difference(
        float(paired.mean()) if first.scores(metric)[0].is_mean else of_totals.difference,
        design,
        gaps,
        float(resampler.p_values([design], FLIPS)[0]),
        resampler.gap_interval(design),
        wins=int((paired > 0).sum()),
        ties=int((paired == 0).sum()),
        losses=int((paired < 0).sum()),
        detectable=estimate.detectable if estimate else None,
        seed_untested=seed_untested(first, second, metric),
    )
