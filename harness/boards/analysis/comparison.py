"""The paired comparison of two runs."""

from dataclasses import dataclass, field
from typing import Any

from ...console import warn
from ...data.files.problems import counted
from ...errors import InputError, suggest
from ...store.records import FEW_CHANGED
from ...store.runs import Evaluation, Run
from ...store.workspace import Workspace
from ..finding import rows_of
from ..model import LEVEL, Board, Row
from ..statistics.comparing import Difference, compare
from ..statistics.within import compare_within
from ..uncertainty import Uncertainty, patient_ids
from .context import Context
from .rates import RATES, error_rates
from .subgroups import subgroups_of

_STRENGTHS = {"alpha": 0.5, "reward": 4}
"""The options that set how hard guidance pulls, each with a value that changed most captions."""


@dataclass(frozen=True)
class SubgroupGap:
    """Two rows on one metric, within a subgroup of the images."""

    images: int
    values: tuple[float | None, float | None]
    difference: Difference
    """Its p is corrected for the number of subgroups."""

    def summary(self) -> dict[str, Any]:
        return {"images": self.images, "scores": list(self.values)} | self.difference.summary()


@dataclass
class RunComparison:
    """The difference between two rows on each metric that they share. The first metric gives the verdict."""

    first: Row
    second: Row
    metrics: dict[str, Difference]
    notes: list[str]
    by: str | None = None
    subgroups: dict[str, dict[str, SubgroupGap]] = field(default_factory=dict)
    """By metric, and then by the subgroup's name."""

    def summary(self) -> dict[str, dict[str, Any]]:
        summary = {name: each.summary() for name, each in self.metrics.items()}
        for metric, gaps in self.subgroups.items():
            summary[metric]["subgroups"] = {name: gap.summary() for name, gap in gaps.items()}
        return summary

    def warn(self) -> None:
        """Give the notes on standard error, for the formats that hold only numbers."""
        if self.first.evaluation.synthetic:
            warn("The data is synthetic.")
        for note in self.notes:
            warn(note)


def compare_runs(
    workspace: Workspace,
    boards: list[Board],
    one: Run,
    other: Run,
    single: bool = False,
    metric: str | None = None,
    by: str | None = None,
) -> RunComparison:
    """`harness.compare` describes the arguments."""
    evaluations = matching_evaluations(one, other)
    first, second = rows_of(workspace, boards, list(zip((one, other), evaluations, strict=True)), single)
    names, notes = _shared_metrics(
        first, second, [*evaluations[0].ranking, *evaluations[0].scores, *evaluations[1].scores]
    )
    if metric is not None and metric not in names:
        raise InputError(f"--metric {metric}: the runs do not both have that score. {suggest(metric, names)}")
    metrics, uncertainty = {}, Uncertainty(workspace)
    for name in sorted(names, key=lambda name: name != metric):
        metrics[name] = _difference(first, second, name, uncertainty)
        notes += _on_images(first, second, name, metrics[name])
        if caveat := first.scores(name)[0].caveat:
            notes.append(f"{name}: {caveat}")
    notes = [
        *_on_errors(workspace, first, second, metrics),
        *_on_few_changes(first, second),
        *_on_seeds(first, second, metrics),
        *(f"{row.label} [{mark}]: {why}." for row in (first, second) for mark, why in row.marks.items()),
        *notes,
        *([first.patients.note] if first.patients else []),
    ]
    comparison = RunComparison(first, second, metrics, notes, by)
    if by:
        subgroups = subgroups_of(Context(workspace, one, evaluations[0]), by, workspace)
        comparison.subgroups = {name: _within(subgroups, first, second, name, uncertainty) for name in metrics}
    return comparison


def _shared_metrics(first: Row, second: Row, names: list[str]) -> tuple[list[str], list[str]]:
    """Those of the metrics that the rows can be compared on, and a note for each other that one of them has."""
    shared, notes = [], []
    for name in dict.fromkeys(names):
        scores = [each[0] for row in (first, second) if (each := row.scores(name))]
        if len(scores) == 2 and scores[0].signature_id == scores[1].signature_id:
            shared.append(name)
        elif len(scores) == 2:
            signatures = " and ".join(score.signature for score in scores)
            notes.append(f"{name} is left out, because its signatures differ: {signatures}.")
        elif scores:
            notes.append(f"{name} is left out, because only one of the runs has it.")
    return shared, notes


def _within(
    subgroups: dict[str, list[int]], first: Row, second: Row, metric: str, uncertainty: Uncertainty
) -> dict[str, SubgroupGap]:
    one, other = (uncertainty.entry(row, metric) for row in (first, second))
    differences = compare_within(
        subgroups, one, other, higher_is_better=first.direction(metric) > 0, patients=patient_ids([first, second])
    )
    return {
        name: SubgroupGap(len(images), (one.on(images).value, other.on(images).value), differences[name])
        for name, images in subgroups.items()
        if name in differences
    }


def _on_errors(workspace: Workspace, first: Row, second: Row, metrics: dict[str, Difference]) -> list[str]:
    """The error rates on which the winner of the first metric is significantly worse."""
    leading, difference = next(iter(metrics.items()))
    if (winner := difference.winner) is None:
        return []
    rates = {name: each for name, each in metrics.items() if each.direction < 0}
    computed, notes = error_rates(workspace, [first, second], [name for name in RATES if name not in rates])
    for name, (one, other) in computed.items():
        rates[name] = compare(one, other, higher_is_better=False, patients=patient_ids([first, second]))
    worse = {name: each for name, each in rates.items() if each.winner == 1 - winner}
    if not worse:
        return notes
    gaps = ", ".join(
        f"{name} (by {abs(each.difference):.3g}, over the {counted(each.images, 'image')} covered in both)"
        for name, each in worse.items()
    )
    fact = f"{(first, second)[winner].label} wins on {leading}, but is worse (p ≤ {LEVEL}) on {gaps}."
    if worse.keys() & set(RATES):
        fact += f" See the captions with: harness errors {first.run.id[:6]} {second.run.id[:6]}"
    return [fact, *notes]


def _on_few_changes(first: Row, second: Row) -> list[str]:
    """Counted between the two, since a run's own `changed` is against the plain search."""
    if first.run.record.task != "captions":
        return []
    pairs = zip(first.seeds, second.seeds, strict=False)
    differing = [
        ours["value"] != theirs["value"]
        for one, other in pairs
        for ours, theirs in zip(one.run.predictions(), other.run.predictions(), strict=True)
    ]
    if (share := sum(differing) / len(differing)) >= FEW_CHANGED:
        return []
    amount = "no caption" if not share else f"only {sum(differing):,} of {len(differing):,} captions"
    over_seeds = " over their seeds" if len(differing) > first.run.record.images else ""
    fact = f"The two differ in {amount}{over_seeds}, so this comparison can show little."
    records = [row.run.record for row in (first, second)]
    # Two runs that each changed many captions are merely alike, and a stronger pull would not part them.
    if any(record.stats.get("changed", 0) >= FEW_CHANGED for record in records):
        return [fact]
    for option, enough in _STRENGTHS.items():
        if strengths := [value for each in records if isinstance(value := each.options.get(option), int | float)]:
            example = f", such as {enough}" if max(strengths) < enough else ""
            return [f"{fact} Try a larger --{option}{example}."]
    return [fact]


def _on_seeds(first: Row, second: Row, metrics: dict[str, Difference]) -> list[str]:
    """What the test can and cannot tell of training seeds."""
    name, difference = next(iter(metrics.items()))
    sizes, records = difference.seeds, [row.run.record for row in (first, second)]
    notes = []
    if difference.paired_seeds:
        left_out = len(first.seeds) + len(second.seeds) - sum(sizes)
        unused = f" The test leaves out {left_out} that only one side has." if left_out else ""
        notes.append(f"The two stand on the same trained models, so their {sizes[0]} seeds are paired.{unused}")
    elif difference.unrepeated:
        once = (first, second)[sizes.index(1)].label
        notes.append(
            f"{once} was trained once, and is taken to vary between seeds as the other does. "
            f"Run it with --seeds {max(sizes)} for a firmer test."
        )
    elif difference.seed_untested:
        advice = "" if records[0].seed_group == records[1].seed_group else " Run both with --seeds 3."
        notes.append(
            "With one training seed, p covers only the choice of images. It cannot tell a better method from a "
            f"luckier seed.{advice}"
        )
    elif not difference.covers_seeds and records[0].trained_parts:
        notes.append("Both stand on the same trained model, so the result holds for it. --seeds 3 tries others.")
    elif not difference.covers_seeds and any("file" in record.options and not record.lineage for record in records):
        notes.append("p covers only the choice of images, and not the seed of any model behind a scored file.")
    for other, each in metrics.items():
        if (own := each.seeds) != sizes:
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


def _difference(first: Row, second: Row, metric: str, uncertainty: Uncertainty) -> Difference:
    one, other = (uncertainty.entry(row, metric) for row in (first, second))
    return compare(one, other, higher_is_better=first.direction(metric) > 0, patients=patient_ids([first, second]))


def _on_images(first: Row, second: Row, metric: str, difference: Difference) -> list[str]:
    """Why the test has fewer images than the split, or none."""
    if not (first.resamplable(metric) and second.resamplable(metric)):
        return [f"{metric} is a total over the split, not a mean of images, so it has no interval or test."]
    if difference.images < first.run.record.images:
        return [f"{metric} is compared on the {difference.images:,} images that it scores in both runs."]
    return []
