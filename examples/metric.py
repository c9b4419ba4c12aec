"""A metric: harness eval --system constant --metrics length_match --plugin examples/metric.py"""

from collections.abc import Sequence

import harness


class LengthMatch(harness.Metric):
    """The shorter caption's number of words over the longer one's."""

    name = "length_match"

    def score(self, candidates: Sequence[str], references: harness.Split) -> list[float]:
        lengths = [(len(a.split()), len(b.split())) for a, b in zip(candidates, references.captions, strict=True)]
        return [min(pair) / max(pair) if max(pair) else 1.0 for pair in lengths]
