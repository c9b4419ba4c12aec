"""The base classes of metrics and protocols."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from ..data.split import Split
from .base import Plugin, Task

if TYPE_CHECKING:
    from .pooling import Statistics


@dataclass(frozen=True)
class Scores:
    """One value an image (NaN leaves the image out), and the total where it is not their mean."""

    per_image: Sequence[float]
    total: float | None = None
    notes: Sequence[str] = ()
    """Warnings, shown and stored with the score."""
    statistics: "Statistics | None" = None
    """A row of numbers an image, whose sums give the total. Intervals and tests resample the rows."""
    pooling: str | None = None
    """The name of the formula that turns the summed `statistics` into the total."""
    details: Sequence[Any] | None = None
    """A JSON value an image, such as a judge's reply, stored with the score."""

    @classmethod
    def pooled(cls, pooling: str, statistics: Sequence[Sequence[float]], notes: Sequence[str] = ()) -> "Scores":
        """A corpus score. `pooling` is "ratio", for rows of a numerator and a denominator, or "bleu" or "meteor"."""
        import numpy as np

        from .pooling import POOLINGS, pool

        if pooling not in POOLINGS:
            raise ValueError(f"there is no pooling {pooling!r}; choose from {', '.join(POOLINGS)}")
        rows = np.array(statistics, dtype=float)
        if rows.ndim != 2 or not np.isfinite(rows).all():
            raise ValueError("the statistics must be one row of finite numbers an image")
        return cls(pool(pooling, rows).tolist(), float(pool(pooling, rows.sum(axis=0))), notes, rows.tolist(), pooling)


class Metric(Plugin):
    """Scores predictions against gold labels. One instance serves all runs of a command."""

    task: ClassVar[Task] = "captions"
    higher_is_better: ClassVar[bool] = True
    """False for an error rate or a distance."""
    several_references: ClassVar[bool] = False
    """Whether it reads `references.references`. If not, it cannot run where an image has several gold captions."""
    uses_concepts: ClassVar[bool] = False
    """Whether a caption metric also reads the gold concepts, so that its scores depend on them."""
    unconfirmed: bool = False
    """Whether the organizers' settings for it are unknown."""
    caveat: ClassVar[str] = ""
    """What every table must say beside its scores, such as that the metric is unvalidated."""
    unsigned: ClassVar[Sequence[str]] = ()
    """Options that stay out of the signature, so that scores share a board whatever their values."""
    options_from: ClassVar[str | None] = None
    """Another metric whose `--set` options apply to this one too, as far as this one has them."""
    option_after_colon: ClassVar[str] = "source"
    """The option that the metric's name may set, as `macro` does in `findings_f1:macro`."""
    needs_images: ClassVar[bool] = False
    """Whether it reads `references.images`."""
    separable: ClassVar[bool] = False
    """Whether slices of a split may go to different workers. `references.whole` is then the entire split."""

    shared: dict[Any, Any]
    """One dictionary for all metrics of a command, in which to share loaded models.

    In Python, what a metric with a `Checkpoint` option puts here is there again in the next call.
    """
    checkpoint_digests: dict[str, Any]
    """The content digest of each `Checkpoint` option, for cache keys."""
    source_digest: str
    """The digest of its code, for cache keys."""

    def score(self, candidates: Sequence[Any], references: Split) -> Sequence[float] | Scores:
        """Score captions (strings) or concepts (lists of CUIs), given in the order of `references.ids`."""
        raise NotImplementedError(f"{type(self).__name__} needs a score method")

    def check_gold(self, references: Split) -> None:
        """Raise `Unavailable` with the remedy if it cannot score against this gold. Called before any inference."""

    def combines(self) -> Sequence[str]:
        """The metrics that this one is computed from. If there are any, `combine` replaces `score`."""
        return ()

    def combine(self, parts: Mapping[str, Scores]) -> Sequence[float] | Scores:
        """Compute its scores from the whole `Scores` of each metric that `combines` names."""
        raise NotImplementedError(f"{type(self).__name__} needs a combine method")


class Protocol:
    """The metrics of each task, the ranking one first, and their options."""

    name: ClassVar[str]
    captions: ClassVar[Sequence[str]] = ()
    concepts: ClassVar[Sequence[str]] = ("f1", "f1_secondary")
    settings: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    unconfirmed: ClassVar[Sequence[str]] = ()
    """The metrics whose settings are unknown for this edition alone."""
