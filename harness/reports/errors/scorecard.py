"""`harness errors`: the clinical scores of one or two runs, and the mistakes behind them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from ...boards.analysis.context import Context
from ...boards.analysis.rates import remembered_scores
from ...boards.finding import rows_of
from ...boards.model import Row
from ...boards.ranking import marked_boards
from ...boards.statistics.comparing import Difference, compare
from ...boards.statistics.entries import Entry, patient_numbers
from ...boards.statistics.ranking import intervals
from ...boards.uncertainty import entry_of, patient_ids
from ...console import progress
from ...errors import InputError
from ...execution.scoring.scorer import built_in_scorer
from ...execution.settings import Settings
from ...store.lookup import display_name
from ...store.runs import Evaluation, Run
from ...store.workspace import Workspace
from .mistakes import KINDS, Count, Mistakes
from .reader import CAUTION, SCORES, Reader, open_reader


@dataclass
class Side:
    """One of the runs. Its scores are those of all the seeds of its `row`, and its mistakes are its own."""

    row: Row
    run: Run
    scores: dict[str, Entry]
    mistakes: Mistakes

    def summary(self, top: int, examples: int) -> dict[str, Any]:
        mistakes, patients = self.mistakes, patient_numbers(patient_ids([self.row]))
        return {
            "run": self.run.id,
            "label": self.row.label,
            "seeds": len(self.row.seeds),
            "scores": {name: entry.value for name, entry in self.scores.items()},
            "intervals": {name: intervals([entry], patients)[0] for name, entry in self.scores.items()},
            "coverage": {name: entry.coverage for name, entry in self.scores.items()},
            "empty": mistakes.empty,
            "not_english": mistakes.foreign_captions,
            "modalities": mistakes.modalities,
            "by_finding": mistakes.by_finding()[:top],
            "more_often": _as_rows("finding", mistakes.findings(1)[:top]),
            "less_often": _as_rows("finding", mistakes.findings(-1)[:top]),
            "repeated": _as_rows("sentence", mistakes.sentences(top)),
            "mistakes": {
                kind: {"images": mistakes.count("mistake", kind), "worst": mistakes.worst(kind, examples)}
                for kind in KINDS
            },
        }


def _as_rows(heading: str, counts: list[Count]) -> list[dict[str, Any]]:
    return [{heading: each.text, "captions": each.captions, "references": each.references} for each in counts]


@dataclass
class Scorecard:
    """The report on one or two runs. `summary` gives it as JSON."""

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
    """Refuse runs that are not different captions of the same images."""
    for run in runs:
        if run.record.task != "captions":
            raise InputError(f"{display_name(run.record)} predicts concepts. See: harness concepts {run.id[:6]}")
    if len({run.record.ids for run in runs}) > 1 or len({run.record.pictures for run in runs} - {None}) > 1:
        sides = " and ".join(f"{run.record.images:,} of {run.record.split}" for run in runs)
        raise InputError(f"The runs caption different images: {sides}. Give two runs of one board.")
    if len({run.id for run in runs}) < len(runs):
        raise InputError(f"Both names mean the run {runs[0].id}. Give two different runs.")


def scorecard_of(
    workspace: Workspace,
    settings: Settings,
    runs: Sequence[Run],
    single: bool = False,
    read: Mapping[str, Mistakes] | None = None,
) -> Scorecard:
    """As in `compare`, a run stands for all its seeds unless `single` is set. Nothing is stored with the runs.

    `read` holds the mistakes that are known already, by run id.
    """
    check_same_captions(runs)
    evaluations = _on_one_gold(runs)
    context = Context(workspace, runs[0], evaluations[0])
    if not context.gold:
        raise InputError(f"The run came without its gold. Score it here: harness score {runs[0].id[:6]} --data DIR")
    rows = rows_of(workspace, marked_boards(workspace), list(zip(runs, evaluations, strict=True)), single)
    reader, signature = open_reader(workspace, settings)
    scorer = built_in_scorer(workspace, SCORES, context.gold_captions(), {"facts": settings.set.get("facts", {})})
    sides = []
    for run, row in zip(runs, rows, strict=True):
        by_seed = [remembered_scores(workspace, seed, scorer, context) for seed in row.seeds]
        scores = {name: entry_of(row, [each[name] for each in by_seed]) for name in SCORES}
        sides.append(Side(row, run, scores, (read or {}).get(run.id) or _read(reader, run, context)))
    tests = _tests(*sides) if len(sides) == 2 else {}
    notes = [note for side in sides for note in _on_run(side)]
    if foreign := sides[0].mistakes.foreign_references:
        notes.append(f"{foreign:,} of the references are not English, so their images are not covered.")
    if any(test.seed_untested for test in tests.values()):
        notes.append("With one training seed, p covers only the choice of images.")
    if patients := rows[0].patients:
        notes.append(patients.note)
    return Scorecard(sides, tests, context, signature, [*notes, CAUTION])


def _read(reader: Reader, run: Run, context: Context) -> Mistakes:
    captions = context.as_compared([str(prediction["value"]) for prediction in run.predictions()])
    with progress("Reading the captions", len(captions)) as advance:
        return Mistakes(reader, captions, context.gold_captions(), advance)


def _tests(first: Side, second: Side) -> dict[str, Difference]:
    """Of each score that covers some image in both runs."""
    patients = patient_ids([first.row, second.row])
    tests = {
        name: compare(first.scores[name], second.scores[name], higher_is_better=name == "facts", patients=patients)
        for name in SCORES
    }
    return {name: test for name, test in tests.items() if test.p is not None}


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


def _on_run(side: Side) -> list[str]:
    row = side.row
    notes = [f"{row.label} [{mark}]: {why}." for mark, why in row.marks.items()]
    if row.repeats:
        notes.append(
            f"The scores of {row.label} are means of {len(row.repeats)} seeds. The counts and examples are of the run "
            f"{side.run.id[:6]}."
        )
    if foreign := side.mistakes.foreign_captions:
        notes.append(
            f"{foreign:,} captions of {row.label} are not English: facts gives them 0, and no rate covers them."
        )
    for name, entry in side.scores.items():
        if (before := row.value(name)) is not None and not math.isclose(before, entry.value or 0, abs_tol=1e-9):
            notes.append(
                f"The board has {name}={before:.4f} for {row.label}, from another version, other options, seeds or "
                f"gold concepts ({row.scores(name)[0].signature}). --set gives the options."
            )
            break
    return notes
