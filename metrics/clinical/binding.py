"""From statements to facts: which organ, side, size and detail belong to which finding."""

from itertools import zip_longest
from typing import NamedTuple

from .lexicon import Concept, Lexicon
from .mentions import ABSENT, PRESENT, UNCERTAIN, Mention, is_adjective
from .places import LINES, Sites, course_of, narrowest, place
from .reading import ANYTHING, Fact, Reading
from .statements import Statement

_BREAKABLE = LINES | {"wire", "sternotomy"}
"""A fracture beside one of these is not of a bone."""
_MOST_HELD = 8
"""Of the findings in one organ, only so many are noted with it, which keeps the time linear."""
_NONE: frozenset[str] = frozenset()


class _Parts:
    """The mentions of a statement, by kind. Sizes are among the `details`."""

    __slots__ = ("details", "findings", "organs", "others", "sides", "words")

    def __init__(self, statement: Statement) -> None:
        self.findings: list[Mention] = []
        self.organs: list[Mention] = []
        self.details: list[Mention] = []
        self.words: list[Mention] = []
        self.sides: list[Mention] = []
        self.others: list[Mention] = []
        for mention in statement.mentions:
            match mention.kind:
                case "finding":
                    self.findings.append(mention)
                case "anatomy":
                    self.organs.append(mention)
                case "detail" | "size":
                    self.details.append(mention)
                case "word":
                    self.words.append(mention)
                case "side":
                    self.sides.append(mention)
                case _:
                    self.others.append(mention)


class _Subject(NamedTuple):
    """What a statement is about. It is absent if all its findings are denied."""

    findings: tuple[Concept, ...] = ()
    sites: Sites = ()
    sides: frozenset[str] = _NONE
    status: str = PRESENT


class Binder:
    """Adds the facts of a text's statements to its reading, one statement after another."""

    def __init__(self, reading: Reading, lexicon: Lexicon) -> None:
        self._reading, self._lexicon = reading, lexicon
        self._earlier = _Subject()

    def add(self, statement: Statement) -> None:
        reading, parts = self._reading, _Parts(statement)
        if not parts.findings:
            parts.findings = self._implied_findings(statement, parts)
        elif len(parts.findings) > 1:
            parts.findings = self._without_descriptions(statement, parts)
        all_organs = parts.organs
        if lines := [each for each in parts.findings if not LINES.isdisjoint(each.concept.above)]:
            tip_cue = next((each for each in parts.others if each.kind == "tip"), None)
            parts.organs, parts.sides, tips = course_of(lines[0], tip_cue, parts.organs, parts.sides)
            if lines[0].status != ABSENT:
                parts.details += tips
        subject = self._add_findings(statement, parts)
        for each in all_organs:
            self._add_organ(each.concept, each, subject.status, subject.findings)
        for each in parts.words:
            # A denial is the finding's where there is one. Otherwise it may be this word's.
            status = subject.status if parts.findings else each.status
            reading.words.setdefault(
                each.concept.name, Fact(each.concept, each.start, each.end, status, (), subject.findings)
            )
        for each in parts.others:
            if each.kind == "plane":
                reading.planes.setdefault(each.concept.name, Fact(each.concept, each.start, each.end))
        if "modality" in statement.kinds and not parts.findings:
            reading.imaged = reading.imaged or subject.sites
        elif not (parts.findings or parts.organs or parts.words):
            # "It measures 2 cm" is about the statement before.
            subject = self._earlier._replace(sides=subject.sides or self._earlier.sides)
        for each in parts.sides + parts.details:
            if each.status != ABSENT or each.kind == "side":
                self._add_qualifier(each, subject, parts)
        self._earlier = subject

    def _mention(self, finding: str, words: Mention, status: str) -> Mention:
        return Mention(self._lexicon.concepts["finding", finding], words.start, words.end, status)

    def _implied_findings(self, statement: Statement, parts: _Parts) -> list[Mention]:
        """Of a statement that names none: "no bony findings", "the kidney is absent", "the heart is large"."""
        reading, organs = self._reading, [each.concept.name for each in parts.organs]
        for each in parts.others:
            if each.kind == "sign" and each.status == ABSENT:
                return [self._mention(ANYTHING, each, ABSENT)]
            # Whatever has its tip in the vena cava is a catheter, by any name.
            if each.kind == "tip" and reading.is_report and ("superior vena cava" in organs or "atrium" in organs):
                return [self._mention("catheter", each, PRESENT)]
        if not organs or parts.words or "modality" in statement.kinds:
            return []
        if reading.is_of_chest and organs[0] == "heart":
            for each in parts.details:
                # A large heart is enlarged, but need not be severely so.
                if each.concept.name == "large":
                    parts.details.remove(each)
                if each.concept.name in ("large", "increased", "borderline"):
                    return [self._mention("enlargement", each, each.status)]
        # In a report, an organ that is "not seen" is most often outside the picture.
        if parts.organs[0].status == ABSENT and not reading.is_report:
            return [self._mention("absence", parts.organs[0], PRESENT)]
        return []

    def _without_descriptions(self, statement: Statement, parts: _Parts) -> list[Mention]:
        """The findings of one statement, without those that only describe another."""
        kinds = _NONE.union(*[each.concept.above for each in parts.findings if each.status != ABSENT])
        kept = []
        for mention, following in zip_longest(parts.findings, parts.findings[1:]):
            name = mention.concept.name
            if name == "fracture" and not _BREAKABLE.isdisjoint(kinds):
                kept.append(self._mention("defect", mention, mention.status))
            elif mention.status != ABSENT and _goes_without_saying(name, kinds):
                continue
            elif not (following and following.status == ABSENT and self._describes(mention, following, statement)):
                kept.append(mention)
        return kept

    def _describes(self, mention: Mention, denial: Mention, statement: Statement) -> bool:
        # "The vascular engorgement is within normal limits" names a measure, and no finding.
        if denial.concept.name == ANYTHING:
            is_measure = "congestion" in mention.concept.above or "imaging sign" in mention.concept.roots
            return is_measure and statement.has_verb and self._reading.is_report
        # "No calcified nodule" denies the nodule, and says nothing of calcium elsewhere.
        is_beside = mention.status == ABSENT and denial.start - mention.end < 2
        return is_beside and is_adjective(mention, self._reading.tokens)

    def _add_findings(self, statement: Statement, parts: _Parts) -> _Subject:
        reading, named = self._reading, tuple([each.concept for each in parts.organs])
        sites, sides = narrowest(named), _names(parts.sides)
        if not parts.findings:
            return _Subject((), sites, sides)
        if not named and not sides and self._continues(statement, parts.findings[0]):
            sites, sides = self._earlier.sites, self._earlier.sides
        stated: list[Fact] = []
        denied: list[Fact] = []
        for mention in parts.findings:
            status, details = mention.status, _details_of(mention, parts)
            for concept, own_sites in place(mention.concept, named, sites, self._lexicon, reading.is_of_chest):
                fact = Fact(concept, mention.start, mention.end, status, own_sites, (), sides, details)
                # A finding that is said twice has the details of both, but two denials each keep their own limits.
                key = concept.name, status, own_sites, sides, details if status == ABSENT else None
                if (earlier := reading.findings.setdefault(key, fact)) is not fact:
                    earlier.details |= details
                (denied if status == ABSENT else stated).append(fact)
                if concept.site:
                    self._add_organ(concept.site, mention, ABSENT if status == ABSENT else PRESENT, (concept,))
        facts = stated or denied
        sites = tuple(dict.fromkeys([site for fact in facts for site in fact.sites]))
        return _Subject(tuple([fact.concept for fact in facts]), sites, sides, PRESENT if stated else ABSENT)

    def _continues(self, statement: Statement, finding: Mention) -> bool:
        """Whether it is in the place of the statement before: "left basal opacity, possibly atelectasis or scar"."""
        if finding.status == ABSENT:
            return statement.link == "no" and not self._reading.is_of_chest
        is_guess = finding.status == UNCERTAIN and statement.link != "end"
        return is_guess or statement.is_explanation or statement.link == "or"

    def _add_organ(self, organ: Concept, words: Mention, status: str, findings: tuple[Concept, ...]) -> None:
        fact = self._reading.anatomy.get(organ.name)
        if fact is None:
            fact = self._reading.anatomy[organ.name] = Fact(organ, words.start, words.end, status)
        if status == PRESENT:
            fact.status, fact.findings = PRESENT, tuple(dict.fromkeys(fact.findings + findings))[:_MOST_HELD]

    def _add_qualifier(self, mention: Mention, subject: _Subject, parts: _Parts) -> None:
        reading, is_side, (findings, sites, sides, status) = self._reading, mention.kind == "side", subject
        if mention.concept.scale == "level":
            sites = ()
        # A lone side is that of all its organs.
        elif len(parts.organs) > 1 and not (is_side and len(parts.sides) == 1):
            organ = _nearest(mention, parts.organs).concept
            parts_of_organ = tuple([site for site in sites if organ.name in site.above])
            sites = parts_of_organ or (sites if any(each.site for each in findings) else (organ,))
        if is_side:
            sides = _NONE
        elif len(parts.sides) > 1 and not _is_said_of_all(mention, parts.sides):
            sides = frozenset([_nearest(mention, parts.sides).concept.name])
        words = _NONE if findings or sites else _names(parts.words)
        facts = reading.sides if is_side else reading.sizes if mention.kind == "size" else reading.details
        key = mention.concept.name, mention.concept.amount, status, findings, sites, sides, words
        if key not in facts:
            facts[key] = Fact(mention.concept, mention.start, mention.end, status, sites, findings, sides, words=words)


def _names(mentions: list[Mention]) -> frozenset[str]:
    return frozenset([each.concept.name for each in mentions]) if mentions else _NONE


def _goes_without_saying(name: str, kinds: frozenset[str]) -> bool:
    """As "disease" does in "degenerative disc disease", and "calcified" of a granuloma."""
    if name == ANYTHING:
        return len(kinds) > 1
    return name == "calcification" and "granuloma" in kinds


def _details_of(finding: Mention, parts: _Parts) -> frozenset[str]:
    if finding.status == ABSENT:
        return _names([each for each in parts.details if each.status == ABSENT or each.concept.name == "otherwise"])
    # Another finding of the statement describes this one too, as in "calcified nodule".
    return _names([each for each in parts.details + parts.findings if each.status != ABSENT and each is not finding])


def _nearest(qualifier: Mention, mentions: list[Mention]) -> Mention:
    """The next one in its own phrase, or else the last. If its phrase has none, the same of its statement."""
    mentions = [each for each in mentions if each.phrase == qualifier.phrase] or mentions
    return next((each for each in mentions if each.start >= qualifier.start), mentions[-1])


def _is_said_of_all(qualifier: Mention, sides: list[Mention]) -> bool:
    """As the change is in "large left and small right effusions are unchanged"."""
    last = sides[-1]
    return qualifier.concept.scale == "change" and qualifier.phrase == last.phrase and qualifier.start > last.end
