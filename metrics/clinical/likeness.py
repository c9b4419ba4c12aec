"""How far two concepts, or two facts, speak of the same thing."""

from .lexicon import Concept
from .mentions import ABSENT
from .reading import ANYTHING, TISSUE, Fact


def related(one: Concept, other: Concept) -> bool:
    """Whether either is a kind or a part of the other."""
    return one.name in other.above or other.name in one.above


def any_related(ones: tuple[Concept, ...], others: tuple[Concept, ...]) -> bool:
    for one in ones:
        for other in others:
            if one.name in other.above or other.name in one.above:
                return True
    return False


def is_placed(fact: Fact) -> bool:
    return bool(fact.sites) and TISSUE not in fact.sites[0].roots


def may_share_site(one: Fact, other: Fact) -> bool:
    """False for two organs, or two tissues, that lie apart. A tissue may be in any organ."""
    return not (one.sites and other.sites) or any_related(one.sites, other.sites) or is_placed(one) != is_placed(other)


def may_share_side(one: Fact, other: Fact) -> bool:
    if not (one.sides and other.sides) or "both" in one.sides or "both" in other.sides:
        return True
    return not one.sides.isdisjoint(other.sides)


def finding_credit(stated: Fact, other: Fact) -> float:
    """How much of a finding another one says, from 0 to 1, where both are denied or neither is."""
    one, two = stated.concept, other.concept
    if one.name == two.name:
        credit = 1.0
    elif two.name in one.above:
        credit = 0.75 if two.name in one.parents else 0.55
        if two.name == ANYTHING:
            credit = 0.7 if stated.status == ABSENT else 0.15
        # "A lesion", with no place, fits too many images to earn much.
        if stated.status != ABSENT and is_placed(stated) and not is_placed(other):
            credit /= 2
    elif one.name in two.above:
        credit = 0.9
    elif two.name in one.alike:
        credit = 0.65
    elif not one.parents.isdisjoint(two.parents) and one.parents.isdisjoint(one.roots):
        credit = 0.3
    else:
        return 0.0
    if two.name not in one.alike and not may_share_site(stated, other):
        same_region = any(not a.roots.isdisjoint(b.roots) for a in stated.sites for b in other.sites)
        credit *= 0.6 if same_region and one is two and one.name != ANYTHING else 0.3
    return credit if stated.status == other.status else 0.85 * credit


def same_finding(one: Fact, other: Fact) -> bool:
    """Of two sides, sizes or details: whether they describe one finding."""
    if one.status != other.status or not may_share_site(one, other):
        return False
    for a in one.findings:
        for b in other.findings:
            if a is b or b.name in a.alike or (related(a, b) and ANYTHING not in (a.name, b.name)):
                return True
    return False


def same_organ(one: Fact, other: Fact) -> bool:
    """Of two sides, sizes or details: whether they describe one organ, or one thing that the vocabulary lacks."""
    if one.sites and other.sites:
        # The left ventricle says nothing of the left side of the chest.
        return any(
            related(a, b) and ("heart" in a.above) == ("heart" in b.above) for a in one.sites for b in other.sites
        )
    if one.sites or other.sites or one.findings or other.findings:
        return False
    return one.words == other.words or not one.words.isdisjoint(other.words)


def same_subject(one: Fact, other: Fact) -> bool:
    """Whether two sides, sizes or details could contradict each other. Those of two findings cannot."""
    if one.findings and other.findings:
        return same_finding(one, other)
    # A report's remark on an organ, such as "the lungs are stable", is none on a finding in it.
    is_remark = (one.findings or other.findings) and min(one.importance, other.importance) < 0.1
    return not is_remark and same_organ(one, other)
