"""The entries' scores on one part of the images, stored under all that they depend on."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from ..console import warn
from ..data.files.values import Label
from ..data.split import Split, field_digest, has, subset
from ..disk.writing import digest, digest_bytes, json_lines, parse_json_lines, write_atomically
from ..errors import InputError, Unavailable
from ..execution.job import Job
from ..execution.scoring.metric_set import MetricSet, ReadyMetric, total_of
from ..execution.scoring.scorer import Scorer
from ..plugins.metric import Scores
from .folder import MOST_MEGABYTES, Challenge, Part
from .inbox import Arrival, copy_of
from .reading import read_entry

ATTEMPTS = 3
_BATCH_MEGABYTES = 200


class PartScores:
    """The scores on the public or the private images. Making one checks the labels, and that every metric can run."""

    def __init__(self, challenge: Challenge, job: Job, part: Part) -> None:
        self.challenge, self.part, self._dataset = challenge, part, job.dataset
        task, whole = challenge.draw.task, job.split(challenge.draw.task)
        # A reference may have become blank since the draw.
        blank = set(job.dataset.without_reference(whole.name) if task == "captions" else ())
        ids = [image_id for image_id in challenge.ids_of(part) if image_id not in blank]
        # Not a slice of the whole split, through which idf and the like would see the other part's labels.
        self.split = Split(part, ids, lambda field, ids: getattr(subset(whole, ids), field))
        if not self.split.ids:
            raise InputError(f"{challenge.settings_file}: left_out_images leaves the {part} part empty. Shorten it.")
        try:
            getattr(self.split, task)
        except InputError as error:
            remedy = f"Or list the images without labels under left_out_images in {challenge.settings_file}."
            raise InputError(f"{error}\n{remedy}") from None
        metric_set = job.metric_set(challenge.rules.protocol)
        self.scorer = Scorer(metric_set, task, self.split, names=_suited(metric_set, metric_set.names(task), whole))
        self.metrics = self.scorer.metrics
        self.sections = job.dataset.gold_sections(whole.name) if task == "captions" else ()
        self._folders: dict[str, Path] = {}
        self._totals: dict[str, dict[str, float | None]] = {}

    @property
    def gold(self) -> dict[str, Any]:
        """The labels that the metrics read, by field."""
        fields = ["captions", "references"] if self.challenge.draw.task == "captions" else []
        if not fields or any(leaf.metric.uses_concepts for ready in self.metrics for leaf in ready.leaves):
            fields += ["concepts", "manual_concepts"]
        return {field: getattr(self.split, field) for field in fields if has(self.split, field)}

    @cached_property
    def labels(self) -> str:
        """The digest of all that the metrics read from this part."""
        gold = self.gold
        for field in gold.keys() & {"concepts", "manual_concepts"}:
            # A dataset spells a label as it first writes it, which may be in the other part.
            gold[field] = [[concept.upper() for concept in row] for row in gold[field]]
        needs_images = any(ready.needs_images for ready in self.metrics)
        return digest(self.split.ids, gold, field_digest(self.split, "images") if needs_images else None)

    def key(self, ready: ReadyMetric) -> str:
        return digest(self.labels, ready.code)[:24]

    def compared(self, predictions: list[Any]) -> list[Any]:
        """The predictions as the metrics see them, which is as under `harness score`."""
        if self.challenge.draw.task == "captions":
            return self._dataset.matching_sections(self.challenge.rules.split, predictions)
        return [list(dict.fromkeys(map(self._dataset.spelled, concepts))) for concepts in predictions]

    def folder(self, ready: ReadyMetric) -> Path:
        """Where the metric's scores lie, in a file for each set of predictions."""
        if ready.name not in self._folders:
            self._folders[ready.name] = self.challenge.private / "scores" / self.key(ready)
        return self._folders[ready.name]

    def totals(self, entry: Arrival) -> dict[str, float | None] | None:
        """None until every metric has scored the entry."""
        if entry.predictions not in self._totals:
            stored = _StoredEntry(self, entry)
            with suppress(FileNotFoundError, ValueError):
                self._totals[entry.predictions] = {ready.name: stored.total(ready) for ready in self.metrics}
        return self._totals.get(entry.predictions)

    def scores(self, entry: Arrival, ready: ReadyMetric) -> Scores:
        return _StoredEntry(self, entry).load(ready)

    def fill(self, entries: Sequence[Arrival], retry: bool) -> list[Arrival]:
        """Score what is new, and return the entries that are left without scores."""
        wanted = {entry.predictions: entry for entry in entries if self.totals(entry) is None}
        due = [entry for entry in wanted.values() if retry or len(_StoredEntry(self, entry).failures()) < ATTEMPTS]
        size = max(1, int(_BATCH_MEGABYTES / self.challenge.rules.max_megabytes))
        for start in range(0, len(due), size):
            self.scorer.fill([_StoredEntry(self, entry) for entry in due[start : start + size]])
        self.scorer.metric_set.release()
        unscored = [entry for entry in entries if self.totals(entry) is None]
        for entry in unscored:
            reasons = _StoredEntry(self, entry).failures()
            again = "Give --retry to try again." if len(reasons) >= ATTEMPTS else "The next pass tries again."
            warn(" ".join([f"{entry} has no {self.part} score.", *reasons[-1:], again]))
        return unscored


def _suited(metric_set: MetricSet, names: Sequence[str], gold: Split) -> list[str]:
    """The labels may cease to suit a metric. That must not stop the contest, unless it is the one that ranks."""
    suited = list(names[:1])
    for name in names[1:]:
        try:
            metric_set.instance(name).check_gold(gold)
            suited.append(name)
        except Unavailable as error:
            warn(f"{name} is left out of the contest. {error}")
    return suited


class _StoredEntry:
    """A team's file as an entry of a `Scorer`."""

    def __init__(self, part: PartScores, arrival: Arrival) -> None:
        self._part, self._arrival, self.label = part, arrival, str(arrival)
        self._candidates: list[Label] = []

    def candidates(self) -> list[Label]:
        if not self._candidates:
            challenge, arrival = self._part.challenge, self._arrival
            copy = copy_of(challenge, arrival)
            if not copy.is_file() or digest_bytes(copy.read_bytes()) != arrival.sha256:
                raise InputError(f"{copy} is missing or has changed. Restore it.")
            # A limit that was lowered since must not undo an entry.
            values, _ = read_entry(copy, arrival.name, replace(challenge.expected, max_megabytes=MOST_MEGABYTES))
            self._candidates = self._part.compared([values[image_id] for image_id in self._part.split.ids])
        return self._candidates

    def has(self, ready: ReadyMetric) -> bool:
        with suppress(FileNotFoundError, ValueError):
            return bool(self.load(ready))
        return False

    def load(self, ready: ReadyMetric) -> Scores:
        _, fields = parse_json_lines(self._file(ready).read_bytes())
        return Scores(**fields)

    def total(self, ready: ReadyMetric) -> float | None:
        with self._file(ready).open("rb") as file:
            return json.loads(file.readline())

    def keep(self, ready: ReadyMetric, scores: Scores) -> None:
        # The total has a line of its own, which is all that most passes read.
        content = json_lines([total_of(scores), vars(scores)]).encode("utf-8", "backslashreplace")
        write_atomically(self._file(ready), content)

    def fail(self, error: Exception) -> None:
        reasons = [*self.failures(), str(error) or "It ran out of memory."]
        write_atomically(self._failure_file(), json.dumps(reasons[-ATTEMPTS:]))

    def failures(self) -> list[str]:
        """Why its latest attempts failed."""
        path = self._failure_file()
        return json.loads(path.read_bytes()) if path.exists() else []

    def _file(self, ready: ReadyMetric) -> Path:
        return self._part.folder(ready) / f"{self._arrival.predictions}.jsonl"

    def _failure_file(self) -> Path:
        key = digest(self._arrival.predictions, [self._part.key(ready) for ready in self._part.metrics])[:32]
        return self._part.challenge.private / "scores" / "failures" / f"{key}.json"
