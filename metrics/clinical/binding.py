"""From statements to facts: which organ, side, size and detail belong to which finding."""

from itertools import zip_longest
from typing import NamedTuple

from .lexicon import Concept, Lexicon
from .mentions import ABSENT, PRESENT, UNCERTAIN, Mention, is_adjective
from .reading import ANYTHING, TISSUE, Fact, Reading
from .statements import Statement

_LINES = frozenset({"tube", "catheter", "lead", "pacemaker", "defibrillator"})
"""The devices that end somewhere."""
_BREAKABLE = _LINES | {"wire", "sternotomy"}
"""A fracture beside one of these is no bone's."""
_LANDMARKS = frozenset({TISSUE, "chest wall", "spine", "diaphragm", "peritoneum"})
"""A tube may end level with these, but not in them."""
_THROUGHOUT_THE_LUNG = frozenset({"interstitium", "pulmonary vessel", "bronchus"})
"""They do not say where in the lung a finding is."""
_OVER_THE_LUNG = frozenset({"rib", "clavicle", "scapula", "spine", "diaphragm", "pleura"})
_SIDED_PARTS = frozenset({"heart", "airway", "pulmonary artery"})
"""A line that ends in the right atrium is not thereby on the right."""
_NOTHING: frozenset[str] = frozenset()


class _Subject(NamedTuple):
    """What a statement is about."""

    findings: tuple[Concept, ...] = ()
    sites: tuple[Concept, ...] = ()
    sides: frozenset[str] = _NOTHING


class Binder:
    """Adds the facts of a text's statements to its reading, one statement after another."""

    def __init__(self, reading: Reading, lexicon: Lexicon) -> None:
        self._reading, self._lexicon = reading, lexicon
        self._earlier = _Subject()

    def add(self, statement: Statement) -> None:
        findings, organs, sides, details, words = [], [], [], [], []
        for mention in statement.mentions:
            kind = mention.kind
            if kind == "finding":
                findings.append(mention)
            elif kind == "anatomy":
                organs.append(mention)
            elif kind in ("detail", "size"):
                details.append(mention)
            elif kind == "word":
                words.append(mention)
            elif kind == "side":
                sides.append(mention)
            elif kind == "plane":
                self._reading.planes.setdefault(mention.concept.name, Fact(mention.concept, mention.start, mention.end))
        findings = findings or self._implied_findings(statement, organs, details)
        if len(findings) > 1:
            findings = self._read_together(statement, findings)
        stated = [each for each in findings if each.status != ABSENT]
        status = ABSENT if findings and not stated else PRESENT
        places = organs
        if organs and any(not _LINES.isdisjoint(each.concept.above) for each in stated):
            places, sides, tips = _split_at_tip(statement, stated, organs, sides)
            details += tips
        subject = self._add_findings(statement, findings, places, sides, details)
        held = subject.findings if stated else ()
        for each in organs:
            self._add_organ(each.concept, each, status, held)
        for each in words:
            # A denial is the finding's where there is one. Otherwise it may be this word's.
            fact = Fact(each.concept, each.start, each.end, status if findings else each.status, (), subject.findings)
            self._reading.words.setdefault(each.concept.name, fact)
        beside = _NOTHING
        if "modality" in statement.kinds and not findings:
            self._reading.imaged = self._reading.imaged or subject.sites
        elif not findings and not organs and not words:
            subject = self._earlier._replace(sides=subject.sides or self._earlier.sides)
        if not subject.findings and not subject.sites:
            beside = frozenset([word.concept.name for word in words])
        for each in sides + [each for each in details if each.status != ABSENT]:
            self._add_qualifier(each, subject, status, places, sides, beside)
        self._earlier = subject

    def _implied_findings(self, statement: Statement, organs: list[Mention], details: list[Mention]) -> list[Mention]:
        """Of a statement that names none: "no bony findings", "the kidney is absent", "the heart is large"."""

        def finding(name: str, mention: Mention, status: str) -> list[Mention]:
            return [Mention(self._lexicon.concepts["finding", name], mention.start, mention.end, status)]

        for each in statement.mentions:
            if each.kind == "sign" and each.status == ABSENT:
                return finding(ANYTHING, each, ABSENT)
            # Whatever has its tip in the vena cava is a catheter, by any name.
            if each.kind == "tip" and any(organ.concept.name in ("superior vena cava", "atrium") for organ in organs):
                return finding("catheter", each, PRESENT) if self._reading.is_report else []
        if not organs or "modality" in statement.kinds or "word" in statement.kinds:
            return []
        if self._reading.is_of_chest and organs[0].concept.name == "heart":
            for each in details:
                if each.concept.name in ("large", "increased", "borderline"):
                    if each.concept.name == "large":
                        details.remove(each)
                    return finding("enlargement", each, each.status)
        # In a report, an organ that is "not seen" is most often outside the picture.
        if organs[0].status == ABSENT and not self._reading.is_report:
            return finding("absence", organs[0], PRESENT)
        return []

    def _add_findings(
        self,
        statement: Statement,
        findings: list[Mention],
        organs: list[Mention],
        sides: list[Mention],
        details: list[Mention],
    ) -> _Subject:
        named = [each.concept for each in organs]
        sites, side_names = _narrowest(named), frozenset([each.concept.name for each in sides])
        if not findings:
            return _Subject((), sites, side_names)
        if not organs and not sides and self._continues(statement, findings[0]):
            sites, side_names = self._earlier.sites, self._earlier.sides
        stated: list[Fact] = []
        denied: list[Fact] = []
        for mention in findings:
            is_denied = mention.status == ABSENT
            said = frozenset([each.concept.name for each in details if (each.status == ABSENT or not is_denied)])
            for concept, own_sites in self._placed(mention.concept, named, sites):
                fact = Fact(concept, mention.start, mention.end, mention.status, own_sites, (), side_names, said)
                key = concept.name, mention.status, own_sites, side_names, said if is_denied else None
                self._reading.findings.setdefault(key, fact).details |= said
                (denied if is_denied else stated).append(fact)
                if concept.site:
                    self._add_organ(
                        concept.site, mention, ABSENT if is_denied else PRESENT, () if is_denied else (concept,)
                    )
        about = stated or denied
        if not organs:
            sites = tuple(dict.fromkeys(site for fact in about for site in fact.sites))
        return _Subject(tuple([fact.concept for fact in about]), sites, side_names)

    def _continues(self, statement: Statement, finding: Mention) -> bool:
        """Whether it is in the place of the statement before: "left basal opacity, possibly atelectasis or scar"."""
        if finding.status == ABSENT:
            return statement.link == "no" and not self._reading.is_of_chest
        is_guess = finding.status == UNCERTAIN and statement.link != "end"
        return is_guess or statement.is_explanation or statement.link == "or"

    def _read_together(self, statement: Statement, findings: list[Mention]) -> list[Mention]:
        """Several findings of one statement, without those that only describe another."""
        kept = []
        has_line = any(not _BREAKABLE.isdisjoint(each.concept.above) for each in findings)
        for mention, following in zip_longest(findings, findings[1:]):
            if has_line and mention.concept.name == "fracture":
                mention.become(self._lexicon.concepts["finding", "defect"])
            if not (following and self._only_describes(mention, following, statement)):
                kept.append(mention)
        return kept

    def _only_describes(self, mention: Mention, following: Mention, statement: Statement) -> bool:
        if following.status != ABSENT:
            return False
        # "The vascular engorgement is within normal limits" names a measure, and no finding.
        if following.concept.name == ANYTHING:
            is_measure = "congestion" in mention.concept.above or "imaging sign" in mention.concept.roots
            return is_measure and statement.has_verb and self._reading.is_report
        # "No calcified nodule" denies the nodule, and says nothing of calcium elsewhere.
        is_close = mention.status == ABSENT and following.start - mention.end < 2
        return is_close and is_adjective(mention, self._reading.tokens)

    def _placed(
        self, concept: Concept, named: list[Concept], sites: tuple[Concept, ...]
    ) -> list[tuple[Concept, tuple[Concept, ...]]]:
        """A finding with its sites. "Enlarged heart and hila" is two: cardiomegaly, and an enlargement of the hila."""
        if concept.site:
            return [(concept, _within(concept.site, sites))]
        usual = concept.usual_site if self._reading.is_of_chest else None
        if usual and (not named or all(usual.name in site.above or _is_loose(site, concept, usual) for site in sites)):
            sites = _within(usual, sites)
        results, remaining, placed = [], sites, self._lexicon.placed
        for organ in (*named, *sites):
            whole = next((name for name in ("lung", "pleura") if name in organ.above), organ.name)
            if specific := placed.get((concept.name, organ.name)) or placed.get((concept.name, whole)):
                is_tissue = TISSUE in organ.roots
                results.append((specific, sites if is_tissue else _within(specific.site or organ, (organ,))))
                remaining = () if is_tissue else tuple([site for site in remaining if site is not organ])
        return [*results, (concept, remaining)] if remaining or not results else results

    def _add_organ(self, concept: Concept, mention: Mention, status: str, findings: tuple[Concept, ...]) -> None:
        if (known := self._reading.anatomy.get(concept.name)) is None:
            self._reading.anatomy[concept.name] = Fact(concept, mention.start, mention.end, status, (), findings)
        elif status == PRESENT:
            known.status, known.findings = PRESENT, tuple(dict.fromkeys(known.findings + findings))

    def _add_qualifier(
        self,
        mention: Mention,
        subject: _Subject,
        status: str,
        organs: list[Mention],
        sides: list[Mention],
        words: frozenset[str],
    ) -> None:
        reading, (findings, sites, side_names) = self._reading, subject
        # A lone side is that of all its organs.
        if len(organs) > 1 and not (mention.kind == "side" and len(sides) == 1):
            organ = _nearest(mention, organs).concept
            sites = tuple([site for site in sites if organ.name in site.above]) or (organ,)
        is_predicate = mention.phrase == sides[-1].phrase and mention.start > sides[-1].end if sides else False
        if mention.kind == "side":
            side_names = _NOTHING
        # In "left and small right effusions are unchanged", what follows the verb is said of both.
        elif len(sides) > 1 and not (mention.concept.scale == "change" and is_predicate):
            side_names = frozenset([_nearest(mention, sides).concept.name])
        facts = {"side": reading.sides, "size": reading.sizes, "detail": reading.details}[mention.kind]
        key = mention.concept.name, mention.concept.amount, status, findings, sites, side_names, words
        if key not in facts:
            facts[key] = Fact(
                mention.concept, mention.start, mention.end, status, sites, findings, side_names, words=words
            )


def _is_loose(site: Concept, finding: Concept, usual_site: Concept) -> bool:
    """An opacity "in the chest", or "over the sixth rib", is in the lung."""
    return site.name in usual_site.above or ("opacity" in finding.above and not _OVER_THE_LUNG.isdisjoint(site.above))


def _narrowest(concepts: list[Concept]) -> tuple[Concept, ...]:
    if len(concepts) > 1:
        concepts = [each for each in dict.fromkeys(concepts) if TISSUE not in each.roots] or concepts[:1]
        concepts = [a for a in concepts if not any(a is not b and a.name in b.above for b in concepts)]
    return tuple(concepts)


def _within(organ: Concept, sites: tuple[Concept, ...]) -> tuple[Concept, ...]:
    """The named parts of the organ that a finding is always in, or else the organ. A tissue may be anywhere."""
    parts = [site for site in sites if organ.name in site.above or TISSUE in organ.roots]
    return tuple([part for part in parts if part.name not in _THROUGHOUT_THE_LUNG]) or (organ,)


def _nearest(qualifier: Mention, mentions: list[Mention]) -> Mention:
    """The next one in its own phrase, or else the last. If its phrase has none, the same of its statement."""
    mentions = [each for each in mentions if each.phrase == qualifier.phrase] or mentions
    return next((each for each in mentions if each.start >= qualifier.start), mentions[-1])


def _split_at_tip(
    statement: Statement, stated: list[Mention], organs: list[Mention], sides: list[Mention]
) -> tuple[list[Mention], list[Mention], list[Mention]]:
    """Of a statement about a line: the organs that it enters by, its own sides, and details for where it ends."""
    line = next(each for each in stated if not _LINES.isdisjoint(each.concept.above))
    cue = next((each for each in statement.mentions if each.kind == "tip"), None)
    course = [each for each in organs if each.start >= line.end]
    ends = [each for each in course if _LANDMARKS.isdisjoint(each.concept.above)]
    ends = [each for each in ends if each.start >= cue.end] if cue else ends[-1:]
    of_parts = {each.start for each in course if not _SIDED_PARTS.isdisjoint(each.concept.above)}
    own_sides = [each for each in sides if of_parts.isdisjoint((each.start, each.end))]
    tips = [
        Mention(
            Concept("detail", f"tip in {end.concept.name}", above=end.concept.above, scale="tip"), end.start, end.end
        )
        for end in ends
    ]
    entry = [each for each in organs if each.start < line.end]
    return entry, [each for each in own_sides if each.start < line.end] or own_sides, tips
