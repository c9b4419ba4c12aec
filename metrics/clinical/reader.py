"""Reading a caption or a report: its terms, their senses, what is denied, and what belongs to what."""

from .binding import Binder
from .importance import weigh_report
from .levels import with_levels
from .lexicon import Lexicon
from .mentions import ABSENT, Mention, find_mentions, regions_of
from .modalities import add_modalities, certain_modalities, named_modalities
from .negation import mark_status
from .reading import TISSUE, Reading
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
    modalities = named_modalities(mentions, kinds)
    certain = certain_modalities(modalities, mentions, kinds) if modalities else []
    regions = _named_regions(mentions)
    reading.is_of_chest = _is_of_chest(regions, certain)
    reading.is_report = _is_report(mentions, modalities, reading.is_of_chest)
    add_modalities(reading, certain if reading.is_report and reading.is_of_chest else modalities)
    reading.is_of_chest &= all("x-ray" in fact.concept.roots for fact in reading.claimed)
    if reading.is_of_chest:
        for mention in mentions:
            if mention.concept in lexicon.chest_senses and mention.kind != "dropped":
                mention.become(lexicon.chest_senses[mention.concept])
    binder = Binder(reading, lexicon)
    for statement in statements_of(mentions, tokens):
        binder.add(statement)
    organs = [fact.concept for fact in reading.anatomy.values()]
    reading.within = frozenset().union(*[organ.above for organ in organs])
    # A bare "effusion" is taken to be pleural, but that is too little to say that the image is of the chest.
    if regions:
        reading.regions = frozenset().union(*[organ.roots for organ in organs]) - {TISSUE}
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


def _named_regions(mentions: list[Mention]) -> list[frozenset[str]]:
    """The regions of each mention that has any."""
    regions = [regions_of(each.concept) for each in mentions if each.kind in ("anatomy", "finding")]
    return [each for each in regions if each and TISSUE not in each]


def _is_of_chest(regions: list[frozenset[str]], modalities: list[Mention]) -> bool:
    """A third of its organs are in the chest, or it names neither an organ nor a modality."""
    if any("x-ray" not in each.concept.roots for each in modalities):
        return False
    if not regions:
        return not modalities
    return 3 * sum("chest" in each for each in regions) >= len(regions)


def _is_report(mentions: list[Mention], modalities: list[Mention], is_of_chest: bool) -> bool:
    """A report denies findings in several sentences, passes a chest as normal, or states finding after finding.

    A caption gives itself away by an arrow, and mostly by naming its modality.
    """
    sentence, denials, with_findings, with_denials, is_normal = 0, 0, set(), set(), True
    for mention in mentions:
        if mention.kind == "end":
            sentence += 1
        elif mention.status == ABSENT and mention.kind in ("finding", "sign"):
            with_findings.add(sentence)
            with_denials.add(sentence)
            denials += 1
        # "The vascularity is normal" states no finding.
        elif mention.kind == "finding" and "imaging sign" not in mention.concept.roots:
            with_findings.add(sentence)
            is_normal = False
    if len(with_denials) > 1:
        return True
    if any(mention.kind == "pointer" for mention in mentions):
        return False
    if is_of_chest and denials > (0 if is_normal else 2):
        return True
    if not is_of_chest:
        return not modalities and len(with_findings) > 2
    return len(with_findings) > (2 if modalities and not denials else 1)
