"""Verdicts on what describes a finding or an organ: its side, its size and its other details."""

from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

from .likeness import may_share_side, same_finding, same_organ, same_subject
from .mentions import ABSENT
from .reading import Fact, Facts
from .tally import MATCHED, MOST_FACTS, OMITTED, Tally, Verdict


class _Kind(NamedTuple):
    """The name of a verdict, what such a fact weighs, and what a wrong one costs."""

    name: str
    weight: float
    cost: float


_SIDE_WEIGHT = 0.7
_SIZE, _DETAIL = _Kind("size", 0.7, 0.9), _Kind("detail", 0.25, 0.6)
_KINDS_BY_SCALE = {
    **dict.fromkeys(("extent", "grade", "stage"), _Kind("severity", 0.4, 0.7)),
    "change": _Kind("change", 0.4, 0.7),
    **dict.fromkeys(("level", "tip"), _Kind("position", 0.5, 0.9)),
}
_ONE_STEP = 0.65
"""Moderate for mild, or stable for improved, costs this share of what the opposite would."""
_ELSEWHERE = 0.5
"""The credit for the right value, said of the same finding on the other side or of another finding in its organ."""
_TECHNIQUES = frozenset({"contrast", "sequence", "phase", "approach", "posture", "timing", "window", "sex"})
"""The scales that describe the whole image."""
_COMPATIBLE = [
    {"borderline", "small"},
    {"new", "increased"},
    *({"persistent", change} for change in ("stable", "increased", "decreased")),
]
_BOTH = frozenset({"left", "right"})

Agreement = Callable[[Fact, Fact], bool]


def judge_sides(tally: Tally, ours: Facts, theirs: Facts) -> None:
    our_sides, their_sides = list(islice(ours.values(), MOST_FACTS)), list(islice(theirs.values(), MOST_FACTS))
    is_same = ours.keys() == theirs.keys()
    for key, fact in theirs.items():
        if is_same or (len(theirs) > MOST_FACTS and key in ours):
            credit, other, cost = 1.0, ours.get(key), 0.0
        else:
            credit, other, cost = _side_verdict(fact, their_sides, our_sides)
        tally.ask(fact, _SIDE_WEIGHT, credit)
        if other and cost:
            tally.contradict("side", other, fact, cost)
        else:
            tally.verdicts.append(Verdict("side", MATCHED if other else OMITTED, other, fact))
    for key, fact in ours.items():
        tally.say(fact, _SIDE_WEIGHT, 1.0 if key in theirs else _side_verdict(fact, our_sides, their_sides)[0])


def _side_verdict(fact: Fact, own: list[Fact], others: list[Fact]) -> tuple[float, Fact | None, float]:
    """The credit, the other text's side of the same thing, and the cost if that contradicts it."""
    same, name = same_finding, fact.concept.name
    if not (peers := [other for other in others if same_finding(fact, other)]):
        same, peers = same_subject, [other for other in others if same_subject(fact, other)]
    if not peers:
        return _unbound_side_credit(fact, others), None, 0.0
    own_names = _names([fact, *(each for each in own if same(fact, each) or any(same(each, peer) for peer in peers))])
    peer_names = _names(peers)
    agreeing = next((peer for peer in peers if peer.concept.name == name), peers[0])
    differing = [peer for peer in peers if peer.concept.name not in own_names]
    if name in peer_names:
        # Naming both sides is no way to be right about one.
        hedges = differing and "both" not in own_names and same is same_finding and differing[0].sites == agreeing.sites
        return (0.0, differing[0], 0.7) if hedges else (1.0, agreeing, 0.0)
    if "both" in own_names and "both" in peer_names and (not differing or name == "both"):
        return 0.8, agreeing, 0.0
    # "No left effusion" and "no right effusion" can both be true.
    if not differing or (fact.status == ABSENT and fact.importance < 1):
        return 0.0, None, 0.0
    if "both" not in (name, differing[0].concept.name):
        return 0.0, differing[0], 1.0
    is_sure = fact.status != ABSENT and (same is same_finding or not (fact.findings or differing[0].findings))
    return (0.3, differing[0], 0.7) if is_sure else (0.3, None, 0.0)


def _names(sides: list[Fact]) -> set[str]:
    names = {fact.concept.name for fact in sides}
    return names | {"both"} if names >= _BOTH else names


def _unbound_side_credit(fact: Fact, others: list[Fact]) -> float:
    """The same side of another finding in the same organ is nearly right. Of another organ, it is mostly chance."""
    alike = [other for other in others if other.concept is fact.concept and other.status == fact.status]
    if any(same_organ(fact, other) for other in alike):
        return 0.8
    return 0.3 if alike else 0.0


def judge_sizes(tally: Tally, ours: Facts, theirs: Facts, tolerance: float) -> None:
    def agree(one: Fact, other: Fact) -> bool:
        a, b = one.concept.amount, other.concept.amount
        return abs(a - b) <= tolerance * max(a, b) + 1e-9

    _judge(tally, ours, theirs, agree)


def judge_details(tally: Tally, ours: Facts, theirs: Facts) -> None:
    _judge(tally, ours, theirs, _details_agree)


def _details_agree(one: Fact, other: Fact) -> bool:
    a, b = one.concept, other.concept
    if a.name == b.name:
        return a.amount == b.amount or not (a.amount and b.amount)
    # L4 agrees with L4-5, and a tip in the heart with one in the atrium.
    if a.above and b.above:
        return a.above <= b.above or b.above <= a.above
    return {a.name, b.name} in _COMPATIBLE


def _judge(tally: Tally, ours: Facts, theirs: Facts, agree: Agreement) -> None:
    our_scales, their_scales = _by_scale(ours), _by_scale(theirs)
    for key, fact in ours.items():
        credit = 1.0 if key in theirs else _best_match(fact, their_scales.get(fact.concept.scale, []), agree)[0]
        tally.say(fact, _kind_of(fact).weight, credit)
    for key, fact in theirs.items():
        kind, scale = _kind_of(fact), fact.concept.scale
        credit, match = (1.0, ours[key]) if key in ours else _best_match(fact, our_scales.get(scale, []), agree)
        # Details that are listed under no scale exclude nothing.
        is_open = scale and scale in our_scales and not (match and _same_thing(fact, match))
        if is_open and (rival := _rival(fact, our_scales[scale], their_scales[scale], agree)):
            is_one_step = not {"moderate", "stable"}.isdisjoint((fact.concept.name, rival.concept.name))
            tally.ask(fact, kind.weight, 0.0)
            tally.contradict(kind.name, rival, fact, kind.cost * (_ONE_STEP if is_one_step else 1))
        else:
            tally.ask(fact, kind.weight, credit)
            tally.verdicts.append(Verdict(kind.name, MATCHED if match else OMITTED, match, fact))


def _kind_of(fact: Fact) -> _Kind:
    return _SIZE if fact.concept.kind == "size" else _KINDS_BY_SCALE.get(fact.concept.scale, _DETAIL)


def _by_scale(facts: Facts) -> dict[str, list[Fact]]:
    scales: dict[str, list[Fact]] = {}
    for fact in facts.values():
        if len(listed := scales.setdefault(fact.concept.scale, [])) < MOST_FACTS:
            listed.append(fact)
    return scales


def _same_thing(one: Fact, other: Fact) -> bool:
    return one.concept.scale in _TECHNIQUES or (may_share_side(one, other) and same_subject(one, other))


def _best_match(fact: Fact, others: list[Fact], agree: Agreement) -> tuple[float, Fact | None]:
    """The other text's equal value that is most surely said of the same thing, and the credit for it."""
    best: tuple[float, Fact | None] = 0.0, None
    for other in others:
        if not agree(fact, other):
            continue
        if _same_thing(fact, other):
            return 1.0, other
        if fact.findings and other.findings:
            credit = _ELSEWHERE if same_finding(fact, other) or same_organ(fact, other) else 0.0
        else:
            # One of the two is tied to no finding. In a caption, there is little else that it could describe.
            credit = 1.0 if min(fact.importance, other.importance) == 1 else 0.0
        if credit > best[0]:
            best = credit, other
    return best


def _rival(fact: Fact, ours: list[Fact], theirs: list[Fact], agree: Agreement) -> Fact | None:
    """The candidate's other value for the same thing, unless the reference gives that value too."""
    for other in ours:
        if not _same_thing(fact, other):
            continue
        shared = [each for each in theirs if agree(each, other)]
        if same_finding(fact, other):
            if not any(_same_thing(each, other) for each in shared):
                return other
        # Tied to an organ alone, the two may only seem to differ if either text has the other's value anywhere.
        elif not shared and not any(agree(fact, each) for each in ours):
            return other
    return None
