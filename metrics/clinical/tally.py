"""What a comparison adds up."""

import math
from typing import NamedTuple

from .reading import Fact

MATCHED, CONTRADICTED, OMITTED, UNSUPPORTED = "matched", "contradicted", "omitted", "unsupported"
MOST_FACTS = 60
"""Past so many facts of a kind in a text, the rest match only their exact equals. It keeps the time linear."""


class Verdict(NamedTuple):
    """What became of a fact: `ours` is the candidate's and `theirs` the reference's."""

    kind: str
    outcome: str
    ours: Fact | None
    theirs: Fact | None


class Tally:
    """The sums behind a score, and the verdicts."""

    __slots__ = ("_costs", "_judged", "asked", "recalled", "said", "substitutions", "supported", "verdicts")

    def __init__(self) -> None:
        self.asked = self.recalled = self.said = self.supported = 0.0
        self.substitutions = 0
        """How many findings of the reference the candidate has replaced with others."""
        self.verdicts: list[Verdict] = []
        self._costs: dict[object, float] = {}
        self._judged: set[Fact] = set()

    @property
    def costs(self) -> list[float]:
        """Of each contradiction. A wrong side in a caption costs 1."""
        return list(self._costs.values())

    def ask(self, fact: Fact, weight: float, credit: float) -> None:
        """A fact of the reference, and how much of it the candidate says."""
        weight *= fact.importance
        self.asked += weight
        self.recalled += weight * credit

    def say(self, fact: Fact, weight: float, credit: float) -> None:
        """A fact of the candidate, and how much of it the reference says."""
        weight *= fact.importance
        self.said += weight
        self.supported += weight * credit

    def contradict(self, kind: str, ours: Fact, theirs: Fact, cost: float = 1.0) -> None:
        """One wrong statement is paid for once, however often it is made and however many facts it contradicts."""
        if kind not in ("modality", "region"):
            cost *= math.sqrt(max(ours.importance, theirs.importance))
        statement = kind, ours.concept.name, ours.status, ours.findings
        self._costs[statement] = max(cost, self._costs.get(statement, 0.0))
        if ours not in self._judged or theirs not in self._judged:
            self.verdicts.append(Verdict(kind, CONTRADICTED, ours, theirs))
        self._judged |= {ours, theirs}
