"""What metrics make of captions that are known to be right, wrong or careless."""

import math
import random
import re
from collections.abc import Sequence
from typing import Any

from ...console import progress
from ...data.split import Split, subset
from ...errors import InputError, Unavailable
from ...execution.scoring.metric_set import MetricSet, ReadyMetric, total_of
from ...execution.scoring.scorer import Scorer
from ...plugins.metric import Scores
from ..errors.reader import Reader
from ..shares import share_of

EDITS = ("side", "modality", "negation", "size")
CONTROLS = ("reference", "constant", "shuffled", "padded")
_PADDING = 3
_MOST_CONSTANTS = 500
# Below this, two scores differ only by rounding.
_SAME_SCORE = 1e-7


class Judges:
    """The metrics under test."""

    def __init__(self, metric_set: MetricSet, split: Split) -> None:
        self._scorer = Scorer(metric_set, "captions", split)
        self.metrics, self.unavailable = self._scorer.metrics, self._scorer.unavailable
        if not self.metrics:
            raise Unavailable("No metric of the protocol can run here. Choose others with --metrics.")

    def scores(self, ready: ReadyMetric, captions: Sequence[str], gold: Split) -> Scores:
        return self._scorer.only(ready, gold).score(captions)[ready.name]

    def merits(self, ready: ReadyMetric, captions: Sequence[str], gold: Split) -> list[float]:
        """Each caption's score, with the sign that makes higher better."""
        sign = 1 if ready.metric.higher_is_better else -1
        return [sign * value for value in self.scores(ready, captions, gold).per_image]

    def preferences(self, ready: ReadyMetric, ones: Sequence[str], others: Sequence[str], gold: Split) -> list[float]:
        """1 where the metric prefers the first caption, 0 the second, 0.5 neither, and NaN where it has no score."""
        gaps = [a - b for a, b in zip(self.merits(ready, ones, gold), self.merits(ready, others, gold), strict=True)]
        return [gap if math.isnan(gap) else 0.5 if abs(gap) <= _SAME_SCORE else float(gap > 0) for gap in gaps]

    def describe(self, ready: ReadyMetric) -> dict[str, Any]:
        return {"signature": ready.signature, "higher_is_better": ready.metric.higher_is_better}


def run_trials(judges: Judges, reader: Reader, split: Split, most: int, seed: int) -> dict[str, dict[str, Any]]:
    """By metric: its trials of each kind of edit, and its score for each control."""
    captions = dict(zip(split.ids, split.captions, strict=True))
    order = [image_id for image_id in split.ids if captions[image_id].strip()]
    if len(order) < 2:
        raise InputError("An audit needs at least two references. Give a larger split or gold file.")
    random.Random(seed).shuffle(order)
    trials = _trials(reader, {image_id: captions[image_id] for image_id in order}, most, seed)
    sample = subset(split, order[: max(most, 2)])
    controls, found = _controls(sample.captions), {}
    with progress("Testing the metrics", len(judges.metrics)) as advance:
        for ready in judges.metrics:
            found[ready.name] = judges.describe(ready) | {
                "edits": {kind: _outcome(judges, ready, split, pairs) for kind, pairs in trials.items()},
                "controls": {name: total_of(judges.scores(ready, each, sample)) for name, each in controls.items()},
            }
            advance(1)
    return found


def _trials(reader: Reader, captions: dict[str, str], most: int, seed: int) -> dict[str, dict[str, tuple[str, str]]]:
    """By kind of edit and image: the right rewording, and the wrong copy."""
    trials: dict[str, dict[str, tuple[str, str]]] = {kind: {} for kind in EDITS}
    for image_id, caption in captions.items():
        edited = reader.edits(caption, seed)
        for kind, wrong in edited["wrong"].items():
            if edited["rewording"] and len(trials[kind]) < most:
                trials[kind][image_id] = edited["rewording"], wrong
        if all(len(each) == most for each in trials.values()):
            break
    return trials


def _outcome(judges: Judges, ready: ReadyMetric, split: Split, pairs: dict[str, tuple[str, str]]) -> dict[str, Any]:
    right, wrong = ([pair[side] for pair in pairs.values()] for side in (0, 1))
    verdicts = judges.preferences(ready, right, wrong, subset(split, list(pairs))) if pairs else []
    covered = [each for each in verdicts if not math.isnan(each)]
    return share_of([each == 1 for each in covered]) | {"ties": covered.count(0.5), "trials": len(pairs)}


def _controls(captions: Sequence[str]) -> dict[str, list[str]]:
    """The captions are in a random order, so those that follow one are of random other images."""

    def later(index: int, count: int) -> list[str]:
        return [captions[(index + step) % len(captions)] for step in range(1, min(count + 1, len(captions)))]

    return {
        "reference": list(captions),
        "constant": [_most_typical(captions[:_MOST_CONSTANTS])] * len(captions),
        "shuffled": [later(index, 1)[0] for index in range(len(captions))],
        "padded": [" ".join([caption, *later(index, _PADDING)]) for index, caption in enumerate(captions)],
    }


def _most_typical(captions: Sequence[str]) -> str:
    words = [set(re.findall(r"\w+", caption.casefold())) for caption in captions]
    overlaps = [sum(len(one & other) / (len(one) + len(other) or 1) for other in words) for one in words]
    return captions[overlaps.index(max(overlaps))]
