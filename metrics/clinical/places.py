"""Where a finding is, and where a line ends."""

from functools import lru_cache
from typing import NamedTuple

from .lexicon import Concept, Lexicon
from .mentions import Mention
from .reading import TISSUE

Sites = tuple[Concept, ...]
_REMEMBERED = 4096
LINES = frozenset({"tube", "catheter", "lead", "pacemaker", "defibrillator"})
"""The devices that end somewhere."""
_LANDMARKS = frozenset({TISSUE, "chest wall", "spine", "diaphragm", "peritoneum"})
"""A line may end level with these, but not in them."""
_SIDED_PARTS = frozenset({"heart", "airway", "pulmonary artery"})
"""A line that ends in the right atrium is not thereby on the right."""
_THROUGHOUT_THE_LUNG = frozenset({"interstitium", "pulmonary vessel", "bronchus", "fissure"})
"""These do not say where in the lung a finding is."""
_OVER_THE_LUNG = frozenset({"rib", "clavicle", "scapula", "spine", "diaphragm", "pleura"})
"""An opacity "over the sixth rib" is in the lung."""


@lru_cache(maxsize=_REMEMBERED)
def narrowest(organs: Sites) -> Sites:
    """Without those that contain another, and without tissues unless there is nothing else."""
    placed = [each for each in dict.fromkeys(organs) if TISSUE not in each.roots] or organs[:1]
    return tuple(a for a in placed if not any(a is not b and a.name in b.above for b in placed))


@lru_cache(maxsize=_REMEMBERED)
def place(
    finding: Concept, named: Sites, sites: Sites, lexicon: Lexicon, is_of_chest: bool
) -> list[tuple[Concept, Sites]]:
    """A finding with its sites. "Enlarged heart and hila" is two: cardiomegaly, and an enlargement of the hila.

    `named` are its statement's organs. `sites` are the narrowest of them, or else those of the statement before.
    """
    if finding.site:
        return [(finding, _within(finding.site, sites))]
    usual = finding.usual_site if is_of_chest else None
    if usual and (not named or all(_allows(site, finding, usual) for site in sites)):
        sites = _within(usual, sites)
    placed, remaining = [], sites
    for organ in dict.fromkeys([*named, *sites]):
        whole = "lung" if "lung" in organ.above else "pleura" if "pleura" in organ.above else organ.name
        specific = lexicon.placed.get((finding.name, organ.name)) or lexicon.placed.get((finding.name, whole))
        if specific and TISSUE in organ.roots:
            return [(specific, sites)]
        if specific and organ in sites:
            placed.append((specific, _within(specific.site or organ, (organ,))))
            remaining = tuple([site for site in remaining if site is not organ])
    # "Air in the apical pleura" is a pneumothorax, and no air in the lung besides.
    if any("pleura" in organ.above for _, (organ, *_) in placed):
        remaining = tuple([site for site in remaining if "lung" not in site.above])
    return [*placed, (finding, remaining)] if remaining or not placed else placed


def _allows(site: Concept, finding: Concept, usual_site: Concept) -> bool:
    """Whether a finding that is said to be at this site is still in its usual organ."""
    if usual_site.name in site.above or site.name in usual_site.above:
        return True
    return "opacity" in finding.above and not _OVER_THE_LUNG.isdisjoint(site.above)


def _within(organ: Concept, sites: Sites) -> Sites:
    """Those of the sites that are parts of the organ, or else the organ. A tissue may be at any site."""
    parts = [site for site in sites if organ.name in site.above or TISSUE in organ.roots]
    return tuple([part for part in parts if part.name not in _THROUGHOUT_THE_LUNG]) or (organ,)


class Course(NamedTuple):
    """Of "a right jugular line that ends in the right atrium": the jugular vein, the first "right", and the atrium."""

    entry: list[Mention]
    sides: list[Mention]
    tips: list[Mention]
    """Details, whose `above` holds the organ's and its side."""


def course_of(line: Mention, tip_cue: Mention | None, organs: list[Mention], sides: list[Mention]) -> Course:
    """It enters by the organs named before it. It ends in those after a cue such as "tip", or else in the last."""
    entry = [each for each in organs if each.start < line.end]
    passed = [each for each in organs if each.start >= line.end]
    ends = [each for each in passed if _LANDMARKS.isdisjoint(each.concept.above)]
    ends = [each for each in ends if each.start >= tip_cue.end] if tip_cue else ends[-1:]
    of_parts = {
        organ: side
        for organ in passed
        for side in sides
        if organ.start in (side.start, side.end) and not _SIDED_PARTS.isdisjoint(organ.concept.above)
    }
    own_sides = [each for each in sides if each not in of_parts.values()]
    own_sides = [each for each in own_sides if each.start < line.end] or own_sides
    return Course(entry, own_sides, [_tip_in(end, of_parts.get(end)) for end in ends])


def _tip_in(organ: Mention, side: Mention | None) -> Mention:
    name, above, start = organ.concept.name, organ.concept.above, organ.start
    if side:
        name, above, start = f"{side.concept.name} {name}", above | {side.concept.name}, side.start
    return Mention(Concept("detail", f"tip in {name}", above=above, scale="tip"), start, organ.end)
