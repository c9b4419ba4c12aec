"""Scoring a stored run and putting it on its board."""

import math
import re
from collections.abc import Callable, Sequence
from functools import cached_property

from ...console import activity, warn
from ...data.dataset import Dataset
from ...data.files.values import Label
from ...data.gold_file import gold_columns
from ...data.run_file import warn_if_gold
from ...data.split import Split, field_digest, has, numbered
from ...disk.writing import digest, digest_bytes, write_atomically
from ...errors import HarnessError
from ...plugins.metric import Scores
from ...plugins.options import checkpoint_names
from ...store.damage import Damaged
from ...store.gold import save_gold
from ...store.records import Evaluation, ScoreRecord, StoredFile
from ...store.runs import Run, now, save_evaluation, store_lines
from ...store.variety import training_wordings, variety_of
from ...toolkit.checkpoints.finding import revisions
from ..settings import Settings, scoring_arguments
from .metric_set import MetricSet, ReadyMetric, total_of, warn_of_notes

Compute = Callable[[MetricSet, ReadyMetric, Split, Sequence[Label]], Scores]


class RunScorer:
    """Scores runs of one task on one split. Making one checks the metrics, before any inference."""

    def __init__(
        self, metric_set: MetricSet, dataset: Dataset, split: Split, task: str, settings: Settings, compute: Compute
    ) -> None:
        self._last_notes: dict[str, list[str]] = {}
        self._metric_set, self._dataset, self._split, self._task = metric_set, dataset, split, task
        self._settings, self._score_with, self._workspace = settings, compute, dataset.workspace
        self._scored: dict[str, ScoreRecord] = {}
        self._latest: tuple[str, list[Label]] = "", []
        self.metrics, self.unavailable = metric_set.choose(task, split)
        for name, reason in self.unavailable.items():
            warn(f"{name} is left empty. {reason}")

    @cached_property
    def _gold(self) -> str:
        return save_gold(self._workspace, self._split, self._task)

    @cached_property
    def _training(self) -> set[str] | None:
        return training_wordings(self._dataset)

    def record(self, runs: Sequence[Run]) -> list[Evaluation | HarnessError | None]:
        """Metric by metric over all the runs, so that one model is in memory at a time, and is loaded once."""
        failures: dict[str, HarnessError] = {}
        try:
            for ready in [leaf for metric in self.metrics for leaf in [*metric.leaves, metric]]:
                for run in (run for run in runs if run.id not in failures):
                    try:
                        self._score(run, ready)
                    except HarnessError as error:
                        kept = f"The predictions are kept as the run {run.id}; repeat the command to score them."
                        error.args = (f"{error}\n{kept}",)
                        failures[run.id] = error
        finally:
            self._metric_set.release()
        return [failures.get(run.id) or self._record(run) for run in runs]

    def _record(self, run: Run) -> Evaluation | None:
        if not self.metrics:
            warn(
                f"No metric of {self._metric_set.protocol.name} can run, so the run {run.id} is stored without scores."
            )
            return None
        if not run.record.oracle:
            predicted = dict(zip(self._split.ids, self._candidates(run), strict=True))
            warn_if_gold(run.record.label, predicted, self._split, self._task)
        scores: dict[str, ScoreRecord] = {}
        for ready in self.metrics:
            unconfirmed = ready.metric.unconfirmed or ready.name in self._metric_set.protocol.unconfirmed
            scores[ready.name] = self._score(run, ready).model_copy(update={"unconfirmed": unconfirmed})
        notes = {name: [*score.notes, score.caveat] for name, score in scores.items()}
        # The runs of a sweep often have the same notes.
        if notes != self._last_notes:
            warn_of_notes(notes)
        self._last_notes = notes
        evaluation = Evaluation(
            dataset=self._dataset.name,
            dataset_path=str(self._dataset.root),
            synthetic=self._dataset.synthetic,
            protocol=self._metric_set.protocol.name,
            ranking=list(dict.fromkeys([*getattr(self._metric_set.protocol, self._task), *scores])),
            gold=self._gold,
            gold_columns=gold_columns(self._dataset, self._split.name, self._task),
            label_files=self._dataset.label_digests([*run.record.learned_from, *self._gold_fields(run)]),
            time=now(),
            scores=scores,
            unavailable=self.unavailable,
            arguments=scoring_arguments(self._settings, self._metric_set.protocol.name),
            variety=variety_of(self._candidates(run), self._training) if self._task == "captions" else None,
            groups=self._store_groups(run),
        )
        save_evaluation(self._workspace, run, evaluation)
        return evaluation

    def _store_groups(self, run: Run) -> StoredFile | None:
        """As numbers, so that no patient's id reaches a run or an export."""
        if self._split.groups is None:
            return None
        rows = numbered(self._split.groups)
        return store_lines(run.folder, f"scores/groups-{digest(rows)[:12]}.jsonl", rows)

    def _concepts_read(self, ready: ReadyMetric) -> list[str]:
        """The digests of the gold concepts, for a caption metric whose scores depend on them."""
        if not (any(leaf.metric.uses_concepts for leaf in ready.leaves) and has(self._split, "concepts")):
            return []
        return [field_digest(self._split, field) for field in ("concepts", "manual_concepts")]

    def _gold_fields(self, run: Run) -> list[str]:
        reads_concepts = self._task == "concepts" or run.record.oracle or any(map(self._concepts_read, self.metrics))
        concepts = ["concepts", "manual_concepts"] if reads_concepts else []
        return [f"{self._split.name}.{field}" for field in [self._task, *concepts]]

    def _candidates(self, run: Run) -> list[Label]:
        if self._latest[0] != run.id:
            self._latest = run.id, [row["value"] for row in run.predictions()]
        return self._latest[1]

    def _score(self, run: Run, ready: ReadyMetric) -> ScoreRecord:
        pictures = field_digest(self._split, "images") if ready.needs_images else None
        key = digest(run.record.predictions, ready.code, self._gold, pictures, *self._concepts_read(ready))
        file = f"scores/{re.sub(r'[^A-Za-z0-9_]+', '_', ready.name)[:60]}-{key[:12]}.txt"
        memo = f"score:{run.id}:{file}"
        if memo not in self._scored:
            self._scored[memo] = self._stored(run, file, memo) or self._store(run, ready, file, memo)
        return self._scored[memo]

    def _store(self, run: Run, ready: ReadyMetric, file: str, memo: str) -> ScoreRecord:
        with activity(f"Scoring {run.id} with {ready.name}"):
            scores = self._compute(run, ready)
        content = "".join(f"{value!r}\n" for value in scores.per_image).encode()
        write_atomically(run.folder / file, content)

        def beside(kind: str, rows: Sequence[object] | None) -> StoredFile | None:
            return None if rows is None else store_lines(run.folder, f"{file.removesuffix('.txt')}.{kind}.jsonl", rows)

        concepts = self._concepts_read(ready)
        record = ScoreRecord(
            value=total_of(scores),
            signature=ready.signature,
            signature_id=digest(ready.signature_id, concepts)[:16] if concepts else ready.signature_id,
            file=file,
            sha256=digest_bytes(content),
            is_mean=scores.total is None,
            notes=list(scores.notes),
            revisions=revisions(checkpoint_names(ready.metric.options)),
            pooling=scores.pooling,
            statistics=beside("statistics", scores.statistics),
            details=beside("details", scores.details),
            caveat=ready.metric.caveat,
            higher_is_better=ready.metric.higher_is_better,
            covered=sum(not math.isnan(value) for value in scores.per_image),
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
                for name, sha256 in record.files.items():
                    run.read(name, sha256)
            except Damaged:
                continue
            return record
        return None

    def _compute(self, run: Run, ready: ReadyMetric) -> Scores:
        if ready.parts:
            records = {part.name: self._score(run, part) for part in ready.parts}
            parts = {
                name: Scores(run.per_image(record), None if record.is_mean else record.value)
                for name, record in records.items()
            }
            return ready.combine(parts, len(self._split))
        # Concept lists are copied, so that one metric's edits cannot reach the next.
        candidates = [candidate[:] for candidate in self._candidates(run)]
        return self._score_with(self._metric_set, ready, self._split, candidates)
