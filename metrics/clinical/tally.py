"""What a comparison adds up."""

from typing import NamedTuple

from .reader import Fact

MATCHED, CONTRADICTED, OMITTED, UNSUPPORTED = "matched", "contradicted", "omitted", "unsupported"
MOST_FACTS = 60
"""Past so many facts of a kind in a text, the rest match only their exact equals. It keeps the time linear."""


class Verdict(NamedTuple):
    kind: str
    outcome: str
    ours: Fact | None
    theirs: Fact | None


class Tally:
    __slots__ = ("_blamed", "asked", "cost", "recalled", "said", "supported", "verdicts")

    def __init__(self) -> None:
        self.asked = self.recalled = self.said = self.supported = self.cost = 0.0
        self.verdicts: list[Verdict] = []
        self._blamed: set[Fact] = set()

    def ask(self, weight: float, credit: float) -> None:
        """A fact of the reference, and how much of it the candidate says."""
        self.asked += weight
        self.recalled += weight * credit

    def say(self, weight: float, credit: float) -> None:
        """A fact of the candidate, and how much of it the reference says."""
        self.said += weight
        self.supported += weight * credit

    def contradict(self, kind: str, ours: Fact, theirs: Fact, cost: float = 1.0) -> None:
        """One wrong word is paid for once, however many facts it contradicts."""
        verdict = Verdict(kind, CONTRADICTED, ours, theirs)
        if ours not in self._blamed:
            self.cost += cost
        if ours not in self._blamed or theirs not in self._blamed:
            self.verdicts.append(verdict)
        self._blamed |= {ours, theirs}
