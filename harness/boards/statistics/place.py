"""What `rank` finds for one entry. It needs no numpy, so that a remembered board is shown without loading it."""

from dataclasses import dataclass

from . import LEVEL


@dataclass(frozen=True)
class Place:
    """An entry's standing among the others on one metric."""

    value: float | None = None
    """None if no image counts. Such an entry has none of the rest."""
    rank: int | None = None
    interval: tuple[float, float] | None = None
    p: float | None = None
    """Against the best, corrected for every pair of ranked entries. None for the best itself."""
    tie_group: int | None = None
    """1 for the best and those that cannot be told from it, 2 for the same among the rest, and so on."""
    seed_untested: bool = False
    """Whether `p` is between separately trained models with one seed each, and so leaves the seed out."""
    undecided: bool = False
    """Whether it escapes being called worse although an entry above it does not: its own gap is less certain."""

    @property
    def verdict(self) -> str | None:
        """Against the best: "tied", "undecided" or "worse". None for the best itself, and without a test."""
        if self.p is None:
            return None
        if self.p <= LEVEL:
            return "worse"
        return "undecided" if self.undecided else "tied"
