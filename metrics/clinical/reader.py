"""Reading a caption or a report: its terms, their senses, what is denied, and what belongs to what."""

from .binding import Binder
from .importance import weigh_report
from .levels import with_levels
from .lexicon import Lexicon
from .mentions import ABSENT, ASIDE, Mention, find_mentions, regions_of
from .negation import mark_status
from .reading import TISSUE, Fact, Reading
from .senses import settle_senses
from .statements import statements_of
from .words import spelling, tokens_of


def mentions_of(tokens: list[str], lexicon: Lexicon) -> list[Mention]:
    """The terms of a text, each in the sense that it has there, and marked as present, absent or uncertain."""
    mentions = with_levels(find_mentions(tokens, lexicon), tokens, lexicon)
    settle_senses(mentions, tokens, lexicon)
    mark_status(mentions)
    return mentions


def read(text: str, lexicon: Lexicon) -> Reading:
    """The facts of a text. One that is not English has none."""
    tokens = tokens_of(text)
    mentions = mentions_of(tokens, lexicon)
    kinds = [mention.kind for mention in mentions]
    if ("foreign" in kinds or not text.isascii()) and not _is_english(text, kinds):
        return Reading(text, tokens, is_english=False)
    reading = Reading(text, tokens, variety=_variety(tokens))
    modalities = _modalities(mentions, kinds)
    certain = _certain_modalities(modalities, mentions, kinds) if modalities else []
    reading.is_of_chest = _is_of_chest(mentions, certain)
    reading.is_report = "pointer" not in kinds and _is_report(mentions, modalities, reading.is_of_chest)
    _add_modalities(reading, certain if reading.is_report and reading.is_of_chest else modalities)
    reading.is_of_chest &= all("x-ray" in fact.concept.roots for fact in reading.claimed)
    if reading.is_of_chest:
        for mention in mentions:
            if mention.concept in lexicon.chest_senses and mention.kind != "dropped":
                mention.become(lexicon.chest_senses[mention.concept])
    binder = Binder(reading, lexicon)
    for statement in statements_of(mentions, tokens):
        binder.add(statement)
    if reading.anatomy:
        concepts = [fact.concept for fact in reading.anatomy.values()]
        reading.within = frozenset().union(*[concept.above for concept in concepts])
        reading.regions = frozenset().union(*[concept.roots for concept in concepts]) - {TISSUE}
    if reading.is_report:
        weigh_report(reading)
    return reading


def _is_english(text: str, kinds: list[str]) -> bool:
    letters = [letter for letter in text if letter.isalpha()] if not text.isascii() else []
    if sum(letter > "ɏ" for letter in letters) > max(0.2 * len(letters), 2):
        return False
    foreign = kinds.count("foreign") + kinds.count("accented")
    english = sum(map(kinds.count, ("article", "of", "and", "with", "verb", "no", "finding")))
    return foreign < 2 or foreign <= english


def _variety(tokens: list[str]) -> float:
    """The share of its runs of three words that are distinct, for a text that repeats many words."""
    if len(tokens) < 3 or len(tokens) <= 1.8 * len(set(tokens)):
        return 1.0
    words = [spelling(token) for token in tokens]
    triples = list(zip(words, words[1:], words[2:], strict=False))
    return len(set(triples)) / len(triples)


def _is_of_chest(mentions: list[Mention], modalities: list[Mention]) -> bool:
    if any("x-ray" not in each.concept.roots for each in modalities):
        return False
    regions = [regions_of(each.concept) for each in mentions if each.kind in ("anatomy", "finding")]
    placed = [each for each in regions if each and TISSUE not in each]
    if not placed:
        return not modalities
    return 3 * sum("chest" in each for each in placed) >= len(placed)


def _is_report(mentions: list[Mention], modalities: list[Mention], is_of_chest: bool) -> bool:
    """A report speaks of findings in several sentences, or passes a chest as normal. A caption names its modality."""
    sentence, denials, with_findings, with_denials, is_normal = 0, 0, set(), set(), True
    for mention in mentions:
        if mention.kind == "end":
            sentence += 1
        elif mention.status == ABSENT and mention.kind in ("finding", "sign"):
            with_findings.add(sentence)
            with_denials.add(sentence)
            denials += 1
        elif mention.kind == "finding":
            with_findings.add(sentence)
            is_normal = False
    if len(with_denials) > 1 or (is_of_chest and denials > (0 if is_normal else 2)):
        return True
    if not is_of_chest:
        return not modalities and len(with_findings) > 2
    return len(with_findings) > (2 if modalities else 1)


def _modalities(mentions: list[Mention], kinds: list[str]) -> list[Mention]:
    """The modalities that are named for this image, or else the hints of one."""
    named = [index for index, kind in enumerate(kinds) if kind == "modality"]
    if "earlier" in kinds or "advised" in kinds:
        named = [index for index in named if not _is_another_study(kinds, index)]
    found = [mentions[index] for index in named] or [each for each in mentions if each.kind == "hint"]
    return [each for each in found if each.status not in (ABSENT, ASIDE)]


def _certain_modalities(modalities: list[Mention], mentions: list[Mention], kinds: list[str]) -> list[Mention]:
    """Past its first sentence a report names other studies, and its "ground glass" need not be on a CT."""
    first_sentence_end = mentions[kinds.index("end")].start if "end" in kinds else mentions[-1].end
    before_a_verb = {
        each for index, kind in enumerate(kinds) if kind == "verb" for each in mentions[max(index - 6, 0) : index]
    }
    if modalities[0].kind == "hint":
        return [each for each in modalities if each.concept.name != "ct"]
    return [each for each in modalities if each.start < first_sentence_end or each in before_a_verb]


def _is_another_study(kinds: list[str], index: int) -> bool:
    """ "Compared with the prior CT", "MRI is recommended"."""
    for nearby, cue in (
        (reversed(kinds[max(index - 4, 0) : index]), "earlier"),
        (kinds[index + 1 : index + 6], "advised"),
    ):
        if next((kind for kind in nearby if kind in (cue, "end", "comma", "verb")), "") == cue:
            return True
    return False


def _add_modalities(reading: Reading, mentions: list[Mention]) -> None:
    # In "CT pulmonary angiogram" and "endoscopic ultrasound", one term only qualifies the other.
    names = {each.concept.name for each in mentions}
    minor = {"angiography", "fluoroscopy"} if names & {"ct", "mri"} else set()
    if names - {"endoscopy", "photograph"}:
        minor |= {"endoscopy", "photograph"}
    for each in mentions:
        if each.concept.name not in minor:
            reading.modalities.setdefault(each.concept.name, Fact(each.concept, each.start, each.end))
    facts = list(reading.modalities.values())
    pair = {each.concept.name for each in facts[:2]}
    is_hybrid = pair & {"pet", "spect"} and pair & {"ct", "mri"}
    reading.claimed = tuple(facts[: 2 if is_hybrid else 1])
