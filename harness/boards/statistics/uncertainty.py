"""Intervals and tests of stored runs, remembered so that a second look reads no per-image score."""

import json
import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from ..disk import digest
from ..workspace.cache import Cache
from ..workspace.home import Workspace
from .model import Row
from .seeds import design_of

if TYPE_CHECKING:
    import numpy as np

    from .resampling import Resampler

# Raise it when a statistic gives other results.
_VERSION = 4
_CACHE_BYTES = 5_000_000


def board_cache(workspace: Workspace) -> Cache:
    """Not the shared cache, whose first write measures every entry in it."""
    return Cache(workspace.caches / "boards", _CACHE_BYTES)


class Uncertainty:
    def __init__(self, workspace: Workspace) -> None:
        self._cache = board_cache(workspace)
        self._resamplers: dict[str, Resampler] = {}

    def values(self, rows: Sequence[Row], metric: str) -> "np.ndarray":
        """The per-image scores, a row a run, averaged over its seeds."""
        return self._resampler(metric).per_image(rows)

    def intervals(self, rows: Sequence[Row], metric: str) -> dict[Row, tuple[float, float]]:
        """The 95% interval of each row that has one."""
        rows = [row for row in rows if row.resamplable(metric)]
        inputs = [_files(row.seeds, metric) for row in rows]
        found = self._remembered("intervals", inputs, lambda: self._resampler(metric).intervals(rows))
        return {row: (low, high) for row, (low, high) in zip(rows, found, strict=True) if not math.isnan(low)}

    def tests(self, pairs: Sequence[tuple[Row, Row]], metric: str, corrected: bool = True) -> list[float]:
        """The p of each pair, by default with Holm's correction over the pairs."""
        designs = [design_of(*pair, metric) for pair in pairs]

        def compute() -> "np.ndarray":
            from .statistics import flips_for, holm

            p = self._resampler(metric).p_values(designs, flips_for(len(designs) if corrected else 1))
            return holm(p) if corrected else p

        inputs = [[_files(d.first, metric), _files(d.second, metric), d.paired, d.unrepeated] for d in designs]
        return self._remembered("corrected tests" if corrected else "tests", inputs, compute)

    def _resampler(self, metric: str) -> "Resampler":
        from .resampling import Resampler

        return self._resamplers.setdefault(metric, Resampler(metric))

    def _remembered(self, kind: str, inputs: Sequence[object], compute: Callable[[], "np.ndarray"]) -> Any:
        if not inputs:
            return []
        key = digest(kind, _VERSION, inputs)
        if (content := self._cache.get(key)) is None:
            content = json.dumps(compute().tolist()).encode()
            self._cache.put(key, content)
        return json.loads(content)


def _files(seeds: Sequence[Row], metric: str) -> list[object]:
    return [[score.pooling, (score.statistics or score).sha256] for seed in seeds for score in seed.scores(metric)]
