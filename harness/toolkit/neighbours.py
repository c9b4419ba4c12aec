"""Exact nearest neighbours by cosine."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial

import numpy as np

_QUERIES_AT_ONCE = 512

Selector = Callable[[np.ndarray, int, np.ndarray], tuple[np.ndarray, np.ndarray]]
"""From queries, `k` and each query's row to skip, to the rows and cosines of the nearest, in any order."""


class NeighbourIndex:
    """A vector for each of `ids`. To store one, return its `vectors` and `ids` from `fit`, and build it in `load`.

    With a GPU as its `device`, the vectors are copied there at the first search.
    """

    def __init__(self, vectors: np.ndarray, ids: Sequence[str], device: str = "cpu") -> None:
        if len(vectors) != len(ids):
            raise ValueError(f"there are {len(vectors)} vectors for {len(ids)} ids")
        self.vectors, self.ids, self._device = unit(vectors), list(ids), device
        self._rows = {name: row for row, name in enumerate(self.ids)}

    def rows_of(self, ids: Sequence[str]) -> list[int]:
        """-1 for an id that is not in the index."""
        return [self._rows.get(name, -1) for name in ids]

    def search(self, queries: np.ndarray, k: int, ids: Sequence[str] | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The rows of each query's `k` nearest vectors, nearest first, and their cosines.

        Give the queries' `ids`, and none is its own neighbour.
        """
        own = [-1] * len(queries) if ids is None else self.rows_of(ids)
        return nearest(self.vectors, unit(queries), k, own, self._select)

    @cached_property
    def _select(self) -> Selector | None:
        return None if self._device == "cpu" else _on_device(self.vectors, self._device)


def unit(vectors: np.ndarray) -> np.ndarray:
    """Each row at length 1, so that a product of two is their cosine."""
    vectors = np.asarray(vectors, dtype=np.float32)
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    # Dividing again would move the last bit of a stored vector, and with it a tie.
    is_scaled = (abs(lengths - 1) < 1e-6) | (lengths == 0)
    return vectors if is_scaled.all() else vectors / np.where(is_scaled, 1, np.maximum(lengths, 1e-12))


def nearest(
    pool: np.ndarray, queries: np.ndarray, k: int, own: list[int], select: Selector | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Of unit vectors. `own` is a row to skip, or -1."""
    k = min(k, len(pool) - (max(own) >= 0))
    select = select or partial(_in_memory, pool)
    found, cosines = [], []
    for start in range(0, len(queries), _QUERIES_AT_ONCE):
        some = slice(start, start + _QUERIES_AT_ONCE)
        rows, values = select(queries[some], k, np.array(own[some]))
        order = np.lexsort((rows, -values), axis=1)
        found.append(np.take_along_axis(rows, order, axis=1))
        cosines.append(np.take_along_axis(values, order, axis=1))
    return np.concatenate(found), np.concatenate(cosines)


def _in_memory(pool: np.ndarray, queries: np.ndarray, k: int, own: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    similarity = queries @ pool.T
    similarity[own >= 0, own[own >= 0]] = -np.inf
    rows = np.argpartition(similarity, -k, axis=1)[:, len(pool) - k :]
    return rows, np.take_along_axis(similarity, rows, axis=1)


def _on_device(vectors: np.ndarray, device: str) -> Selector:
    import torch

    from .precision import exact_float32

    pool = torch.tensor(vectors, device=device)

    def select(queries: np.ndarray, k: int, own: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        with exact_float32():
            similarity = torch.tensor(queries, device=device) @ pool.T
        similarity[np.flatnonzero(own >= 0).tolist(), own[own >= 0].tolist()] = -torch.inf
        values, rows = similarity.topk(k, sorted=False)
        return rows.cpu().numpy(), values.cpu().numpy()

    return select
