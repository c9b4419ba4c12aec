"""The entries' scores on one part of the images, stored under all that they depend on."""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from ..console import activity, warn
from ..data.files.values import Label
from ..data.split import Split, field_digest, has, subset
from ..disk.writing import digest, digest_bytes, json_lines, parse_json_lines, write_atomically
from ..errors import HarnessError, InputError
from ..execution.job import Job
from ..execution.scoring.metric_set import ReadyMetric, total_of
from ..memory import is_out_of_memory
from ..plugins.metric import Scores
from .folder import Challenge, Part
from .inbox import Arrival, copy_of
from .reading import read_entry

ATTEMPTS = 3
_BATCH_MEGABYTES = 200


class PartScores:
    """Making one checks that the part's labels can be read and that every metric can run."""

    def __init__(self, challenge: Challenge, job: Job, part: Part) -> None:
        self._challenge, self.part, self._spelled = challenge, part, job.dataset.spelled
        task, whole = challenge.draw.task, job.split(challenge.draw.task)
        # Not a slice of the whole split, through which idf and the like would see the other part's labels.
        self.split = Split(part, challenge.ids_of(part), lambda field, ids: getattr(subset(whole, ids), field))
        if not self.split.ids:
            raise InputError(f"{challenge.settings_file}: left_out_images leaves the {part} part empty. Shorten it.")
        try:
            getattr(self.split, task)
        except InputError as error:
            remedy = f"Or list the images without labels under left_out_images in {challenge.settings_file}."
            raise InputError(f"{error}\n{remedy}") from None
        self._metric_set = job.metric_set(challenge.rules.protocol)
        self.metrics, _ = self._metric_set.choose(task, self.split)
        self._folders: dict[str, Path] = {}
        self._totals: dict[str, dict[str, float | None]] = {}

    @property
    def gold(self) -> dict[str, Any]:
        """The labels that the metrics read, by field."""
        fields = ["captions", "references"] if self._challenge.draw.task == "captions" else []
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

    def totals(self, entry: Arrival) -> dict[str, float | None] | None:
        """None until every metric has scored the entry."""
        if entry.predictions not in self._totals:
            try:
                self._totals[entry.predictions] = {ready.name: self._total(entry, ready) for ready in self.metrics}
            except (FileNotFoundError, ValueError):
                return None
        return self._totals[entry.predictions]

    def scores(self, entry: Arrival, ready: ReadyMetric) -> Scores | None:
        try:
            _, stored = parse_json_lines(self._path(entry, ready).read_bytes())
        except (FileNotFoundError, ValueError):
            return None
        return Scores(**stored)

    def fill(self, entries: Sequence[Arrival], retry: bool) -> list[Arrival]:
        """Score what is new, and return the entries that are left without scores."""
        wanted = {entry.predictions: entry for entry in entries if self.totals(entry) is None}
        due = [entry for entry in wanted.values() if retry or len(self._failures(entry)) < ATTEMPTS]
        size = max(1, int(_BATCH_MEGABYTES / self._challenge.rules.max_megabytes))
        for start in range(0, len(due), size):
            self._score_batch(due[start : start + size])
        self._metric_set.release()
        unscored = [entry for entry in entries if self.totals(entry) is None]
        for entry in unscored:
            reasons = self._failures(entry)
            again = "Give --retry to try again." if len(reasons) >= ATTEMPTS else "The next pass tries again."
            warn(" ".join([f"{entry} has no {self.part} score.", *reasons[-1:], again]))
        return unscored

    def _score_batch(self, batch: Sequence[Arrival]) -> None:
        """Metric by metric, so that one model is in memory at a time."""
        candidates: dict[str, list[Label]] = {}
        left = list(batch)
        for ready in [leaf for metric in self.metrics for leaf in [*metric.leaves, metric]]:
            for entry in [entry for entry in left if self.scores(entry, ready) is None]:
                try:
                    if entry.predictions not in candidates:
                        candidates[entry.predictions] = self._candidates(entry)
                    with activity(f"Scoring {entry} with {ready.name}"):
                        self._score(entry, ready, candidates[entry.predictions])
                except Exception as error:
                    if not (isinstance(error, HarnessError | MemoryError) or is_out_of_memory(error)):
                        raise
                    reasons = [*self._failures(entry), str(error) or "It ran out of memory."]
                    write_atomically(self._failure_file(entry), json.dumps(reasons[-ATTEMPTS:]))
                    left.remove(entry)

    def _score(self, entry: Arrival, ready: ReadyMetric, candidates: list[Label]) -> Scores:
        if ready.parts:
            parts = {
                part.name: self.scores(entry, part) or self._score(entry, part, candidates) for part in ready.parts
            }
            scores = ready.combine(parts, len(self.split))
        else:
            # Concept lists are copied, so that one metric's edits cannot reach the next.
            scores = self._metric_set.compute(ready, [each[:] for each in candidates], self.split)
        stored = {name: getattr(scores, name) for name in ("per_image", "total", "statistics", "pooling", "notes")}
        # The total has a line of its own, which is all that most passes read.
        write_atomically(self._path(entry, ready), json_lines([total_of(scores), stored]))
        return scores

    def _candidates(self, entry: Arrival) -> list[Label]:
        copy = copy_of(self._challenge, entry)
        if not copy.is_file() or digest_bytes(copy.read_bytes()) != entry.sha256:
            raise InputError(f"{copy} is missing or has changed. Restore it.")
        # A limit that was lowered since must not undo an entry.
        values, _ = read_entry(copy, entry.name, replace(self._challenge.expected, max_megabytes=512))
        rows = [values[image_id] for image_id in self.split.ids]
        return [row if isinstance(row, str) else list(dict.fromkeys(map(self._spelled, row))) for row in rows]

    def _path(self, entry: Arrival, ready: ReadyMetric) -> Path:
        if ready.name not in self._folders:
            self._folders[ready.name] = self._challenge.private / "scores" / self.key(ready)
        return self._folders[ready.name] / f"{entry.predictions}.jsonl"

    def _total(self, entry: Arrival, ready: ReadyMetric) -> float | None:
        with self._path(entry, ready).open("rb") as file:
            return json.loads(file.readline())

    def _failure_file(self, entry: Arrival) -> Path:
        key = digest(entry.predictions, [self.key(ready) for ready in self.metrics])[:32]
        return self._challenge.private / "scores" / "failures" / f"{key}.json"

    def _failures(self, entry: Arrival) -> list[str]:
        path = self._failure_file(entry)
        return json.loads(path.read_bytes()) if path.exists() else []
