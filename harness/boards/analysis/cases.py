"""A run image by image: the gold label, the prediction, its scores, and the tags that guided it."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from ...data.files.values import Label
from ...errors import InputError, suggest
from ...store.runs import Ancestor, Evaluation, Run, RunRecord, list_runs
from ...store.workspace import Workspace
from .context import Context


@dataclass
class Case:
    """One image of a run."""

    id: str
    gold: Label | None
    prediction: Label
    scores: dict[str, float | None]
    """None where a metric leaves the image out."""
    tags: list[str] | None = None
    details: dict[str, Any] = field(default_factory=dict)
    """What a metric says beside its score, such as a judge's reply."""
    references: list[Label] = field(default_factory=list)
    """All the gold captions, where there are several. `gold` is the first."""

    @property
    def mistakes(self) -> dict[str, list[str]]:
        """Of concepts: those that it "missed", and those that are "wrong"."""
        if self.gold is None or isinstance(self.gold, str):
            return {}
        return {
            "missed": [concept for concept in self.gold if concept not in self.prediction],
            "wrong": [concept for concept in self.prediction if concept not in self.gold],
        }

    def without_gold(self) -> "Case":
        """Without the metrics' details too, since a judge's reply may quote the reference."""
        return replace(self, gold=None, references=[], details={})

    def summary(self) -> dict[str, Any]:
        fields = {
            "id": self.id,
            "gold": self.gold,
            "prediction": self.prediction,
            **self.mistakes,
            "scores": self.scores,
        }
        optional = {"tags": self.tags, "details": self.details or None, "references": self.references or None}
        return fields | {key: value for key, value in optional.items() if value is not None}


@dataclass
class RunCases:
    """Every image of a run, under its latest scoring."""

    run: Run
    evaluation: Evaluation | None
    context: Context
    cases: list[Case]

    @classmethod
    def of(cls, workspace: Workspace, run: Run, sort: str | None = None) -> "RunCases":
        """In the order of the split, or with the worst by the metric `sort` first."""
        evaluation = latest_evaluation(run)
        context = Context(workspace, run, evaluation)
        cases = cases_of(workspace, run, evaluation, context)
        return cls(run, evaluation, context, worst_first(cases, sort, evaluation) if sort else cases)


class GuidingTags:
    """The tags that guided or prompted a run's captions."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def of(self, run: Run) -> list[list[str]] | None:
        """As the run stored them. One that stored none borrows them from its tagger's own run, if there is one."""
        record = run.record
        if record.tags:
            return run.lines(record.tags)
        tagger = tagger_of(record)
        twin = tagger and self._tagger_runs.get((tagger.key, record.ids, record.pictures))
        return [list(row["value"]) for row in twin.predictions()] if twin else None

    @cached_property
    def _tagger_runs(self) -> dict[tuple[str, str, str | None], Run]:
        runs = (run for run in list_runs(self._workspace, quiet=True) if run.record.task == "concepts")
        return {(r.record.lineage[-1].key, r.record.ids, r.record.pictures): r for r in runs if r.record.lineage}


def tagger_of(record: RunRecord) -> Ancestor | None:
    """The part that gave a captioner its tags."""
    parts = record.lineage if record.task == "captions" else []
    return next((part for part in parts if part.label == record.options.get("tags")), None)


def latest_evaluation(run: Run) -> Evaluation | None:
    return run.evaluations[-1] if run.evaluations else None


def metrics_in_order(evaluation: Evaluation) -> list[str]:
    return list(dict.fromkeys([*evaluation.ranking, *evaluation.scores, *evaluation.unavailable]))


def cases_of(workspace: Workspace, run: Run, evaluation: Evaluation | None, context: Context) -> list[Case]:
    """In the order of the split."""
    cases = [Case(row["id"], context.gold.get(row["id"]), row["value"], {}) for row in run.predictions()]
    for case in cases:
        if len(references := context.references(case.id)) > 1:
            case.references = references
    for case, tags in zip(cases, GuidingTags(workspace).of(run) or [], strict=False):
        case.tags = tags
    for name in metrics_in_order(evaluation) if evaluation else []:
        if evaluation and (score := evaluation.scores.get(name)):
            for case, value in zip(cases, run.per_image(score), strict=True):
                case.scores[name] = None if math.isnan(value) else value
            for case, said in zip(cases, run.lines(score.details) if score.details else [], strict=False):
                case.details[name] = said
    return cases


def worst_first(cases: list[Case], metric: str, evaluation: Evaluation | None) -> list[Case]:
    """The images that the metric leaves out come last."""
    if evaluation is None or metric not in cases[0].scores:
        raise InputError(f"--sort {metric}: the run has no such score. {suggest(metric, cases[0].scores)}")
    direction = 1 if evaluation.scores[metric].higher_is_better else -1
    return sorted(cases, key=lambda case: (case.scores[metric] is None, direction * (case.scores[metric] or 0)))
