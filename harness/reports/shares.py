"""A share with its interval."""

from collections.abc import Sequence
from statistics import NormalDist, fmean
from typing import Any

from ..boards.model import LEVEL
from .text import percent

_Z = NormalDist().inv_cdf(1 - LEVEL / 2)


def share_of(outcomes: Sequence[float]) -> dict[str, Any]:
    """Of independent outcomes from 0 to 1, by Wilson's formula. Outcomes between the two make it wider than needed."""
    if not outcomes:
        return {"share": None, "interval": None, "count": 0}
    share, spread = fmean(outcomes), _Z**2 / len(outcomes)
    centre, reach = share + spread / 2, (spread * share * (1 - share) + spread**2 / 4) ** 0.5
    interval = [max(0.0, (centre - reach) / (1 + spread)), min(1.0, (centre + reach) / (1 + spread))]
    return {"share": share, "interval": interval, "count": len(outcomes)}


def with_interval(share: dict[str, Any]) -> str:
    return "{} ({:.0%}–{:.0%})".format(percent(share["share"]), *share["interval"]) if share["count"] else ""
