"""`harness errors`: the clinical scores of one or two runs, and the mistakes behind them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from ...boards.analysis.comparison import Difference, difference_of, patients_on_boards, run_marks, with_repeats
from ...boards.analysis.context import Context
from ...boards.analysis.rates import with_scores
from ...boards.model import Row
from ...boards.ranking import marked_boards
from ...boards.seeds import as_one_row
from ...boards.statistics.uncertainty import Uncertainty
from ...console import progress
from ...errors import InputError
from ...execution.settings import Settings
from ...store.lookup import display_name
from ...store.runs import Evaluation, Run
from ...store.workspace import Workspace
from .mistakes import KINDS, Mistakes
from .reader import CAUTION, SCORES, open_reader


@dataclass
class Side:
    row: Row
    """With the clinical scores of all its seeds."""
    run: Run
    mistakes: Mistakes
    intervals: dict[str, tuple[float, float] | None]

    def summary(self, top: int, examples: int) -> dict[str, Any]:
        row, mistakes = self.row, self.mistakes
        return {
            "run": self.run.id,
            "label": row.label,
            "seeds": len(row.seeds),
            "scores": {name: row.value(name) for name in SCORES},
            "intervals": self.intervals,
            "coverage": {name: row.coverage(name) or 0.0 for name in SCORES},
            "empty": mistakes.empty,
            "not_english": mistakes.foreign_captions,
            "modalities": mistakes.modalities,
            **{
                key: [
                    {"finding": finding, "captions": ours, "references": theirs}
                    for finding, ours, theirs in mistakes.findings(direction)[:top]
                ]
                for key, direction in (("more_often", 1), ("less_often", -1))
            },
            "repeated": [
                {"sentence": sentence, "captions": ours, "references": theirs}
                for sentence, ours, theirs in mistakes.sentences(top)
            ],
            "mistakes": {
                kind: {"images": mistakes.images_with(kind), "worst": mistakes.worst(kind, examples)} for kind in KINDS
            },
        }


@dataclass
class Scorecard:
    sides: list[Side]
    tests: dict[str, Difference]
    """The first run minus the second, where there are two."""
    context: Context
    signature: str
    notes: list[str]

    def summary(self, top: int, examples: int) -> dict[str, Any]:
        record, evaluation = self.sides[0].run.record, self.sides[0].row.evaluation
        return {
            "dataset": evaluation.dataset,
            "synthetic": evaluation.synthetic,
            "split": record.split,
            "images": record.images,
            "signature": self.signature,
            "runs": [side.summary(top, examples) for side in self.sides],
            "tests": {name: test.summary() | {"images": test.images} for name, test in self.tests.items()},
            "notes": self.notes,
        }


def check_same_captions(runs: Sequence[Run]) -> None:
    for run in runs:
        if run.record.task != "captions":
            raise InputError(f"{display_name(run.record)} predicts concepts. See: harness concepts {run.id[:6]}")
    if len({run.record.ids for run in runs}) > 1 or len({run.record.pictures for run in runs} - {None}) > 1:
        sides = " and ".join(f"{run.record.images:,} of {run.record.split}" for run in runs)
        raise InputError(f"The runs caption different images: {sides}. Give two runs of one board.")
    if len({run.id for run in runs}) < len(runs):
        raise InputError(f"Both names mean the run {runs[0].id}. Give two different runs.")


def scorecard_of(workspace: Workspace, settings: Settings, runs: Sequence[Run], single: bool = False) -> Scorecard:
    """As in `compare`, a run's scores are those of all its seeds. Nothing is stored with the runs."""
    check_same_captions(runs)
    boards, evaluations = marked_boards(workspace), _on_one_gold(runs)
    context = Context(workspace, runs[0], evaluations[0])
    if not context.gold:
        raise InputError(f"The run came without its gold. Score it here: harness score {runs[0].id[:6]} --data DIR")
    rows = [
        Row(run, evaluation, display_name(run.record), run_marks(workspace, boards, run))
        for run, evaluation in zip(runs, evaluations, strict=True)
    ]
    if not single and len({run.record.seed_group for run in runs}) == len(runs):
        rows = [with_repeats(boards, row) for row in rows]
    patients, gold = patients_on_boards(boards, rows), context.gold_captions()
    reader, metrics = open_reader(workspace, settings)
    sides, notes, uncertainty = [], [], Uncertainty(workspace)
    with progress("Reading the captions", len(gold) * sum(len(row.seeds) for row in rows)) as advance:
        for run, stored in zip(runs, rows, strict=True):
            read = {
                seed.run.id: Mistakes(reader, [str(each["value"]) for each in seed.run.predictions()], gold, advance)
                for seed in stored.seeds
            }
            row = as_one_row(
                [with_scores(seed, [(m, read[seed.run.id].scores[m.name]) for m in metrics]) for seed in stored.seeds]
            )
            row.patients = patients
            intervals = {name: uncertainty.intervals([row], name).get(row) for name in SCORES}
            sides.append(Side(row, run, read[run.id], intervals))
            notes += _on_run(sides[-1], stored)
    pair = [side.row for side in sides] if len(sides) == 2 else []
    shared = [name for name in SCORES if pair and all(row.scored(name) for row in pair)]
    tests = {name: test for name in shared if (test := difference_of(pair[0], pair[1], name, [])).p is not None}
    if foreign := sides[0].mistakes.foreign_references:
        notes.append(f"{foreign:,} of the references are not English, so their images are not covered.")
    if any(test.seed_untested for test in tests.values()):
        notes.append("With one training seed, p covers only the choice of images.")
    notes += [patients.note] if patients else []
    return Scorecard(sides, tests, context, metrics[0].signature, [*notes, CAUTION])


def _on_one_gold(runs: Sequence[Run]) -> tuple[Evaluation, ...]:
    for run in runs:
        if not run.evaluations:
            raise InputError(
                f"The run {run.id} has no references. Give it some: harness score {run.id[:6]} --gold FILE"
            )
    choices = [each for each in product(*(run.evaluations for run in runs)) if each[0].gold == each[-1].gold]
    if not choices:
        raise InputError("The runs were scored against different gold labels. Repeat the older one's command.")
    return max(choices, key=lambda each: min(evaluation.time for evaluation in each))


def _on_run(side: Side, stored: Row) -> list[str]:
    row = side.row
    notes = [f"{row.label} [{mark}]: {why}." for mark, why in stored.marks.items()]
    if row.repeats:
        notes.append(
            f"The scores of {row.label} are means of {len(row.repeats)} seeds. The counts and examples are of the run "
            f"{side.run.id[:6]}."
        )
    if foreign := side.mistakes.foreign_captions:
        notes.append(
            f"{foreign:,} captions of {row.label} are not English: facts gives them 0, and no rate covers them."
        )
    for name in SCORES:
        if (before := stored.value(name)) is not None and not math.isclose(before, row.value(name) or 0, abs_tol=1e-9):
            notes.append(
                f"The board has {name}={before:.4f} for {row.label}, from other options, seeds or gold concepts "
                f"({stored.scores(name)[0].signature}). --set gives the options."
            )
            break
    return notes
