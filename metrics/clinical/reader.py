"""The facts of one caption."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from .lexicon import Concept, Lexicon
from .mentions import ABSENT, BREAKS, PRESENT, Mention, find_mentions
from .negation import mark_status
from .words import spelling, tokens_of

# A text without punctuation is cut after so many mentions, which keeps the time linear.
_LONGEST_STATEMENT = 24
_CONTENT = frozenset({"finding", "anatomy", "side", "size", "detail", "word", "modality", "hint", "plane"})
TISSUE = "tissue"


@dataclass(slots=True, eq=False)
class Fact:
    concept: Concept
    start: int
    end: int
    """In tokens."""
    status: str = PRESENT
    sites: tuple[Concept, ...] = ()
    """Where a finding is, or the organ that a side, size or detail describes."""
    findings: tuple[Concept, ...] = ()
    """What a side, size or detail describes."""
    context: frozenset[str] = frozenset()
    """A finding's sides. For a side, size or detail that describes nothing known, the words beside it."""


Facts = dict[object, Fact]
"""In the order of the text. Two facts that say the same have the same key, and the first is kept."""


@dataclass(slots=True)
class Reading:
    text: str
    tokens: list[str]
    is_english: bool = True
    variety: float = 1.0
    """Below 1 where the text repeats itself."""
    modalities: Facts = field(default_factory=dict)
    planes: Facts = field(default_factory=dict)
    anatomy: Facts = field(default_factory=dict)
    findings: Facts = field(default_factory=dict)
    sides: Facts = field(default_factory=dict)
    sizes: Facts = field(default_factory=dict)
    details: Facts = field(default_factory=dict)
    words: Facts = field(default_factory=dict)
    """The other words of substance, by stem."""
    claimed: tuple[Fact, ...] = ()
    """The modality of the image itself: the first one named, or both parts of a hybrid."""
    imaged: tuple[Concept, ...] = ()
    """What the text says that the image is of."""
    within: frozenset[str] = frozenset()
    """All its anatomy, and all that contains it."""
    regions: frozenset[str] = frozenset()

    @property
    def is_normal(self) -> bool:
        return all(fact.status == ABSENT for fact in self.findings.values())


def read(text: str, lexicon: Lexicon) -> Reading:
    tokens = tokens_of(text)
    mentions = find_mentions(tokens, lexicon)
    kinds = [mention.kind for mention in mentions]
    if ("foreign" in kinds or not text.isascii()) and not _is_english(text, kinds):
        return Reading(text, tokens, is_english=False)
    mark_status(mentions)
    reading = Reading(text, tokens)
    if len(tokens) > 1.8 * len(set(tokens)):
        words = [spelling(token) for token in tokens]
        triples = list(zip(words, words[1:], words[2:], strict=False))
        reading.variety = len(set(triples)) / len(triples) if triples else 1.0
    _read_modalities(reading, mentions, kinds)
    described: tuple[tuple[Concept, ...], tuple[Concept, ...]] = (), ()
    for statement in _statements(mentions):
        described = _read_statement(reading, statement, described, lexicon)
    if reading.anatomy:
        concepts = [fact.concept for fact in reading.anatomy.values()]
        reading.within = frozenset().union(*[concept.above for concept in concepts])
        reading.regions = frozenset().union(*[concept.roots for concept in concepts]) - {TISSUE}
    return reading


def _is_english(text: str, kinds: list[str]) -> bool:
    letters = [letter for letter in text if letter.isalpha()] if not text.isascii() else []
    if sum(letter > "ɏ" for letter in letters) > max(0.2 * len(letters), 2):
        return False
    foreign = kinds.count("foreign") + kinds.count("accented")
    english = sum(map(kinds.count, ("article", "of", "and", "with", "verb", "no", "finding")))
    return foreign < 2 or foreign <= english


def _read_modalities(reading: Reading, mentions: list[Mention], kinds: list[str]) -> None:
    named = [index for index, kind in enumerate(kinds) if kind == "modality"]
    if "earlier" in kinds or "advised" in kinds:
        named = [index for index in named if not _is_another_study(kinds, index)]
    found = [mentions[index] for index in named] or [each for each in mentions if each.kind == "hint"]
    found = [each for each in found if each.status != ABSENT]
    if len(found) > 1:
        # In "CT pulmonary angiogram" and "endoscopic ultrasound", one term only qualifies the other.
        names = {each.concept.name for each in found}
        minor = {"angiography", "fluoroscopy"} if names & {"ct", "mri"} else set()
        minor |= {"endoscopy", "photograph"} if names - {"endoscopy", "photograph"} else set()
        found = [each for each in found if each.concept.name not in minor]
    for each in found:
        reading.modalities.setdefault(each.concept.name, Fact(each.concept, each.start, each.end))
    if facts := list(reading.modalities.values()):
        pair = {each.concept.name for each in facts[:2]}
        is_hybrid = len(pair) == 2 and pair & {"pet", "spect"} and pair & {"ct", "mri"}
        reading.claimed = tuple(facts[: 2 if is_hybrid else 1])


def _is_another_study(kinds: list[str], index: int) -> bool:
    """ "Compared with the prior CT", "MRI is recommended"."""
    for nearby, cue in (
        (reversed(kinds[max(index - 4, 0) : index]), "earlier"),
        (kinds[index + 1 : index + 6], "advised"),
    ):
        if next((kind for kind in nearby if kind in (cue, "end", "comma", "verb")), "") == cue:
            return True
    return False


class _Phrase:
    __slots__ = ("has_finding", "has_modality", "is_subject", "link", "mentions")

    def __init__(self, link: str) -> None:
        self.link = link
        self.mentions: list[Mention] = []
        self.has_finding = self.has_modality = self.is_subject = False


def _statements(mentions: list[Mention]) -> Iterator[list[Mention]]:
    """Runs of mentions about one thing. A phrase without a finding joins the neighbour that it belongs to."""
    phrases = [phrase := _Phrase("end")]
    for mention in mentions:
        kind = mention.kind
        if kind in _CONTENT:
            if len(phrase.mentions) >= _LONGEST_STATEMENT:
                phrases.append(phrase := _Phrase("end"))
            phrase.mentions.append(mention)
            if kind == "finding":
                phrase.has_finding = True
            elif kind == "modality":
                phrase.has_modality = True
        elif kind in BREAKS:
            if phrase.mentions:
                phrases.append(phrase := _Phrase(kind))
            elif phrase.link != "end":
                phrase.link = kind
        elif kind == "is" and not phrase.has_finding:
            phrase.is_subject = True
    phrase = phrases[0]
    for place, following in enumerate(phrases[1:], 2):
        if following.link in ("end", "but") or len(phrase.mentions) >= _LONGEST_STATEMENT:
            joins = False
        elif phrase.has_finding:
            # "Fractures of the tibia and fibula", unless it goes on "… and radius are normal".
            is_taken = place < len(phrases) and phrases[place].is_subject and phrases[place].link in ("and", "comma")
            joins = not (following.has_finding or following.has_modality or is_taken or following.link == "with")
        else:
            joins = not phrase.has_modality or (following.link in ("and", "comma") and not following.has_finding)
        if joins:
            phrase.mentions += following.mentions
            phrase.has_finding |= following.has_finding
            phrase.has_modality |= following.has_modality
        else:
            yield phrase.mentions
            phrase = following
    yield phrase.mentions


def _narrowest(concepts: list[Concept]) -> tuple[Concept, ...]:
    if len(concepts) > 1:
        concepts = [each for each in dict.fromkeys(concepts) if TISSUE not in each.roots] or concepts[:1]
        concepts = [a for a in concepts if not any(a is not b and a.name in b.above for b in concepts)]
    return tuple(concepts)


def _read_statement(
    reading: Reading,
    statement: list[Mention],
    earlier: tuple[tuple[Concept, ...], tuple[Concept, ...]],
    lexicon: Lexicon,
) -> tuple[tuple[Concept, ...], tuple[Concept, ...]]:
    """Add its facts, and return the findings and sites that it is about."""
    findings, organs, qualifiers, words, has_modality = [], [], [], [], False
    for mention in statement:
        kind = mention.kind
        if kind == "anatomy":
            organs.append(mention)
        elif kind == "word":
            words.append(mention)
        elif kind == "finding":
            findings.append(mention)
        elif kind == "plane":
            if mention.concept.name not in reading.planes:
                reading.planes[mention.concept.name] = Fact(mention.concept, mention.start, mention.end)
        elif kind == "modality":
            has_modality = True
        elif kind != "hint":
            qualifiers.append(mention)
    if not findings and organs and not words and not has_modality and organs[0].status == ABSENT:
        findings.append(Mention(lexicon.concepts["finding", "absence"], organs[0].start, organs[0].end))
    stated = [each for each in findings if each.status != ABSENT]
    status = ABSENT if findings and not stated else PRESENT
    for each in words:
        if each.concept.name not in reading.words:
            # A denial is the finding's where there is one. Otherwise it may be this word's.
            reading.words[each.concept.name] = Fact(
                each.concept, each.start, each.end, PRESENT if findings else each.status
            )
    sites = _narrowest([each.concept for each in organs]) if organs else ()
    if has_modality and not findings and not reading.imaged:
        reading.imaged = sites
    sides = frozenset([each.concept.name for each in qualifiers if each.kind == "side"])
    for each in findings:
        concept, own = each.concept, sites
        if site := concept.site:
            own = tuple([organ for organ in sites if site.name in organ.above]) or (site,)
            _add_organ(reading, site, each, status)
        key = concept.name, each.status, own, sides
        if key not in reading.findings:
            reading.findings[key] = Fact(concept, each.start, each.end, each.status, own, (), sides)
    for each in organs:
        _add_organ(reading, each.concept, each, status)
    about = tuple([each.concept for each in stated or findings])
    sites = sites or tuple([concept.site for concept in about if concept.site])
    for each in qualifiers:
        things, places, context = about, sites, frozenset[str]()
        if len(organs) > 1:
            places = _sites_of(each, organs, qualifiers, sites)
        elif not about and not sites:
            context = frozenset([word.concept.name for word in words])
            things, places = earlier if not context and not has_modality else ((), ())
        if each.kind == "side":
            facts = reading.sides
        elif each.status == ABSENT:
            continue
        else:
            facts = reading.sizes if each.kind == "size" else reading.details
        identity = each.concept.name, each.concept.amount, status, things, places, context
        if identity not in facts:
            facts[identity] = Fact(each.concept, each.start, each.end, status, places, things, context)
    return about, sites


def _add_organ(reading: Reading, concept: Concept, mention: Mention, status: str) -> None:
    """An organ that is only said to be normal has the status absent, and counts for less."""
    if (known := reading.anatomy.get(concept.name)) is None:
        reading.anatomy[concept.name] = Fact(concept, mention.start, mention.end, status)
    elif status == PRESENT:
        known.status = PRESENT


def _sites_of(
    qualifier: Mention, organs: list[Mention], qualifiers: list[Mention], sites: tuple[Concept, ...]
) -> tuple[Concept, ...]:
    """The next organ, or the part of it that the statement names. A lone side is that of all its organs."""
    if qualifier.kind == "side" and sum(each.kind == "side" for each in qualifiers) == 1:
        return sites
    organ = next((each for each in organs if each.start >= qualifier.start), organs[-1]).concept
    return tuple([site for site in sites if organ.name in site.above]) or (organ,)
