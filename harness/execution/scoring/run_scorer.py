"""Scoring a stored run and putting it on its board."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from ...console import say, warn
from ...data.dataset import Dataset
from ...data.gold_file import gold_columns
from ...data.run_file import warn_if_gold
from ...data.split import Split, numbered
from ...disk.writing import digest
from ...errors import HarnessError
from ...store.gold import save_gold
from ...store.records import Evaluation, ScoreRecord, StoredFile
from ...store.runs import Run, now, save_evaluation, store_lines
from ...store.variety import training_wordings, variety_of
from ..settings import Settings, scoring_arguments
from .metric_set import MetricSet, warn_of_notes
from .scorer import Compute, Scorer
from .stored import StoredScores, concepts_read


class RunScorer:
    """Scores runs of one task on one split. Making one checks the metrics, before any inference."""

    def __init__(
        self, metric_set: MetricSet, dataset: Dataset, split: Split, task: str, settings: Settings, compute: Compute
    ) -> None:
        self._dataset, self._split, self._task = dataset, split, task
        self._metric_set, self._settings, self._workspace = metric_set, settings, metric_set.workspace
        self._scorer = Scorer(metric_set, task, split, compute)
        self.metrics, self.unavailable = self._scorer.metrics, self._scorer.unavailable
        self._last_notes: dict[str, list[str]] = {}
        for name, reason in self.unavailable.items():
            warn(f"{name} is left empty. {reason}")

    @cached_property
    def _gold(self) -> str:
        return save_gold(self._workspace, self._split, self._task)

    @cached_property
    def _training(self) -> set[str] | None:
        return training_wordings(self._dataset)

    def record(self, runs: Sequence[Run]) -> list[Evaluation | HarnessError | None]:
        """Each run's evaluation, or why it failed. None where no metric can run."""
        common = self._split, self._gold, self._compared, len(runs) == 1
        entries = [StoredScores(self._workspace, run, *common) for run in runs]
        try:
            self._scorer.fill(entries)
        finally:
            self._metric_set.release()
        return [entry.error or self._record(entry) for entry in entries]

    def _compared(self, predictions: list[Any]) -> list[Any]:
        if self._task != "captions":
            return predictions
        return self._dataset.matching_sections(self._split.name, predictions)

    def _record(self, entry: StoredScores) -> Evaluation | None:
        run, protocol = entry.run, self._metric_set.protocol
        if not self.metrics:
            warn(f"No metric of {protocol.name} can run, so the run {run.id} is stored without scores.")
            return None
        candidates = entry.candidates()
        if entry.shortened:
            counted = f"{entry.shortened:,} of the captions of {run.record.label}"
            say(f"note: {counted} have headings. Only the sections that the gold holds are scored.")
        if not run.record.oracle:
            warn_if_gold(run.record.label, dict(zip(self._split.ids, candidates, strict=True)), self._split, self._task)
        scores: dict[str, ScoreRecord] = {}
        for ready in self.metrics:
            unconfirmed = ready.metric.unconfirmed or ready.name in protocol.unconfirmed
            scores[ready.name] = entry.record(ready).model_copy(update={"unconfirmed": unconfirmed})
        notes = {name: [*score.notes, score.caveat] for name, score in scores.items()}
        # The runs of a sweep often have the same notes.
        if notes != self._last_notes:
            warn_of_notes(notes)
        self._last_notes = notes
        is_captions = self._task == "captions"
        evaluation = Evaluation(
            dataset=self._dataset.name,
            dataset_path=str(self._dataset.root),
            synthetic=self._dataset.synthetic,
            protocol=protocol.name,
            ranking=list(dict.fromkeys([*getattr(protocol, self._task), *scores])),
            gold=self._gold,
            gold_columns=gold_columns(self._dataset, self._split.name, self._task),
            without_reference=len(self._dataset.without_reference(self._split.name)) if is_captions else 0,
            label_files=self._dataset.label_digests([*run.record.learned_from, *self._gold_fields(run)]),
            time=now(),
            scores=scores,
            unavailable=self.unavailable,
            arguments=scoring_arguments(self._settings, protocol.name),
            variety=variety_of(candidates, self._training) if is_captions else None,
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

    def _gold_fields(self, run: Run) -> list[str]:
        metric_reads_concepts = any(concepts_read(ready, self._split) for ready in self.metrics)
        reads_concepts = self._task == "concepts" or run.record.oracle or metric_reads_concepts
        concepts = ["concepts", "manual_concepts"] if reads_concepts else []
        return [f"{self._split.name}.{field}" for field in [self._task, *concepts]]
