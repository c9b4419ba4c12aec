"""Intervals and tests of stored runs, remembered so that a second look reads no per-image score."""

import json
import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from ...disk.cache import Cache
from ...disk.writing import digest
from ...store.workspace import Workspace
from ..model import Patients, Row, patients_of
from ..seeds import Design, design_of

if TYPE_CHECKING:
    import numpy as np

    from .resampling import Resampler

# Raise it when a statistic gives other results.
_VERSION = 5
_CACHE_BYTES = 5_000_000


def board_cache(workspace: Workspace) -> Cache:
    """Not the shared cache, whose first write measures every entry in it."""
    return Cache(workspace.caches / "boards", _CACHE_BYTES)


class Uncertainty:
    def __init__(self, workspace: Workspace) -> None:
        self._cache = board_cache(workspace)
        self._resamplers: dict[tuple[str, str | None], Resampler] = {}

    def values(self, rows: Sequence[Row], metric: str) -> "np.ndarray":
        """The per-image scores, a row a run, averaged over its seeds."""
        return self._resampler(metric, patients_of(rows)).per_image(rows)

    def intervals(self, rows: Sequence[Row], metric: str) -> dict[Row, tuple[float, float]]:
        """The 95% interval of each row that has one."""
        patients, rows = patients_of(rows), [row for row in rows if row.resamplable(metric)]
        inputs = [_files(row.seeds, metric) for row in rows]
        found = self._remembered("intervals", inputs, metric, patients, lambda resampler: resampler.intervals(rows))
        return {row: (low, high) for row, (low, high) in zip(rows, found, strict=True) if not math.isnan(low)}

    def tests(self, pairs: Sequence[tuple[Row, Row]], metric: str, corrected: bool = True) -> list[float]:
        """The p of each pair, by default with Holm's correction over the pairs."""
        designs = [design_of(*pair, metric) for pair in pairs]

        def compute(resampler: "Resampler") -> "np.ndarray":
            from .means import flips_for, holm

            p = resampler.p_values(designs, flips_for(len(designs) if corrected else 1))
            return holm(p) if corrected else p

        kind, patients = "corrected tests" if corrected else "tests", patients_of(row for pair in pairs for row in pair)
        return self._remembered(kind, _inputs(designs, metric), metric, patients, compute)

    def against_best(self, best: Row, rivals: Sequence[Row], metric: str) -> list[float]:
        """Each rival's p, corrected for every pair of these rows, since any of them could have come first."""
        designs = [design_of(best, rival, metric) for rival in rivals]
        kind, patients = f"against the best, by {best.direction(metric)}", patients_of([best, *rivals])
        return self._remembered(
            kind, _inputs(designs, metric), metric, patients, lambda each: each.against_best(designs)
        )

    def _resampler(self, metric: str, patients: Patients | None) -> "Resampler":
        from .resampling import Resampler

        key = metric, patients.file.sha256 if patients else None
        return self._resamplers.setdefault(key, Resampler(metric, patients))

    def _remembered(
        self,
        kind: str,
        inputs: Sequence[object],
        metric: str,
        patients: Patients | None,
        compute: Callable[["Resampler"], "np.ndarray"],
    ) -> Any:
        if not inputs:
            return []
        key = digest(kind, _VERSION, inputs, patients and patients.file.sha256)
        if (content := self._cache.get(key)) is None:
            content = json.dumps(compute(self._resampler(metric, patients)).tolist()).encode()
            self._cache.put(key, content)
        return json.loads(content)


def _inputs(designs: Sequence[Design], metric: str) -> list[object]:
    return [[_files(d.first, metric), _files(d.second, metric), d.paired, d.unrepeated] for d in designs]


def _files(seeds: Sequence[Row], metric: str) -> list[object]:
    return [[score.pooling, (score.statistics or score).sha256] for seed in seeds for score in seed.scores(metric)]
