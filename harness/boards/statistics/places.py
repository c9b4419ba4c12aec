from collections.abc import Hashable, Sequence

import numpy as np

from ...plugins.metric import Scores
from .entries import Entry
from .ranking import Place as Place
from .ranking import rank


def places(
    scores: np.ndarray,
    *,
    pooling: str | None = None,
    groups: Sequence[Hashable] | None = None,
    higher_is_better: bool = True,
) -> list[Place]:
    entries = [Entry([Scores.pooled(pooling, row) if pooling else Scores(row)]) for row in scores]
    return rank(entries, higher_is_better=higher_is_better, patients=groups, tie_groups=True)
