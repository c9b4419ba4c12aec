"""A tagger's mistakes, concept by concept."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ...errors import InputError
from ...store.lookup import display_name
from ...store.runs import Evaluation, Run
from ...store.workspace import Workspace
from .breakdowns import MODALITIES
from .cases import latest_evaluation, tagger_of
from .comparison import matching_evaluations
from .context import Context

OTHER = "other_"
"""What the second run's keys start with."""
NO_MODALITY = "none"
_VERDICTS = {"right", "wrong", "missed"}


@dataclass
class ConceptReport:
    runs: Sequence[Run]
    evaluation: Evaluation
    concepts: list[dict[str, Any]]
    """Each that is in the gold or predicted, the most common first."""
    modalities: list[dict[str, Any]]
    """How often a missed modality had another in its place, or none."""
    metric: str | None = None
    """The one that read the labels, where they are not a tagger's own."""

    def summary(self) -> dict[str, Any]:
        about = {"runs": [run.id for run in self.runs], "synthetic": self.evaluation.synthetic}
        return about | {"concepts": self.concepts, "modalities": self.modalities}


def concept_report(workspace: Workspace, runs: Sequence[Run], metric: str | None = None) -> ConceptReport:
    """Of one run, or of two against the same gold. For captions, of the labels that `metric` read in them."""
    evaluations = matching_evaluations(*runs) if len(runs) > 1 else [latest_evaluation(runs[0])]
    scored = [(run, each) for run, each in zip(runs, evaluations, strict=True) if each]
    if len(scored) < len(runs):
        raise InputError(f"The run {runs[0].id} has no scores. Run it on a split that has labels.")
    evaluation = scored[0][1]
    context = Context(workspace, runs[0], evaluation)
    if not context.gold:
        raise InputError(f"The run {runs[0].id} came without its gold labels. Ask for an export with --with-gold.")
    if runs[0].record.task == "concepts" and not metric:
        gold = [set(concepts) for concepts in context.gold.values()]
        predictions = [[set(row["value"]) for row in run.predictions()] for run in runs]
    else:
        metric = metric or next((name for name in evaluation.scores if _verdicts(*scored[0], name)), None)
        verdicts = [_required_verdicts(run, each, metric) for run, each in scored]
        gold = [{*image["right"], *image["missed"]} for image in verdicts[0]]
        predictions = [[{*image["right"], *image["wrong"]} for image in images] for images in verdicts]
    sides = dict(zip(("", OTHER), predictions, strict=False))
    support = Counter(concept for concepts in gold for concept in concepts)
    seen = set(support).union(*(concepts for predicted in sides.values() for concepts in predicted))
    concepts: list[dict[str, Any]] = [
        {"concept": concept, "name": context.names.get(concept), "support": support[concept]}
        for concept in sorted(seen, key=lambda concept: (-support[concept], concept))
    ]
    for prefix, predicted in sides.items():
        right = Counter(concept for ours, theirs in zip(predicted, gold, strict=True) for concept in ours & theirs)
        made = Counter(concept for ours in predicted for concept in ours)
        for row in concepts:
            counts = _counts(row["support"], made[row["concept"]], right[row["concept"]])
            row |= {prefix + name: value for name, value in counts.items()}
    confusions = {prefix: _confusions(predicted, gold) for prefix, predicted in sides.items()}
    modalities = [
        {"gold": MODALITIES[missed], "predicted": MODALITIES.get(given, NO_MODALITY), "support": support[missed]}
        | {f"{prefix}images": counts[missed, given] for prefix, counts in confusions.items()}
        for (missed, given), _ in sum(confusions.values(), Counter()).most_common()
    ]
    return ConceptReport(runs, evaluation, concepts, modalities, metric)


def _verdicts(run: Run, evaluation: Evaluation, metric: str | None) -> list[dict[str, list[str]]]:
    """Each scored image's right, wrong and missed labels. Empty unless the metric is one of `label_scores`."""
    score = evaluation.scores.get(metric or "")
    details = [each for each in run.lines(score.details) if each is not None] if score and score.details else []
    return details if all(isinstance(each, dict) and each.keys() == _VERDICTS for each in details) else []


def _required_verdicts(run: Run, evaluation: Evaluation, metric: str | None) -> list[dict[str, list[str]]]:
    if verdicts := _verdicts(run, evaluation, metric):
        return verdicts
    tagger = f", or give a run of its tagger, {found.label}" if (found := tagger_of(run.record)) else ""
    raise InputError(
        f"{display_name(run.record)} has no labels from {metric or 'any of its metrics'}. For chest findings, run "
        f"harness score {run.id} --metrics findings_f1. Otherwise use harness predictions{tagger}."
    )


def _counts(support: int, predicted: int, right: int) -> dict[str, float | None]:
    return {
        "predicted": predicted,
        "missed": support - right,
        "wrong": predicted - right,
        "precision": right / predicted if predicted else None,
        "recall": right / support if support else None,
        "f1": 2 * right / (support + predicted) if support + predicted else None,
    }


def _confusions(predicted: list[set[str]], gold: list[set[str]]) -> Counter[tuple[str, str]]:
    return Counter(
        (missed, given)
        for ours, theirs in zip(predicted, gold, strict=True)
        for missed in sorted((theirs - ours) & MODALITIES.keys())
        for given in sorted((ours - theirs) & MODALITIES.keys()) or [NO_MODALITY]
    )
