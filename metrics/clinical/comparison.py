"""A verdict on each fact of a reference, and the score that follows from them."""

import math
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from .lexicon import Concept, Lexicon
from .likeness import ANYTHING, any_related, finding_credit, implies, may_share_side, may_share_site, related
from .mentions import ABSENT, PRESENT, UNCERTAIN
from .qualifiers import judge_details, judge_sides, judge_sizes
from .reader import TISSUE, Fact, Reading
from .tally import MATCHED, MOST_FACTS, OMITTED, UNSUPPORTED, Tally, Verdict

# What a fact weighs. These were set by judgement, and fitted to no ratings.
_MODALITY, _PLANE, _ORGAN, _FINDING, _WORD = 1.0, 0.5, 0.7, 1.5, 0.12
_LESSER_FINDINGS = {"imaging sign": 0.6, "procedure": 0.7, "symptom": 0.3, "device": 1.2}
_DENIED, _DENIED_BY_CANDIDATE, _PASSING_ORGAN = 0.6, 0.3, 0.15
# What naming another finding in place of the reference's costs, where a wrong side costs 1.
_OTHER_FINDING = 0.25


class Comparison(NamedTuple):
    score: float
    verdicts: list[Verdict]


def compare(ours: Reading, theirs: Reading, gold: Sequence[Concept], lexicon: Lexicon, tolerance: float) -> Comparison:
    """The weighted F1 of the facts, divided by a term that grows with the contradictions. NaN if `theirs` has none."""
    tally = Tally()
    _judge_modality(tally, ours, theirs, gold)
    if ours.planes or theirs.planes:
        _judge_planes(tally, ours, theirs)
    _judge_anatomy(tally, ours, theirs, gold)
    _judge_findings(tally, ours, theirs, lexicon)
    if ours.sides or theirs.sides:
        judge_sides(tally, ours.sides, theirs.sides)
    if ours.sizes or theirs.sizes:
        judge_sizes(tally, ours.sizes, theirs.sizes, tolerance)
    if ours.details or theirs.details:
        judge_details(tally, ours.details, theirs.details)
    _judge_words(tally, ours, theirs)
    if not tally.asked:
        return Comparison(math.nan, tally.verdicts)
    recall, precision = tally.recalled / tally.asked, tally.supported / (tally.said or 1)
    agreement = 2 * recall * precision / (recall + precision or 1)
    # One contradiction ruins a short caption, and is one fault among several in a long report.
    penalty = 1 + tally.cost * 4 / math.sqrt(tally.asked + 2)
    return Comparison(min(agreement, 1) / penalty * min(1, ours.variety / theirs.variety / 0.75), tally.verdicts)


def _judge_modality(tally: Tally, ours: Reading, theirs: Reading, gold: Sequence[Concept]) -> None:
    known = list(theirs.modalities.values()) or [Fact(each, 0, 0) for each in gold if each.kind == "modality"]
    named = list(ours.modalities.values())
    # Only the first modality that the candidate names is its claim, so that listing them all wins nothing.
    families = {root for fact in ours.claimed for root in fact.concept.roots}
    offered = named if len(known) > 1 else [fact for fact in named if fact.concept.roots & families]
    for facts, others, add in ((theirs.modalities.values(), offered, tally.ask), (named, known, tally.say)):
        for fact in facts:
            credit = max([_kinship(fact.concept, b.concept) for b in others], default=0)
            add(_MODALITY / (1 + (len(facts) > 1)), credit * (others is offered or fact in offered))
    pairs = [(a, b) for a in ours.claimed for b in known]
    if agreeing := [(a, b) for a, b in pairs if not a.concept.roots.isdisjoint(b.concept.roots)]:
        tally.verdicts.append(Verdict("modality", MATCHED, *agreeing[0]))
    elif pairs:
        tally.contradict("modality", *pairs[0])
    elif theirs.claimed:
        tally.verdicts.append(Verdict("modality", OMITTED, None, theirs.claimed[0]))


def _kinship(one: Concept, other: Concept) -> float:
    return 1.0 if one.name in other.above else 0.8 if other.name in one.above else 0.4 * bool(one.roots & other.roots)


def _judge_planes(tally: Tally, ours: Reading, theirs: Reading) -> None:
    named, known = list(ours.planes.values()), list(theirs.planes.values())
    for fact in named:
        tally.say(_PLANE, any(related(fact.concept, other.concept) for other in known))
    wrong = [fact for fact in named if not any(related(fact.concept, other.concept) for other in known)]
    for fact in known:
        match = next((other for other in named if related(fact.concept, other.concept)), None)
        tally.ask(_PLANE, _kinship(fact.concept, match.concept) if match else 0)
        if not match and wrong:
            tally.contradict("plane", wrong.pop(0), fact, 0.8)
        else:
            tally.verdicts.append(Verdict("plane", MATCHED if match else OMITTED, match, fact))


def _organ_credit(concept: Concept, other: Reading) -> float:
    if concept.name in other.within:
        return 1.0
    if concept.above.isdisjoint(other.anatomy):
        return 0.0 if concept.roots.isdisjoint(other.regions) else 0.15
    return 0.35 if concept.parents.isdisjoint(other.anatomy) or concept.parents <= concept.roots else 0.7


def _organ_weight(fact: Fact) -> float:
    return _PASSING_ORGAN if fact.status == ABSENT or TISSUE in fact.concept.roots else _ORGAN


def _judge_anatomy(tally: Tally, ours: Reading, theirs: Reading, gold: Sequence[Concept]) -> None:
    regions = theirs.regions
    known = [fact for fact in theirs.anatomy.values() if TISSUE not in fact.concept.roots]
    named = [fact for fact in ours.anatomy.values() if TISSUE not in fact.concept.roots]
    settled = [] if known else [Fact(each, 0, 0) for each in gold if each.kind == "anatomy"]
    if settled:
        regions = frozenset().union(*[fact.concept.roots for fact in settled])
    for fact in theirs.anatomy.values():
        tally.ask(_organ_weight(fact), _organ_credit(fact.concept, ours))
    for fact in ours.anatomy.values():
        credit = _organ_credit(fact.concept, theirs)
        tally.say(_organ_weight(fact), 0.7 if settled and not regions.isdisjoint(fact.concept.roots) else credit)
    if named and regions and regions.isdisjoint(ours.regions):
        tally.contradict("region", named[0], (known or settled)[0])
        known = known[1:]
    elif ours.imaged and theirs.imaged and not any_related(ours.imaged, theirs.imaged):
        _judge_site(tally, ours, ours.imaged, theirs, theirs.imaged)
    for fact in known or settled * (not regions.isdisjoint(ours.regions)):
        match = ours.anatomy.get(fact.concept.name)
        if not match and not fact.concept.roots.isdisjoint(ours.regions):
            match = next((other for other in named[:MOST_FACTS] if related(fact.concept, other.concept)), None)
        tally.verdicts.append(Verdict("region", MATCHED if match else OMITTED, match, fact))


def _judge_site(
    tally: Tally, ours: Reading, named: Sequence[Concept], theirs: Reading, known: Sequence[Concept]
) -> None:
    """One thing in two places, each of which the other text never names."""
    new = [site for site in named if site.name not in theirs.within and TISSUE not in site.roots]
    lost = [site for site in known if site.name not in ours.within and TISSUE not in site.roots]
    new = [site for site in new if not any(other.name in site.above for other in known)]
    lost = [site for site in lost if not any(other.name in site.above for other in named)]
    if new and lost and not ours.regions.isdisjoint(theirs.regions):
        one, other = ours.anatomy[new[0].name], theirs.anatomy[lost[0].name]
        # "Femoral" alone is read as the femur, but may be short for "femoral vein".
        words = [
            {word.lower() for word in r.tokens[fact.start : fact.end]} for r, fact in ((ours, one), (theirs, other))
        ]
        if not (words[0] <= words[1] or words[1] <= words[0]):
            tally.contradict("site", one, other, 0.7)


def _finding_weight(fact: Fact, denied: float) -> float:
    if fact.status == ABSENT:
        return denied
    weight = min([_LESSER_FINDINGS.get(root, _FINDING) for root in fact.concept.roots])
    return weight / 2 if fact.concept.name == ANYTHING else weight


def _best_matches(facts: dict[object, Fact], others: dict[object, Fact]) -> dict[Fact, tuple[float, Fact | None]]:
    scanned, matches = list(islice(others.values(), MOST_FACTS)), {}
    for key, fact in facts.items():
        best = others.get(key)
        most = 1.0 if best else 0.0
        for other in () if best else scanned:
            if (fact.status == ABSENT) == (other.status == ABSENT) and (credit := finding_credit(fact, other)):
                credit *= 1 if may_share_side(fact, other) else 0.8
                if credit > most:
                    most, best = credit, other
        matches[fact] = most, best
    return matches


def _denies(denial: Fact, finding: Fact, denier: Reading) -> bool:
    if not (implies(finding, denial) and may_share_site(denial, finding) and may_share_side(denial, finding)):
        return False
    if denial.concept.name != ANYTHING or finding.concept.name == ANYTHING:
        return True
    # "Normal" speaks of its own organ, or of the whole image where the text finds nothing.
    if any(organ.name in site.above for organ in denial.sites for site in finding.sites):
        return True
    is_whole = all(organ.name in organ.roots for organ in denial.sites)
    return is_whole and all(fact.status == ABSENT for fact in islice(denier.findings.values(), MOST_FACTS))


def _judge_findings(tally: Tally, ours: Reading, theirs: Reading, lexicon: Lexicon) -> None:
    asked, said = _best_matches(theirs.findings, ours.findings), _best_matches(ours.findings, theirs.findings)
    for fact, (credit, match) in said.items():
        # "Lesion" is true of most images, so it is worth only as much as it tells.
        is_vaguer = match and fact.status != ABSENT and fact.concept.name in match.concept.above
        told = min(credit, finding_credit(match, fact)) if match and is_vaguer else credit
        tally.say(_finding_weight(fact, _DENIED_BY_CANDIDATE), told)
    # What both texts say is no contradiction, whatever else they say.
    doubtful = [fact for fact, (credit, _) in islice(said.items(), MOST_FACTS) if credit < 0.85]
    used, missed = set(), 0
    for fact, (credit, match) in asked.items():
        weight = _finding_weight(fact, _DENIED)
        tally.ask(weight, credit)
        conflict = _conflict(fact, doubtful, ours, theirs, lexicon) if credit < 0.85 and doubtful else None
        if conflict:
            kind, other, cost = conflict
            tally.contradict(kind, other, fact, cost)
            used.add(other)
        elif match and credit > 0.5:
            tally.verdicts.append(Verdict("finding", MATCHED, match, fact))
        else:
            tally.verdicts.append(Verdict("finding", OMITTED, None, fact))
            missed += weight > 1
        if match and match.concept.name == fact.concept.name and fact.status != ABSENT and match.sites != fact.sites:
            _judge_site(tally, ours, match.sites, theirs, fact.sites)
    new = [fact for fact, (credit, _) in said.items() if credit <= 0.5 and fact.status != ABSENT and fact not in used]
    tally.verdicts += [Verdict("finding", UNSUPPORTED, fact, None) for fact in new]
    if missed and new:
        tally.cost += _OTHER_FINDING * min(missed, sum(_finding_weight(fact, 0) > 1 for fact in new))


def _conflict(
    fact: Fact, others: list[Fact], ours: Reading, theirs: Reading, lexicon: Lexicon
) -> tuple[str, Fact, float] | None:
    for other in others:
        if (fact.status == ABSENT) != (other.status == ABSENT):
            denial, finding, denier = (fact, other, theirs) if fact.status == ABSENT else (other, fact, ours)
            if _denies(denial, finding, denier):
                cost = 1.0 if implies(denial, finding) else 0.7
                return ("certainty", other, 0.7 * cost) if finding.status == UNCERTAIN else ("finding", other, cost)
        elif (
            (fact.concept.name, other.concept.name) in lexicon.opposites
            and fact.status != ABSENT
            and may_share_site(fact, other)
        ):
            return "detail", other, 0.7
    return None


def _judge_words(tally: Tally, ours: Reading, theirs: Reading) -> None:
    """They keep the score sensible where the vocabulary knows little of a text."""
    shared = [name for name in theirs.words if name in ours.words]
    for reading, add in ((theirs, tally.ask), (ours, tally.say)):
        if reading.words:
            add(_WORD * len(reading.words), len(shared) / len(reading.words))
    for name in shared:
        one, other = ours.words[name], theirs.words[name]
        if {one.status, other.status} == {ABSENT, PRESENT}:
            # A rewording may move the denial to another word, so the text that affirms must deny less.
            affirmer, denier = (ours, theirs) if one.status == PRESENT else (theirs, ours)
            if _denials(affirmer) < _denials(denier):
                tally.contradict("finding", one, other, 0.7)
            return


def _denials(reading: Reading) -> int:
    return sum(fact.status == ABSENT for facts in (reading.words, reading.findings) for fact in facts.values())
