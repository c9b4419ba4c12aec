"""How far two concepts, or two facts, speak of the same thing."""

from .lexicon import Concept
from .mentions import ABSENT
from .reader import TISSUE, Fact

ANYTHING = "abnormality"


def related(one: Concept, other: Concept) -> bool:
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
    return not (is_placed(one) and is_placed(other)) or any_related(one.sites, other.sites)


def may_share_side(one: Fact, other: Fact) -> bool:
    sides = one.context | other.context
    return not (one.context and other.context) or "both" in sides or not one.context.isdisjoint(other.context)


def implies(narrow: Fact, wide: Fact) -> bool:
    """Whether the first finding is a case of the second: a cyst of a lesion, an enlarged heart of cardiomegaly."""
    concept = wide.concept
    if concept.name in narrow.concept.above:
        return True
    return (
        concept.defined
        and narrow.concept.name in concept.parents
        and any(concept.site.name in site.above for site in narrow.sites)  # type: ignore[union-attr]
    )


def finding_credit(stated: Fact, other: Fact) -> float:
    """How much of a finding another one says, from 0 to 1, where both are denied or neither is."""
    one, two = stated.concept, other.concept
    if two.name in one.above:
        credit = 1.0 if implies(other, stated) else 0.75 if two.name in one.parents else 0.55
        if two.name == ANYTHING and credit < 1:
            credit = 0.7 if stated.status == ABSENT else 0.15
        # "A lesion", with no place, fits too many images to earn much.
        if credit < 1 and stated.status != ABSENT and is_placed(stated) and not is_placed(other):
            credit /= 2
    elif one.name in two.above:
        credit = 1.0 if implies(stated, other) else 0.9
    elif not one.parents.isdisjoint(two.parents) and one.parents.isdisjoint(one.roots):
        credit = 0.3
    else:
        return 0.0
    if not may_share_site(stated, other):
        same_region = any(not a.roots.isdisjoint(b.roots) for a in stated.sites for b in other.sites)
        credit *= 0.6 if same_region and one is two and one.name != ANYTHING else 0.3
    return credit if stated.status == other.status else 0.85 * credit


def same_finding(one: Fact, other: Fact) -> bool:
    """Of two sides, sizes or details: whether they describe one finding."""
    return one.status == other.status and any_related(one.findings, other.findings) and may_share_site(one, other)


def same_organ(one: Fact, other: Fact) -> bool:
    """Of two sides, sizes or details that describe no finding in common."""
    if one.status != other.status and one.findings and other.findings:
        return False
    if one.sites and other.sites:
        if one.findings and other.findings:
            return not set(one.sites).isdisjoint(other.sites)
        # The left ventricle says nothing of the left side of the chest.
        return any(
            related(a, b) and ("heart" in a.above) == ("heart" in b.above) for a in one.sites for b in other.sites
        )
    if one.sites or other.sites or one.findings or other.findings:
        return False
    return one.context == other.context or not one.context.isdisjoint(other.context)
