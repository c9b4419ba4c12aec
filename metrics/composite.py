"""The averages by which 2025 and 2026 are ranked."""

from collections.abc import Mapping, Sequence
from statistics import fmean

import harness


class Average(harness.Metric):
    """Each part is a mean over images, so the mean of these per-image averages is the average of the parts."""

    version = "1"

    def combine(self, parts: Mapping[str, harness.Scores]) -> list[float]:
        return [fmean(values) for values in zip(*(part.per_image for part in parts.values()), strict=True)]


class Relevance(Average):
    """The mean of bertscore, rouge1, similarity and, from 2026, bleurt."""

    name = "relevance"

    class Options(harness.Options):
        bleurt: bool = True
        """Whether BLEURT counts. The 2025 script leaves it out."""

    def combines(self) -> Sequence[str]:
        return ["bertscore", "rouge1", "similarity", *(["bleurt"] if self.options.bleurt else [])]


class Factuality(Average):
    """The mean of umls_f1 and alignscore."""

    name = "factuality"

    def combines(self) -> Sequence[str]:
        return ["umls_f1", "alignscore"]


class Overall(Average):
    """The mean of relevance and factuality."""

    name = "overall"

    def combines(self) -> Sequence[str]:
        # Factuality first: without a MedCAT pack, that is found out before any model is downloaded.
        return ["factuality", "relevance"]
