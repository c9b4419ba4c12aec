"""The bridge from stored rows to `statistics`. Results are remembered, so a second look reads no per-image score."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from pydantic_core import from_json

from ..disk.cache import Cache
from ..disk.writing import digest
from ..errors import InputError
from ..store.records import ScoreRecord, StoredFile
from ..store.runs import Run
from ..store.workspace import Workspace
from .model import Row, patients_of
from .statistics.place import Place

# numpy is imported only where something is computed, since it would double the time of a remembered board.
if TYPE_CHECKING:
    from ..plugins.metric import Scores
    from ..plugins.pooling import Matrix
    from .statistics.entries import Entry

# Raise it when a statistic gives other results.
_VERSION = 6
_CACHE_BYTES = 5_000_000


def board_cache(workspace: Workspace) -> Cache:
    """Not the shared cache, whose first write measures every entry in it."""
    return Cache(workspace.caches / "boards", _CACHE_BYTES)


def entry_of(seeds: Sequence[Row] | Row, scores: Sequence["Scores"]) -> "Entry":
    """The entry of a row, or of some of its seeds, given the scores of each seed."""
    from .statistics.entries import Entry, Origin

    seeds = seeds.seeds if isinstance(seeds, Row) else seeds
    return Entry(scores, [Origin(seed.run.record.repeat, seed.trained_models) for seed in seeds])


def patient_ids(rows: Sequence[Row]) -> list[int] | None:
    """A number an image, equal for the images of one patient. None where the data names no patients."""
    patients = patients_of(rows)
    return patients.numbers if patients else None


class Uncertainty:
    """Ranks, intervals and tests of rows that are on the same images, by any of their metrics."""

    def __init__(self, workspace: Workspace) -> None:
        self._cache = board_cache(workspace)
        self._arrays: dict[str, Matrix] = {}

    def entry(self, row: Row, metric: str) -> "Entry":
        """The row's stored scores, of the seeds that have the metric."""
        seeds = row.scored(metric)
        return entry_of(seeds, [self._scores(seed.run, seed.evaluation.scores[metric]) for seed in seeds])

    def rank(self, rows: Sequence[Row], metric: str, tie_groups: bool = False) -> dict[Row, Place]:
        """Each row's place, the best first. Those without the metric follow, and then those that are set apart."""
        rows = sorted(rows, key=lambda row: (row.label, row.run.id))
        unranked = {index for index, row in enumerate(rows) if row.apart}
        higher_is_better = all(row.direction(metric) > 0 for row in rows)

        def compute() -> list[dict[str, Any]]:
            from .statistics.ranking import rank

            places = rank(
                [self.entry(row, metric) for row in rows],
                higher_is_better=higher_is_better,
                patients=patient_ids(rows),
                unranked=unranked,
                tie_groups=tie_groups,
            )
            return [asdict(place) for place in places]

        found = self._remembered(["rank", sorted(unranked), higher_is_better, tie_groups], rows, metric, compute)
        places = {
            row: Place(**each | {"interval": _pair(each["interval"])}) for row, each in zip(rows, found, strict=True)
        }

        def order(row: Row) -> tuple[bool, bool, float]:
            merit = row.merit(metric)
            return row.apart, merit is None, places[row].rank or -(merit or 0)

        return {row: places[row] for row in sorted(rows, key=order)}

    def intervals(self, rows: Sequence[Row], metric: str) -> dict[Row, tuple[float, float]]:
        """The 95% interval of each row that has one."""

        def compute() -> list[tuple[float, float] | None]:
            from .statistics.entries import patient_numbers
            from .statistics.ranking import intervals

            return intervals([self.entry(row, metric) for row in rows], patient_numbers(patient_ids(rows)))

        found = map(_pair, self._remembered("intervals", rows, metric, compute))
        return {row: interval for row, interval in zip(rows, found, strict=True) if interval}

    def tests(self, pairs: Sequence[tuple[Row, Row]], metric: str, corrected: bool = True) -> list[float]:
        """The p of each pair, by default with Holm's correction over the pairs."""
        rows = [row for pair in pairs for row in pair]

        def compute() -> list[float]:
            from .statistics.comparing import p_values
            from .statistics.entries import Pair, patient_numbers
            from .statistics.means import flips_for, holm

            entries = [Pair.of(self.entry(one, metric), self.entry(other, metric)) for one, other in pairs]
            p = p_values(entries, patient_numbers(patient_ids(rows)), flips_for(len(pairs) if corrected else 1))
            return (holm(p) if corrected else p).tolist()

        return self._remembered(["tests", corrected], rows, metric, compute)

    def _remembered(self, question: object, rows: Sequence[Row], metric: str, compute: Callable[[], list]) -> list:
        if not rows:
            return []
        patients = patients_of(rows)
        key = digest(question, _VERSION, [_inputs(row, metric) for row in rows], patients and patients.file.sha256)
        if (content := self._cache.get(key)) is None:
            content = json.dumps(compute()).encode()
            self._cache.put(key, content)
        return json.loads(content)

    def _scores(self, run: Run, score: ScoreRecord) -> "Scores":
        from ..plugins.pooling import POOLINGS
        from .statistics.entries import as_scores

        per_image, total = self._array(run, score), None if score.is_mean else score.value
        if not (score.pooling and score.statistics):
            return as_scores(per_image, total)
        if score.pooling not in POOLINGS:
            raise InputError(f"The run {run.id} has a score from a later release. Upgrade harness.")
        return as_scores(per_image, total, self._array(run, score.statistics), score.pooling)

    def _array(self, run: Run, stored: ScoreRecord | StoredFile) -> "Matrix":
        from ..plugins.pooling import statistics_matrix

        if stored.sha256 not in self._arrays:
            lines = run.read(stored.file, stored.sha256).strip()
            # Four times as fast as `Run.per_image`, which would be the slowest step of a large board.
            numbers = from_json(b"[%s]" % lines.replace(b"\n", b",").replace(b"nan", b"NaN"))
            self._arrays[stored.sha256] = statistics_matrix(numbers)
        return self._arrays[stored.sha256]


def _pair(ends: list[float] | None) -> tuple[float, float] | None:
    return (ends[0], ends[1]) if ends else None


def _inputs(row: Row, metric: str) -> list[object]:
    """Everything that the row's entry is made of."""
    return [
        [score.value, score.is_mean, score.pooling, score.files, seed.run.record.repeat, sorted(seed.trained_models)]
        for seed, score in zip(row.scored(metric), row.scores(metric), strict=True)
    ]
