"""Cutting a text into statements, each about one finding or organ."""

from collections.abc import Iterator

from .mentions import ASIDE, BREAKS, Mention, is_adjective

# A text without punctuation is cut after so many mentions, which keeps the time linear.
_LONGEST = 24
_CONTENT = frozenset(
    {"finding", "anatomy", "side", "size", "detail", "word", "modality", "hint", "plane", "tip", "sign"}
)
_LISTS = ("and", "or", "comma")


class Statement:
    """A run of mentions. It starts as one phrase, and may take in its neighbours."""

    __slots__ = ("has_preposition", "has_verb", "is_complete", "is_explanation", "kinds", "link", "mentions")

    def __init__(self, link: str) -> None:
        self.link = link
        """The kind of break before it, such as "end" or "and"."""
        self.mentions: list[Mention] = []
        self.kinds: set[str] = set()
        self.has_verb = self.has_preposition = False
        self.is_complete = False
        """Whether something is said of an organ after the verb, as in "the heart is stable"."""
        self.is_explanation = False
        """Whether it opens with "represents" or the like, and so is about the statement before."""

    def take_in(self, phrase: "Statement") -> None:
        self.mentions += phrase.mentions
        self.kinds |= phrase.kinds
        self.has_verb |= phrase.has_verb
        self.has_preposition |= phrase.has_preposition
        self.is_complete = phrase.is_complete


def statements_of(mentions: list[Mention], tokens: list[str]) -> Iterator[Statement]:
    """A phrase without a finding joins the neighbour that it belongs to."""
    phrases = _phrases(mentions, tokens)
    statement = phrases[0]
    for phrase, following in zip(phrases[1:], [*phrases[2:], Statement("end")], strict=False):
        if len(statement.mentions) < _LONGEST and _joins(statement, phrase, following):
            statement.take_in(phrase)
        elif phrase.mentions:
            yield statement
            statement = phrase
    yield statement


def _phrases(mentions: list[Mention], tokens: list[str]) -> list[Statement]:
    phrases = [phrase := Statement("end")]
    for index, mention in enumerate(mentions):
        kind = mention.kind
        if kind in _CONTENT:
            if mention.status == ASIDE and kind != "anatomy":
                continue
            if len(phrase.mentions) >= _LONGEST or ("finding" in phrase.kinds and _runs_on(mentions, index, tokens)):
                phrases.append(phrase := Statement("end"))
            if phrase.has_verb and kind == "detail" and "anatomy" in phrase.kinds:
                phrase.is_complete = True
            mention.phrase = len(phrases)
            phrase.mentions.append(mention)
            phrase.kinds.add(kind)
        elif kind in BREAKS or (kind == "no" and (phrase.is_complete or "finding" in phrase.kinds)):
            link = "or" if kind == "versus" else kind
            if phrase.mentions:
                phrases.append(phrase := Statement(link))
            elif phrase.link != "end":
                phrase.link = link
        elif kind == "is":
            phrase.has_verb = True
        elif kind in ("on", "of"):
            phrase.has_preposition = True
        elif kind == "means" and "finding" not in phrase.kinds:
            phrase.is_explanation = True
    return phrases


def _runs_on(mentions: list[Mention], index: int, tokens: list[str]) -> bool:
    """Whether another finding begins here in a text that has lost its commas: "cardiomegaly small effusion"."""
    previous, mention = mentions[index - 1], mentions[index]
    if previous.kind != "finding" or previous.end != mention.start or is_adjective(previous, tokens):
        return False
    following = (each.kind for each in mentions[index : index + 6])
    opening = ("detail", "side", "size", "anatomy", "word")
    return mention.kind in opening and next((kind for kind in following if kind not in opening), "") == "finding"


def _joins(statement: Statement, phrase: Statement, following: Statement) -> bool:
    has_finding = "finding" in statement.kinds
    if has_finding and "tip" in phrase.kinds and "finding" not in phrase.kinds:
        return True
    if phrase.link in ("end", "but", "no"):
        return False
    if not has_finding:
        if "modality" in statement.kinds:
            return phrase.link in ("and", "comma") and "finding" not in phrase.kinds
        if phrase.link in ("comma", "with") and _is_stable_organ(statement):
            return False
        return not statement.is_complete or (
            phrase.link != "with" and "anatomy" not in phrase.kinds and not phrase.has_verb
        )
    # In "a 2 cm lesion in the left kidney, likely a cyst", the size and the side are the cyst's too.
    if phrase.is_explanation and phrase.link == "comma" and phrase.kinds.isdisjoint(("anatomy", "side")):
        return True
    if phrase.link == "with" or "finding" in phrase.kinds or "modality" in phrase.kinds:
        return False
    # "Fractures of the tibia and fibula" is one statement, and "the heart is large and the aorta is stable" two.
    if phrase.is_complete and (statement.has_verb or not statement.has_preposition):
        return False
    return not _leads_into(phrase, following)


def _is_stable_organ(statement: Statement) -> bool:
    return "anatomy" in statement.kinds and any(each.concept.name == "stable" for each in statement.mentions)


def _leads_into(phrase: Statement, following: Statement) -> bool:
    """Whether a phrase belongs to the next: "… and radius are normal", "small left and large right effusions"."""
    if following.link not in _LISTS or phrase.link == "verb":
        return False
    first = following.mentions[0].kind if following.mentions else ""
    if following.has_verb and following.link != "or" and first == "anatomy" and "anatomy" in phrase.kinds:
        return not phrase.has_verb
    if "finding" not in following.kinds or phrase.has_preposition:
        return False
    is_alternative = following.link == "or" and first == "anatomy" and "anatomy" in phrase.kinds
    return is_alternative or ("side" in phrase.kinds and "side" in following.kinds)
