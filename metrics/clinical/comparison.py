"""A verdict on each fact of a reference, and the score that follows from them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from .findings import judge_findings
from .levels import is_vertebra
from .lexicon import Concept
from .likeness import any_related, related
from .mentions import ABSENT, PRESENT
from .qualifiers import judge_details, judge_sides, judge_sizes
from .reading import TISSUE, Fact, Reading
from .tally import MATCHED, MOST_FACTS, OMITTED, Tally, Verdict

# What a fact weighs, where a finding weighs 1.5. These were set by judgement, and fitted to no ratings.
_MODALITY, _PLANE, _ORGAN, _PASSING_ORGAN, _WORD = 1.0, 0.5, 0.7, 0.15, 0.12
_THE_REST_IS_NORMAL = 0.6
"""All the normal statements of a report are one fact, which any other report shares."""
_SUBSTITUTION = 0.25
"""What naming another finding in place of the reference's costs, where a wrong side costs 1."""
_HARSHNESS_IN_CAPTION, _HARSHNESS_IN_REPORT = 4.0, 2.0


class Comparison(NamedTuple):
    score: float
    verdicts: list[Verdict]


def compare(ours: Reading, theirs: Reading, gold: Sequence[Concept], tolerance: float) -> Comparison:
    """The candidate's reading (`ours`) against a reference's (`theirs`) and the image's `gold` concepts.

    The score is the weighted F1 of the facts, divided by a term that grows with the contradictions. It is NaN if the
    reference has no facts.
    """
    tally = Tally()
    _judge_modality(tally, ours, theirs, gold)
    if ours.planes or theirs.planes:
        _judge_planes(tally, ours, theirs)
    _judge_anatomy(tally, ours, theirs, gold)
    for our_finding, their_finding in judge_findings(tally, ours, theirs):
        _judge_site(tally, ours, our_finding.sites, theirs, their_finding.sites)
    if ours.sides or theirs.sides:
        judge_sides(tally, ours.sides, theirs.sides)
    if ours.sizes or theirs.sizes:
        judge_sizes(tally, ours.sizes, theirs.sizes, tolerance)
    if ours.details or theirs.details:
        judge_details(tally, ours.details, theirs.details)
    _judge_words(tally, ours, theirs)
    return Comparison(_score(tally, ours, theirs) if tally.asked else math.nan, tally.verdicts)


def _score(tally: Tally, ours: Reading, theirs: Reading) -> float:
    rest = _THE_REST_IS_NORMAL if theirs.is_report and theirs.denials else 0.0
    shared = rest if ours.findings else 0.0
    recall = (tally.recalled + shared) / (tally.asked + rest)
    precision = (tally.supported + shared) / (tally.said + shared or 1)
    agreement = min(2 * recall * precision / (recall + precision or 1), 1.0)
    costs = tally.costs + [_SUBSTITUTION] * tally.substitutions
    # In a report, further contradictions add less and less. Otherwise one that found most of the findings, with a few
    # details wrong, would lose to one that says almost nothing.
    cost = _HARSHNESS_IN_REPORT * math.hypot(*costs) if theirs.is_report else _HARSHNESS_IN_CAPTION * sum(costs)
    # One contradiction ruins a short text, and is one fault among several in a long one.
    penalty = 1 + cost / math.sqrt(tally.asked + 2)
    repetition = min(1, ours.variety / theirs.variety / 0.75)
    return agreement / penalty * repetition


def _judge_modality(tally: Tally, ours: Reading, theirs: Reading, gold: Sequence[Concept]) -> None:
    named, in_reference = list(ours.modalities.values()), list(theirs.modalities.values())
    known = in_reference or [Fact(each, 0, 0) for each in gold if each.kind == "modality"]
    # Only the first modality that the candidate names is its claim, so that listing them all wins nothing.
    families = {root for fact in ours.claimed for root in fact.concept.roots}
    offered = named if len(known) > 1 else [fact for fact in named if fact.concept.roots & families]
    for fact in in_reference:
        tally.ask(fact, _MODALITY / min(len(in_reference), 2), _closest_kin(fact, offered))
    for fact in named:
        tally.say(fact, _MODALITY / min(len(named), 2), _closest_kin(fact, known) if fact in offered else 0.0)
    pairs = [(a, b) for a in ours.claimed for b in known]
    if agreeing := [(a, b) for a, b in pairs if not a.concept.roots.isdisjoint(b.concept.roots)]:
        tally.verdicts.append(Verdict("modality", MATCHED, *agreeing[0]))
    elif pairs:
        tally.contradict("modality", *pairs[0])
    elif theirs.claimed:
        tally.verdicts.append(Verdict("modality", OMITTED, None, theirs.claimed[0]))


def _closest_kin(fact: Fact, others: list[Fact]) -> float:
    return max([_kinship(fact.concept, other.concept) for other in others], default=0.0)


def _kinship(one: Concept, other: Concept) -> float:
    """How much of one modality or plane another says: all of it if it is narrower."""
    if one.name in other.above:
        return 1.0
    if other.name in one.above:
        return 0.8
    return 0.4 if one.roots & other.roots else 0.0


def _judge_planes(tally: Tally, ours: Reading, theirs: Reading) -> None:
    named, known = list(ours.planes.values()), list(theirs.planes.values())
    wrong = [fact for fact in named if not any(related(fact.concept, other.concept) for other in known)]
    for fact in named:
        tally.say(fact, _PLANE, 0.0 if fact in wrong else 1.0)
    for fact in known:
        match = next((other for other in named if related(fact.concept, other.concept)), None)
        tally.ask(fact, _PLANE, _kinship(fact.concept, match.concept) if match else 0.0)
        if not match and wrong:
            tally.contradict("plane", wrong.pop(0), fact, 0.8)
        else:
            tally.verdicts.append(Verdict("plane", MATCHED if match else OMITTED, match, fact))


class _Organs:
    """The anatomy of one text, against which the other's is credited."""

    def __init__(self, reading: Reading) -> None:
        self._regions = reading.regions
        self._named = self._affected = set(reading.anatomy), reading.within
        # A report's "the heart is normal" earns nothing for the heart of the other text's cardiomegaly.
        if reading.is_report:
            affected = [fact.concept for fact in reading.anatomy.values() if fact.findings]
            self._affected = {each.name for each in affected}, frozenset().union(*[each.above for each in affected])

    def credit(self, fact: Fact) -> float:
        concept, (names, within) = fact.concept, self._affected if fact.findings else self._named
        if concept.name in within:
            return 1.0
        if concept.above.isdisjoint(names):
            return 0.0 if concept.roots.isdisjoint(self._regions) or not names else 0.15
        return 0.35 if concept.parents.isdisjoint(names) or concept.parents <= concept.roots else 0.7


def _organ_weight(fact: Fact) -> float:
    return _PASSING_ORGAN if fact.status == ABSENT or TISSUE in fact.concept.roots else _ORGAN


def _in_regions(reading: Reading) -> list[Fact]:
    """The anatomy that says which region the image is of."""
    return [fact for fact in reading.anatomy.values() if not fact.concept.roots.isdisjoint(reading.regions)]


def _judge_anatomy(tally: Tally, ours: Reading, theirs: Reading, gold: Sequence[Concept]) -> None:
    named, known = _in_regions(ours), _in_regions(theirs)
    from_gold = [] if known else [Fact(each, 0, 0) for each in gold if each.kind == "anatomy"]
    regions = theirs.regions.union(*[fact.concept.roots for fact in from_gold])
    our_organs, their_organs = _Organs(ours), _Organs(theirs)
    for fact in theirs.anatomy.values():
        tally.ask(fact, _organ_weight(fact), our_organs.credit(fact))
    for fact in ours.anatomy.values():
        is_in_gold_region = from_gold and not regions.isdisjoint(fact.concept.roots)
        tally.say(fact, _organ_weight(fact), 0.7 if is_in_gold_region else their_organs.credit(fact))
    shares_a_region = not regions.isdisjoint(ours.regions)
    if named and regions and not shares_a_region:
        tally.contradict("region", named[0], (known or from_gold)[0])
        known = known[1:]
    elif ours.imaged and theirs.imaged and not any_related(ours.imaged, theirs.imaged):
        _judge_site(tally, ours, ours.imaged, theirs, theirs.imaged)
    for fact in known + from_gold if shares_a_region else known:
        match = ours.anatomy.get(fact.concept.name)
        if not match and not fact.concept.roots.isdisjoint(ours.regions):
            match = next((other for other in named[:MOST_FACTS] if related(fact.concept, other.concept)), None)
        tally.verdicts.append(Verdict("region", MATCHED if match else OMITTED, match, fact))


def _judge_site(
    tally: Tally, ours: Reading, our_sites: Sequence[Concept], theirs: Reading, their_sites: Sequence[Concept]
) -> None:
    """One thing in two places, neither of which the other text gives for it."""
    one, other = _site_apart(ours, our_sites, theirs, their_sites), _site_apart(theirs, their_sites, ours, our_sites)
    if not (one and other) or ours.regions.isdisjoint(theirs.regions):
        return
    # A chest report places things in the lung by its neighbours too, so only two parts of one organ conflict.
    if theirs.is_report and theirs.is_of_chest and one.concept.above & other.concept.above <= one.concept.roots:
        return
    # "Femoral" alone is read as the femur, but may be short for "femoral vein".
    our_words = {word.lower() for word in ours.tokens[one.start : one.end]}
    their_words = {word.lower() for word in theirs.tokens[other.start : other.end]}
    if not (our_words <= their_words or their_words <= our_words):
        tally.contradict("site", one, other, 0.7)


def _site_apart(
    reading: Reading, sites: Sequence[Concept], other: Reading, other_sites: Sequence[Concept]
) -> Fact | None:
    """The first site that the other text does not give, nor a caption name at all. Spinal levels are details."""
    for site in sites:
        is_named = site.name in other.within and not other.is_report
        is_included = any(related(site, each) for each in other_sites)
        if not (is_named or is_included or TISSUE in site.roots or is_vertebra(site)):
            return reading.anatomy.get(site.name)
    return None


def _judge_words(tally: Tally, ours: Reading, theirs: Reading) -> None:
    """They keep the score sensible where the vocabulary knows little of a text."""
    for name, fact in ours.words.items():
        tally.say(fact, _WORD, name in theirs.words)
    for name, fact in theirs.words.items():
        tally.ask(fact, _WORD, name in ours.words)
    for name, other in theirs.words.items():
        one = ours.words.get(name)
        if one and not (one.findings or other.findings) and {one.status, other.status} == {ABSENT, PRESENT}:
            # A rewording may move the denial to another word, so the text that affirms must deny less.
            affirmer, denier = (ours, theirs) if one.status == PRESENT else (theirs, ours)
            if _count_denials(affirmer) < _count_denials(denier):
                tally.contradict("word", one, other, 0.7)
            return


def _count_denials(reading: Reading) -> int:
    return sum(fact.status == ABSENT for facts in (reading.words, reading.findings) for fact in facts.values())
