"""One run as `harness show` describes it."""

import shlex
from dataclasses import dataclass
from typing import Any

from ...store.lookup import display_name
from ...store.runs import Run
from ...store.workspace import Workspace
from ..collapse import add_variety, constant_row, judge_against
from ..finding import patients_on_boards, run_marks, with_repeats
from ..model import Board, Row
from ..uncertainty import Uncertainty
from .cases import Case, cases_of, metrics_in_order
from .context import Context


@dataclass
class Scoring:
    """One of the run's evaluations."""

    own: Row
    with_seeds: Row
    intervals: dict[str, tuple[float, float] | None]
    """Of the run alone."""
    metric: str | None
    """The first that it has."""


class Standing:
    """A run with its marks, the intervals of each of its scorings, and its best and worst images."""

    def __init__(self, workspace: Workspace, boards: list[Board], run: Run) -> None:
        self.run, self.marks = run, run_marks(workspace, boards, run)
        self._workspace, uncertainty = workspace, Uncertainty(workspace)
        self.scorings = []
        for evaluation in run.evaluations:
            own = Row(run, evaluation, display_name(run.record))
            own.patients = patients_on_boards(boards, [own])
            add_variety([own], workspace)
            intervals = {name: uncertainty.intervals([own], name).get(own) for name in evaluation.scores}
            metric = next((name for name in metrics_in_order(evaluation) if own.value(name) is not None), None)
            scoring = Scoring(own, with_repeats(boards, own), intervals, metric)
            for baseline in filter(None, map(constant_row, boards)):
                if metric and baseline.run.record.ids == run.record.ids and baseline.evaluation.agrees_with(evaluation):
                    judge_against(baseline, [scoring.with_seeds], metric, uncertainty)
            self.scorings.append(scoring)
        self.latest = self.scorings[-1] if self.scorings else None
        self.context = Context(workspace, run, self.latest.own.evaluation if self.latest else None)

    def examples(self, count: int) -> dict[str, list[Case]]:
        """The "best" and the "worst" images, by the latest scoring's first metric."""
        if not (count and self.latest and (metric := self.latest.metric)):
            return {"best": [], "worst": []}
        cases = cases_of(self._workspace, self.run, self.latest.own.evaluation, self.context)
        scored = (case for case in cases if case.scores[metric] is not None)
        direction = self.latest.own.direction(metric)
        ordered = sorted(scored, key=lambda case: -direction * (case.scores[metric] or 0))
        best = ordered[: min(count, (len(ordered) + 1) // 2)]
        return {"best": best, "worst": ordered[len(best) :][::-1][:count]}

    @property
    def commands(self) -> list[str]:
        return commands_of(self.run)

    def summary(self, examples: int) -> dict[str, Any]:
        record = self.run.record
        return (
            self.run.summary(self.latest.own.evaluation if self.latest else None)
            | record.model_dump(include={"created", "seconds", "learned_from", "lineage", "environment"})
            | {
                "folder": str(self.run.folder),
                "marks": self.marks,
                "distinct": self.latest and self.latest.own.distinct,
                "copied": self.latest and self.latest.own.copied,
                "evaluations": [_summary(scoring) for scoring in self.scorings],
                "commands": self.commands,
            }
            | {end: [case.summary() for case in cases] for end, cases in self.examples(examples).items()}
        )


def commands_of(run: Run) -> list[str]:
    """The command lines that reproduce a run and each of its scorings. None does for a run from Python's memory."""
    record = run.record
    if not record.command:
        return []
    commands = []
    for each in run.evaluations:
        command = [*record.command, *each.arguments]
        # The same predictions may have been scored against another gold file or folder since.
        if "--data" in command and each.dataset_path != record.environment.get("dataset_path", each.dataset_path):
            command[command.index("--data") + 1] = each.dataset_path
        commands.append(command)
    return list(dict.fromkeys(shlex.join(["harness", *command]) for command in commands or [record.command]))


def _summary(scoring: Scoring) -> dict[str, Any]:
    evaluation, seeds = scoring.own.evaluation, scoring.with_seeds
    shown = {"value", "signature", "unconfirmed", "caveat", "notes", "revisions", "higher_is_better", "covered"}
    return evaluation.model_dump(include={"dataset", "synthetic", "protocol", "time", "unavailable"}) | {
        "scores": {
            name: score.model_dump(include=shown) | {"interval": scoring.intervals[name]}
            for name, score in evaluation.scores.items()
        },
        "seeds": {seed.run.id: seed.run.summary(seed.evaluation)["scores"] for seed in seeds.seeds},
        "beats_constant": seeds.beats_constant,
    }
