"""Verdicts on findings: which ones two texts share, and which one text denies and the other states."""

from collections.abc import Iterator
from itertools import islice

from .importance import is_incidental
from .likeness import any_related, finding_credit, is_placed, may_share_side, may_share_site
from .mentions import ABSENT, PRESENT, UNCERTAIN
from .reading import ANYTHING, TISSUE, Fact, Facts, Reading
from .tally import MATCHED, MOST_FACTS, OMITTED, UNSUPPORTED, Tally, Verdict

# What a finding weighs. These were set by judgement, and fitted to no ratings.
_FINDING = 1.5
_LESSER_FINDINGS = {"imaging sign": 0.6, "procedure": 0.7, "symptom": 0.3, "device": 1.2}
_DENIED, _DENIED_BY_CANDIDATE = 0.6, 0.3
_RETRACTION = 0.5
"""What it costs to state a finding of the reference and to deny it too."""
_ENOUGH = 0.5
"""With more credit than this, a finding counts as matched."""
_ALLOWED_BY_LIMIT = {
    "large": {"small", "borderline", "moderate"},
    "moderate": {"small", "borderline"},
    "focal": {"diffuse", "reticulation", "pulmonary edema"},
    "acute": {"chronic", "stable"},
    "new": {"chronic", "stable", "persistent", "decreased"},
    "increased": {"chronic", "stable", "persistent", "decreased"},
}
"""By a detail of a denial, the details and findings that it leaves alone. "No large effusion" allows a small one."""

Matches = dict[Fact, tuple[float, Fact | None]]
"""For each finding of one text, the credit that it gets and the other text's finding that gives it."""


def judge_findings(tally: Tally, ours: Reading, theirs: Reading) -> list[tuple[Fact, Fact]]:
    """Returns the pairs of one finding that the candidate and the reference put in different places."""
    asked, said = _best_matches(theirs.findings, ours.findings), _best_matches(ours.findings, theirs.findings)
    for fact, (credit, match) in said.items():
        # "Lesion" is true of most images, so it is worth only as much as it tells.
        if match and fact.status != ABSENT and fact.concept.name in match.concept.above:
            credit = min(credit, finding_credit(match, fact))
        tally.say(fact, _weight(fact, _DENIED_BY_CANDIDATE), credit)
    contradicted = _judge_contradictions(tally, ours, said, theirs, asked)
    missed, moved = 0, []
    for fact, (credit, match) in asked.items():
        tally.ask(fact, _weight(fact, _DENIED), credit)
        if fact in contradicted:
            continue
        if match and credit > _ENOUGH:
            tally.verdicts.append(Verdict("finding", MATCHED, match, fact))
        else:
            tally.verdicts.append(Verdict("finding", OMITTED, None, fact))
            missed += _is_major(fact)
        # The candidate's finding may be right about another of the reference's, and this one only left out.
        if match and match.concept.name == fact.concept.name and fact.status != ABSENT and said[match][0] < 0.8:
            moved.append((match, fact))
    unsupported = [fact for fact in ours.stated if said[fact][0] <= _ENOUGH and fact not in contradicted]
    tally.verdicts += [Verdict("finding", UNSUPPORTED, fact, None) for fact in unsupported]
    tally.substitutions = min(missed, sum(map(_is_major, unsupported)))
    return moved


def _weight(fact: Fact, denied: float) -> float:
    if fact.status == ABSENT:
        return denied
    weight = min([_LESSER_FINDINGS.get(root, _FINDING) for root in fact.concept.roots])
    return weight / 2 if fact.concept.name == ANYTHING else weight


def _is_major(fact: Fact) -> bool:
    return _weight(fact, 0.0) * fact.importance > 1


def _best_matches(facts: Facts, others: Facts) -> Matches:
    scanned = list(islice(others.values(), MOST_FACTS))
    denials = [other for other in scanned if other.status == ABSENT]
    stated = [other for other in scanned if other.status != ABSENT]
    matches: Matches = {}
    for key, fact in facts.items():
        if key in others:
            matches[fact] = 1.0, others[key]
            continue
        most, best = 0.0, None
        for other in denials if fact.status == ABSENT else stated:
            credit = finding_credit(fact, other)
            if credit > most and (credit := credit if may_share_side(fact, other) else 0.8 * credit) > most:
                most, best = credit, other
        matches[fact] = most, best
    return matches


def _judge_contradictions(tally: Tally, ours: Reading, said: Matches, theirs: Reading, asked: Matches) -> set[Fact]:
    """Returns the findings and denials, of both texts, that are contradicted."""
    conflicts: list[tuple[str, Fact, Fact, float]] = []
    our_open, their_open = _unsettled(said), _unsettled(asked)
    for fact in our_open:
        if denial := _denial_of(fact, said[fact], theirs):
            conflicts.append((_kind_of_denying(fact), fact, denial, _cost_of_denying(fact, denial)))
    for fact in their_open:
        if denial := _denial_of(fact, asked[fact], ours, stater=theirs):
            conflicts.append((_kind_of_denying(fact), denial, fact, _cost_of_denying(fact, denial)))
        elif opposite := next((other for other in our_open if _are_opposite(fact, other)), None):
            conflicts.append(("detail", opposite, fact, 0.7))
    conflicts += [("finding", denial, fact, _RETRACTION) for denial, fact in _retractions(ours, theirs, asked)]
    for conflict in conflicts:
        tally.contradict(*conflict)
    return {fact for _, one, other, _ in conflicts for fact in (one, other)}


def _retractions(ours: Reading, theirs: Reading, asked: Matches) -> Iterator[tuple[Fact, Fact]]:
    """The candidate's flat denials of a finding that it states too, each with the reference's finding."""
    flat = {each.concept: each for each in _denials(ours) if not each.details and not each.sides}
    for fact, (_, match) in asked.items():
        if match and fact.status == match.status == PRESENT and match.concept is fact.concept:
            denial = flat.get(fact.concept)
            if denial and _covers(denial, match) and all(each.concept is not fact.concept for each in _denials(theirs)):
                yield denial, fact


def _unsettled(matches: Matches) -> list[Fact]:
    """The stated findings that the other text does not simply repeat."""
    return [fact for fact, (credit, _) in islice(matches.items(), MOST_FACTS) if credit < 1 and fact.status != ABSENT]


def _kind_of_denying(finding: Fact) -> str:
    return "certainty" if finding.status == UNCERTAIN else "finding"


def _cost_of_denying(finding: Fact, denial: Fact) -> float:
    cost = 1.0 if denial.concept.name == finding.concept.name else 0.7
    return 0.7 * cost if finding.status == UNCERTAIN else cost


def _are_opposite(one: Fact, other: Fact) -> bool:
    return other.concept.name in one.concept.opposites and may_share_site(one, other) and may_share_side(one, other)


def _denial_of(
    finding: Fact, matched: tuple[float, Fact | None], denier: Reading, stater: Reading | None = None
) -> Fact | None:
    """The narrowest denial in `denier` that rules the finding out. `stater` is the reference, if the finding is its."""
    credit, match = matched
    denials = [each for each in _denials(denier) if _denies(each, finding, denier)]
    for denial in sorted(denials, key=lambda each: -len(each.concept.above)):
        # After "basal opacity", "the lungs are clear" speaks of the rest of them.
        if match and credit > _ENOUGH and denial.concept.name in match.concept.above:
            continue
        # A reference that has both "nodule" and "the lungs are clear" sees no conflict between them.
        is_wider = denial.concept.name != finding.concept.name
        if stater and is_wider and any(_also_denies(each, denial, finding, stater) for each in _denials(stater)):
            continue
        return denial
    return None


def _denials(reading: Reading) -> list[Fact]:
    return [fact for fact in islice(reading.findings.values(), MOST_FACTS) if fact.status == ABSENT]


def _also_denies(own: Fact, denial: Fact, finding: Fact, stater: Reading) -> bool:
    return own.concept is denial.concept and "otherwise" not in own.details and _denies(own, finding, stater)


def _denies(denial: Fact, finding: Fact, denier: Reading) -> bool:
    """Whether the denial, which is one of `denier`'s, rules the finding out."""
    name, concept = denial.concept.name, finding.concept
    # "No kidney stone" denies a stone that is given no place.
    is_same = name == concept.name or (
        denial.concept.site and concept.name in denial.concept.parents and not finding.sites
    )
    if not (is_same or name in concept.above) or not may_share_side(denial, finding) or _allows(denial, finding):
        return False
    if is_same:
        # In a report, "no opacity at the apex" leaves room for one elsewhere in the lung.
        must_cover = denier.is_report and is_placed(denial) and is_placed(finding)
        return _covers(denial, finding) if must_cover else may_share_site(denial, finding)
    # Nobody denies a tortuous aorta by "normal mediastinum", or a calcified nodule by "clear lungs".
    if denier.is_report and name in (ANYTHING, "opacity") and is_incidental(finding):
        return name == ANYTHING and bool(denial.sites) and denial.sites == finding.sites
    if _covers(denial, finding):
        return True
    if name == ANYTHING:
        return _is_of_whole_image(denial, finding, denier)
    return not denial.sites or (not finding.sites and is_placed(denial)) or any_related(denial.sites, finding.sites)


def _is_of_whole_image(normal: Fact, finding: Fact, denier: Reading) -> bool:
    """ "Normal" is, where it names no organ and its text finds nothing. A report's "normal spine" is not."""
    if denier.is_report and normal.sites and is_placed(finding):
        return False
    names_no_organ = all(organ.name in organ.roots for organ in normal.sites)
    return names_no_organ and all(each.status == ABSENT for each in islice(denier.findings.values(), MOST_FACTS))


def _allows(denial: Fact, finding: Fact) -> bool:
    """Whether the denial is limited to what the finding is not, as "no acute abnormality" is for cardiomegaly."""
    for limit in denial.details:
        if not {finding.concept.name, *finding.details}.isdisjoint(_ALLOWED_BY_LIMIT.get(limit, ())):
            return True
    is_acute = finding.concept.significance in ("urgent", "acute") or not finding.details.isdisjoint(("acute", "new"))
    is_acute = is_acute or finding.concept.name == ANYTHING
    return not is_acute and not denial.details.isdisjoint(("acute", "new")) and denial.concept.name == ANYTHING


def _covers(denial: Fact, finding: Fact) -> bool:
    """Whether the finding lies within what the denial speaks of. A fracture lies in bone, wherever it is."""
    usual = finding.concept.usual_site
    sites = (*finding.sites, usual) if usual and TISSUE in usual.roots else finding.sites
    return any(organ.name in site.above for organ in denial.sites for site in sites)
