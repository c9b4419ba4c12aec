"""`harness verify`: the same captions and checkpoints through our metrics and through the organizers' libraries."""

import json
import math
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..console import say, warn
from ..data.run_file import Reading, read_run_file
from ..errors import InputError, Unavailable
from ..execution.job import Job
from ..execution.lists import as_split
from ..execution.scoring.metric_set import MetricSet, ReadyMetric
from ..toolkit.checkpoints.finding import locate
from .verify_environment import reference_python, run

TOLERANCES = {"bertscore": 1e-5, "bleurt": 1e-5, "rouge1": 1e-6}
TOLERANCES |= dict.fromkeys(["chexbert", "chexbert:macro", "chexbert5", "chexbert5:macro"], 1e-9)
SAMPLE_SIZE = 32

# Synthetic (candidate, reference) pairs for the places where library versions have differed.
_AWKWARD = {
    "(too long)": ("a small round nodule in the left lung " * 75, "Two nodules lie near the hilum. " * 45),
    "(not ASCII)": ("Röntgen: 3.5 × 2 cm² “mass”, ακτίνα", "Épanchement pleural de 12 mm – flèche."),
    "(odd spaces)": ("  axial - view  of\tthe liver ", "Axial view.\nThe liver\u00a0is enlarged."),
    "(no words)": ("...", "Frontal radiograph."),
    "(one empty)": ("", "Frontal radiograph."),
    "(both empty)": ("", ""),
}


@dataclass(frozen=True)
class Comparison:
    """How far one metric's scores are from the reference library's."""

    metric: str
    signature: str
    pairs: int
    difference: float
    """The largest, which is at the image `at`."""
    at: str
    tolerance: float
    passed: bool


def verify(job: Job, run_file: Path | None) -> list[Comparison]:
    """Score a sample of the job's split both ways, and compare each metric."""
    split = job.split("captions")
    metric_set = job.metric_set(job.settings.protocol or job.dataset.protocol(split))
    metrics = _choose(metric_set, job.settings.metrics)
    size = job.settings.limit or SAMPLE_SIZE
    if run_file:
        candidates = list(map(str, read_run_file(run_file, job.dataset, split.name, size, Reading("captions")).values))
    else:
        candidates = [*split.captions[1:size], split.captions[0]]
    ids = [*split.ids[:size], *_AWKWARD]
    candidates = [*candidates, *(candidate for candidate, _ in _AWKWARD.values())]
    references = [*split.captions[:size], *(reference for _, reference in _AWKWARD.values())]
    sample = as_split({"captions": list(references)}, len(ids))
    python = reference_python(job.workspace)
    comparisons = []
    for ready in metrics:
        say(f"Scoring {len(ids)} pairs with {ready.name}, both ways")
        scores = metric_set.compute(ready, candidates, sample)
        ours = [*scores.per_image] if scores.total is None else [*scores.per_image, scores.total]
        theirs = _reference_scores(python, ready, candidates, references)
        # NaN is smaller than nothing, so it would slip through a plain maximum.
        gaps = [math.inf if math.isnan(a - b) else abs(a - b) for a, b in zip(ours, theirs, strict=True)]
        worst, tolerance = max(gaps), TOLERANCES[ready.name]
        at = [*ids, "(the total)"][gaps.index(worst)]
        comparisons.append(Comparison(ready.name, ready.signature, len(ids), worst, at, tolerance, worst <= tolerance))
    return comparisons


def _choose(metric_set: MetricSet, named: list[str] | None) -> list[ReadyMetric]:
    if unknown := [name for name in named or [] if name not in TOLERANCES]:
        raise InputError(f"verify has no reference for {', '.join(unknown)}. Choose from: {', '.join(TOLERANCES)}.")
    chosen = []
    for name in named or [name for name in TOLERANCES if name in metric_set.protocol.captions]:
        options = metric_set.instance(name).options.model_dump()
        if options.get("uncertain") == "absent" or options.get("labels") == 13 or options.get("average") == "example":
            raise InputError(f"f1chexbert does not compute that. Verify {name} with its default options.")
        if options.get("numbers", "token") != "token":
            raise InputError(f'No evaluator spells numbers out. Verify {name} with numbers = "token".')
        try:
            chosen.append(metric_set.ready(name))
        except Unavailable as error:
            if named:
                raise Unavailable(f"{name} cannot run: {error}") from error
            warn(f"{name} is NOT verified. {error}")
    if not chosen:
        raise Unavailable(f"Nothing can be verified here. Give --metrics with some of: {', '.join(TOLERANCES)}.")
    return chosen


def _reference_scores(python: Path, ready: ReadyMetric, candidates: list[str], references: list[str]) -> list[float]:
    options: dict[str, Any] = ready.metric.options.model_dump()
    if "model" in options:
        options |= {"model": str(locate(options["model"])), "device": ready.metric.device}
    if "tokens" in options:
        options["tokens"] = str(locate(options["tokens"]))
    request = {"metric": ready.name, "options": options, "candidates": candidates, "references": references}
    with tempfile.TemporaryDirectory() as folder:
        asked, answered = Path(folder, "request.json"), Path(folder, "answer.json")
        asked.write_text(json.dumps(request))
        script = Path(__file__).with_name("verify_reference.py")
        run([python, "-I", script, asked, answered], f"The organizers' library failed on {ready.name}")
        return json.loads(answered.read_bytes())
