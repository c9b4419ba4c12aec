"""A stored run's score files: finding those that are still right, and writing new ones."""

import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from ...data.files.values import Label
from ...data.split import Split, field_digest, has
from ...disk.writing import digest, digest_bytes, write_atomically
from ...errors import HarnessError
from ...plugins.metric import Scores
from ...plugins.options import checkpoint_names
from ...store.damage import Damaged
from ...store.records import ScoreRecord, StoredFile
from ...store.runs import Run, store_lines
from ...store.workspace import Workspace
from ...toolkit.checkpoints.finding import revisions
from .metric_set import ReadyMetric, total_of

Compared = Callable[[list[Any]], list[Label]]


class StoredScores:
    """A run as an entry of a `Scorer`.

    `gold` is the digest of the split's labels. `compared` turns its predictions into what the metrics see.
    """

    def __init__(
        self, workspace: Workspace, run: Run, split: Split, gold: str, compared: Compared, is_alone: bool
    ) -> None:
        self.run, self.label = run, run.id
        self.error: HarnessError | None = None
        self._cache, self._split, self._gold, self._compared = workspace.cache, split, gold, compared
        self._records: dict[str, ScoreRecord] = {}
        stored = self._stored()
        candidates = compared(stored)
        self.shortened = sum(one != other for one, other in zip(stored, candidates, strict=True))
        self._content = digest(candidates) if self.shortened else run.record.predictions
        # One of several runs is read anew for each metric, so that a sweep holds only one in memory.
        self._held = candidates if is_alone else None

    def candidates(self) -> list[Label]:
        return self._held or self._compared(self._stored())

    def _stored(self) -> list[Label]:
        return [row["value"] for row in self.run.predictions()]

    def has(self, ready: ReadyMetric) -> bool:
        if ready.name not in self._records and (found := self._find(self._file(ready))):
            self._records[ready.name] = found
        return ready.name in self._records

    def record(self, ready: ReadyMetric) -> ScoreRecord:
        return self._records[ready.name]

    def load(self, ready: ReadyMetric) -> Scores:
        run, record = self.run, self.record(ready)
        return Scores(
            per_image=run.per_image(record),
            total=None if record.is_mean else record.value,
            notes=list(record.notes),
            statistics=run.lines(record.statistics) if record.statistics else None,
            pooling=record.pooling,
            details=run.lines(record.details) if record.details else None,
        )

    def keep(self, ready: ReadyMetric, scores: Scores) -> None:
        file, concepts = self._file(ready), concepts_read(ready, self._split)
        self._records[ready.name] = record = _write(
            self.run,
            file,
            scores,
            signature=ready.signature,
            signature_id=digest(ready.signature_id, concepts)[:16] if concepts else ready.signature_id,
            revisions=revisions(checkpoint_names(ready.metric.options)),
            caveat=ready.metric.caveat,
            higher_is_better=ready.metric.higher_is_better,
        )
        # Remembered now, so that a later metric's failure does not cost this one.
        self._cache.put(self._cache_key(file), record.model_dump_json().encode())

    def fail(self, error: Exception) -> None:
        if not isinstance(error, HarnessError):
            raise error
        error.args = (f"{error}\nThe predictions are kept as the run {self.run.id}; repeat the command to score them.",)
        self.error = error

    def _file(self, ready: ReadyMetric) -> str:
        """Its name holds the digest of all that the scores depend on."""
        pictures = field_digest(self._split, "images") if ready.needs_images else None
        inputs = [self._content, ready.code, self._gold, pictures, *concepts_read(ready, self._split)]
        inputs += [self._file(part) for part in ready.parts]
        return _file_name(ready.name, digest(*inputs))

    def _cache_key(self, file: str) -> str:
        return f"score:{self.run.id}:{file}"

    def _find(self, file: str) -> ScoreRecord | None:
        records = [score for each in self.run.evaluations for score in each.scores.values() if score.file == file]
        if remembered := self._cache.get(self._cache_key(file)):
            records.append(ScoreRecord.model_validate_json(remembered))
        for record in (each for each in records if not each.stale):
            with suppress(Damaged):
                for name, sha256 in record.files.items():
                    self.run.read(name, sha256)
                return record
        return None


def concepts_read(ready: ReadyMetric, split: Split) -> list[str]:
    """The digests of the gold concepts, for a caption metric whose scores depend on them."""
    if not (any(leaf.metric.uses_concepts for leaf in ready.leaves) and has(split, "concepts")):
        return []
    return [field_digest(split, field) for field in ("concepts", "manual_concepts")]


def store_imported(run: Run, name: str, values: Sequence[float], higher_is_better: bool) -> ScoreRecord:
    """We cannot know how they were computed, so columns of one name and direction share a board."""
    return _write(
        run,
        _file_name(name, digest("imported", list(map(repr, values)))),
        Scores(values),
        signature=f"{name}|imported",
        signature_id=digest("imported", name, higher_is_better)[:16],
        higher_is_better=higher_is_better,
        imported=True,
    )


def _file_name(metric: str, key: str) -> str:
    return f"scores/{re.sub(r'[^A-Za-z0-9_]+', '_', metric)[:60]}-{key[:12]}.txt"


def _write(run: Run, file: str, scores: Scores, **about_the_metric: Any) -> ScoreRecord:
    def beside(kind: str, rows: Sequence[object] | None) -> StoredFile | None:
        return None if rows is None else store_lines(run.folder, f"{file.removesuffix('.txt')}.{kind}.jsonl", rows)

    content = "".join(f"{value!r}\n" for value in scores.per_image).encode()
    write_atomically(run.folder / file, content)
    return ScoreRecord(
        value=total_of(scores),
        file=file,
        sha256=digest_bytes(content),
        is_mean=scores.total is None,
        notes=list(scores.notes),
        pooling=scores.pooling,
        statistics=beside("statistics", scores.statistics),
        details=beside("details", scores.details),
        covered=sum(not math.isnan(value) for value in scores.per_image),
        **about_the_metric,
    )
