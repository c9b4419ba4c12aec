"""Scoring a stored run and putting it on its board."""

import math
import re
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ..console import warn
from ..data.dataset import Dataset
from ..data.split import Split
from ..errors import HarnessError
from ..plugins.blame import blame
from ..plugins.metric import Scores
from ..settings import Settings
from ..store.disk import digest, digest_bytes, write_atomically
from ..store.gold import save_gold
from ..store.runs import Damaged, Evaluation, Run, ScoreRecord, now, save_evaluation
from .scorer import ReadyMetric, Scorer, as_scores, compute

if TYPE_CHECKING:
    from .cluster import Cluster


class Recorder:
    """Scores runs of one task on one split. Making one checks the metrics, before any inference."""

    def __init__(
        self, scorer: Scorer, dataset: Dataset, split: Split, task: str, settings: Settings, cluster: "Cluster | None"
    ) -> None:
        self._scorer, self._dataset, self._split, self._task = scorer, dataset, split, task
        self._settings, self._cluster, self._workspace = settings, cluster, dataset.workspace
        self.metrics, self.unavailable = scorer.choose(task, split)
        for name, reason in self.unavailable.items():
            warn(f"{name} is left empty. {reason}")

    @cached_property
    def _gold(self) -> str:
        return save_gold(self._workspace, self._split, self._task)

    def record(self, run: Run) -> Evaluation | None:
        if not self.metrics:
            warn(f"No metric of {self._scorer.protocol.name} can run, so the run {run.id} is stored without scores.")
            return None
        candidates = [row["value"] for row in run.predictions()]
        scores: dict[str, ScoreRecord] = {}
        try:
            for ready in self.metrics:
                unconfirmed = ready.metric.unconfirmed or ready.name in self._scorer.protocol.unconfirmed
                scores[ready.name] = self._score(run, ready, candidates).model_copy(update={"unconfirmed": unconfirmed})
        except HarnessError as error:
            error.args = (f"{error}\nThe predictions are kept as the run {run.id}; repeat the command to score them.",)
            raise
        for name, score in scores.items():
            for note in score.notes:
                warn(f"{name}: {note}")
        evaluation = Evaluation(
            dataset=self._dataset.name,
            dataset_path=str(self._dataset.root),
            synthetic=self._dataset.synthetic,
            protocol=self._scorer.protocol.name,
            ranking=list(dict.fromkeys([*getattr(self._scorer.protocol, self._task), *scores])),
            gold=self._gold,
            label_files=self._dataset.label_digests([*run.record.learned_from, *self._gold_fields(run)]),
            time=now(),
            scores=scores,
            unavailable=self.unavailable,
            arguments=self._arguments(),
        )
        save_evaluation(self._workspace, run, evaluation)
        return evaluation

    def _gold_fields(self, run: Run) -> list[str]:
        concepts = ["concepts", "manual_concepts"] if self._task == "concepts" or run.record.oracle else []
        return [f"{self._split.name}.{field}" for field in [self._task, *concepts]]

    def _arguments(self) -> list[str]:
        settings = self._settings
        arguments = ["--protocol", self._scorer.protocol.name]
        arguments += ["--metrics", ",".join(settings.metrics)] if settings.metrics else []
        arguments += ["--numbers", settings.numbers] if settings.numbers else []
        for metric, options in settings.set.items():
            for option, value in options.items():
                arguments += ["--set", f"{metric}.{option}={value}"]
        return arguments

    def _score(self, run: Run, ready: ReadyMetric, candidates: list[Any]) -> ScoreRecord:
        pictures = self._split._digest("images") if ready.needs_images else None
        key = digest(run.record.predictions, ready.code, self._gold, pictures)
        file = f"scores/{re.sub(r'[^A-Za-z0-9_]+', '_', ready.name)[:60]}-{key[:12]}.txt"
        memo = f"score:{run.id}:{file}"
        if record := self._stored(run, file, memo):
            return record
        scores = self._compute(run, ready, candidates)
        counted = [value for value in scores.per_image if not math.isnan(value)]
        mean = math.fsum(counted) / len(counted) if counted else None
        content = "".join(f"{value!r}\n" for value in scores.per_image).encode()
        write_atomically(run.folder / file, content)
        record = ScoreRecord(
            value=mean if scores.total is None else scores.total,
            signature=ready.signature,
            signature_id=ready.signature_id,
            file=file,
            sha256=digest_bytes(content),
            is_mean=scores.total is None,
            notes=list(scores.notes),
        )
        # Remembered now, so that a later metric's failure does not cost this one.
        self._workspace.cache.put(memo, record.model_dump_json().encode())
        return record

    def _stored(self, run: Run, file: str, memo: str) -> ScoreRecord | None:
        known = [score for evaluation in run.evaluations for score in evaluation.scores.values() if score.file == file]
        if remembered := self._workspace.cache.get(memo):
            known.append(ScoreRecord.model_validate_json(remembered))
        for record in known:
            try:
                run.read(record.file, record.sha256)
            except Damaged:
                continue
            return record
        return None

    def _compute(self, run: Run, ready: ReadyMetric, candidates: list[Any]) -> Scores:
        metric = ready.metric
        if ready.parts:
            records = {part.name: self._score(run, part, candidates) for part in ready.parts}
            parts = {
                name: Scores(run.per_image(record), None if record.is_mean else record.value)
                for name, record in records.items()
            }
            with blame(type(metric), "combine"):
                return as_scores(metric, metric.combine(parts), len(candidates))
        if self._cluster and metric.separable:
            return self._cluster.score(self._scorer.protocol.name, ready, self._split, candidates)
        # Concept lists are copied, so that one metric's edits cannot reach the next.
        return compute(metric, [candidate[:] for candidate in candidates], self._split)
