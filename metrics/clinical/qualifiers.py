"""Verdicts on what describes a finding or an organ: its side, its size and its other details."""

from collections.abc import Callable
from itertools import islice

from .likeness import same_finding, same_organ
from .mentions import ABSENT
from .reader import Fact, Facts
from .tally import MATCHED, MOST_FACTS, OMITTED, Tally, Verdict

_SIDE, _SIZE, _DETAIL = 0.7, 0.7, 0.25
# These describe the whole image.
_TECHNIQUES = frozenset({"contrast", "sequence", "phase", "approach", "posture", "timing", "window", "sex"})
_BOTH = frozenset({"left", "right"})


def _names(facts: list[Fact]) -> set[str]:
    names = {fact.concept.name for fact in facts}
    return names | {"both"} if names >= _BOTH else names


def _side_verdict(fact: Fact, own: list[Fact], others: list[Fact]) -> tuple[float, Fact | None, float]:
    """The credit, the other text's side on the same thing, and the cost if that contradicts it."""
    same, name = same_finding, fact.concept.name
    if not (peers := [other for other in others if same_finding(fact, other)]):
        same, peers = same_organ, [other for other in others if same_organ(fact, other)]
    if not peers:
        return 0.5 * any(other.concept.name == name for other in others), None, 0.0
    mine = _names([fact, *(each for each in own if same(fact, each) or any(same(each, peer) for peer in peers))])
    theirs = _names(peers)
    agreeing = next((peer for peer in peers if peer.concept.name == name), peers[0])
    new = [peer for peer in peers if peer.concept.name not in mine]
    if name in theirs:
        # Naming both sides is no way to be right about one.
        hedges = new and "both" not in mine and same is same_finding and new[0].sites == agreeing.sites
        return (0.0, new[0], 0.7) if hedges else (1.0, agreeing, 0.0)
    if "both" in mine and "both" in theirs and (not new or name == "both"):
        return 0.8, agreeing, 0.0
    if not new:
        return 0.0, None, 0.0
    if "both" not in (name, new[0].concept.name):
        return 0.0, new[0], 1.0
    is_sure = fact.status != ABSENT and (same is same_finding or not (fact.findings or new[0].findings))
    return (0.3, new[0], 0.7) if is_sure else (0.3, None, 0.0)


def judge_sides(tally: Tally, ours: Facts, theirs: Facts) -> None:
    named, known = list(islice(ours.values(), MOST_FACTS)), list(islice(theirs.values(), MOST_FACTS))
    is_same = ours.keys() == theirs.keys()
    for key, fact in theirs.items():
        if is_same or (len(theirs) > MOST_FACTS and key in ours):
            credit, other, cost = 1.0, ours.get(key), 0.0
        else:
            credit, other, cost = _side_verdict(fact, known, named) if named else (0.0, None, 0.0)
        tally.ask(_SIDE, credit)
        if other and cost:
            tally.contradict("side", other, fact, cost)
        else:
            tally.verdicts.append(Verdict("side", MATCHED if other else OMITTED, other, fact))
    for key, fact in ours.items():
        tally.say(_SIDE, 1.0 if key in theirs else _side_verdict(fact, named, known)[0] if known else 0.0)


def judge_sizes(tally: Tally, ours: Facts, theirs: Facts, tolerance: float) -> None:
    def agree(one: Fact, other: Fact) -> bool:
        a, b = one.concept.amount, other.concept.amount
        return abs(a - b) <= tolerance * max(a, b) + 1e-9

    _judge(tally, "size", ours, theirs, agree, _SIZE, 0.9)


def judge_details(tally: Tally, ours: Facts, theirs: Facts) -> None:
    def agree(one: Fact, other: Fact) -> bool:
        a, b = one.concept, other.concept
        return a.name == b.name and (a.amount == b.amount or not (a.amount and b.amount))

    _judge(tally, "detail", ours, theirs, agree, _DETAIL, 0.6)


def _by_scale(facts: Facts) -> dict[str, list[Fact]]:
    scales: dict[str, list[Fact]] = {}
    for fact in facts.values():
        if len(listed := scales.setdefault(fact.concept.scale, [])) < MOST_FACTS:
            listed.append(fact)
    return scales


def _same_thing(one: Fact, other: Fact) -> bool:
    return one.concept.scale in _TECHNIQUES or same_finding(one, other) or same_organ(one, other)


def _judge(
    tally: Tally, kind: str, ours: Facts, theirs: Facts, agree: Callable[[Fact, Fact], bool], weight: float, cost: float
) -> None:
    named, known = _by_scale(ours), _by_scale(theirs)
    for key, fact in ours.items():
        tally.say(weight, key in theirs or any(agree(fact, other) for other in known.get(fact.concept.scale, ())))
    for key, fact in theirs.items():
        scale = fact.concept.scale
        match, rival = ours.get(key), None
        if not match and scale in named:
            agreeing = [other for other in named[scale] if agree(fact, other)]
            match = next((other for other in agreeing if _same_thing(fact, other)), None)
            # Details that are listed under no scale exclude nothing.
            if not match and scale:
                rival = _rival(fact, named[scale], known[scale], agree, bool(agreeing))
            match = match or (agreeing[0] if agreeing and not rival else None)
        tally.ask(weight, match is not None)
        if rival:
            tally.contradict(kind, rival, fact, cost)
        else:
            tally.verdicts.append(Verdict(kind, MATCHED if match else OMITTED, match, fact))


def _rival(
    fact: Fact, named: list[Fact], known: list[Fact], agree: Callable[[Fact, Fact], bool], is_elsewhere: bool
) -> Fact | None:
    """Another value for the same thing. Where each text has the other's value too, only the same finding will do."""
    for other in named:
        if _same_thing(fact, other):
            agreeing = [each for each in known if agree(each, other)]
            if not (agreeing or is_elsewhere):
                return other
            is_same = fact.findings and set(fact.findings) == set(other.findings) and same_finding(fact, other)
            if is_same and not any(same_finding(each, other) for each in agreeing):
                return other
    return None
