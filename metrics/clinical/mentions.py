"""Finding the terms of a text, and settling those that depend on their neighbours."""

from dataclasses import replace

from .lexicon import Concept, Lexicon

PRESENT, ABSENT, UNCERTAIN = "present", "absent", "uncertain"
BREAKS = frozenset({"end", "but", "comma", "and", "or", "with", "verb"})
_OPEN = frozenset({"ambiguous", "unit", "number", "side", "pointer", "view"})
_ROMAN = ["i", "ii", "iii", "iv", "v", "vi", "vii", "viii"]


class Mention:
    """A concept, said by the tokens from `start` up to `end`."""

    __slots__ = ("concept", "end", "kind", "start", "status")

    def __init__(self, concept: Concept, start: int, end: int) -> None:
        self.concept, self.kind, self.start, self.end, self.status = concept, concept.kind, start, end, PRESENT

    def become(self, concept: Concept) -> None:
        self.concept, self.kind = concept, concept.kind


def find_mentions(tokens: list[str], lexicon: Lexicon) -> list[Mention]:
    """From left to right, the longest term at each place."""
    longest = {}
    for last, found in lexicon.phrases.iter("".join(map(lexicon.letters.__getitem__, tokens))):
        longest[last + 1 - found[0]] = found
    mentions, end = [], 0
    for start, meaning in enumerate(map(lexicon.meanings.__getitem__, tokens)):
        if start >= end:
            if start in longest:
                length, meaning = longest[start]
                end = start + length
            else:
                end = start + 1
            for concept in meaning:
                mentions.append(Mention(concept, start, end))
    regions = None
    for index in [index for index, mention in enumerate(mentions) if mention.kind in _OPEN]:
        kind = mentions[index].kind
        if kind == "side":
            _settle_side(mentions, index, lexicon)
        elif kind == "unit":
            _settle_size(mentions, index)
        elif kind == "number":
            _settle_number(mentions, index, lexicon)
        elif kind == "pointer":
            _drop_details_of_pointer(mentions, index)
        elif kind == "ambiguous":
            if regions is None:
                regions = {name for each in mentions for name in _regions(each.concept)}
            mentions[index].become(_sense(mentions, index, regions))
    for index, mention in enumerate(mentions):
        if mention.kind == "graded":
            _settle_grade(mentions, index, tokens)
    return mentions


def _regions(concept: Concept) -> frozenset[str]:
    return concept.roots if concept.kind == "anatomy" else concept.site.roots if concept.site else frozenset()


def _touching(mentions: list[Mention], index: int, step: int, gap: int = 0) -> str:
    """The kind of the next or previous mention, if at most `gap` tokens lie between."""
    if not 0 <= index + step < len(mentions):
        return ""
    first, second = (mentions[index], mentions[index + 1]) if step > 0 else (mentions[index - 1], mentions[index])
    return mentions[index + step].kind if second.start - first.end <= gap else ""


def _sense(mentions: list[Mention], index: int, regions: set[str]) -> Concept:
    """ "Lateral" is a plane before "view", and a ventricle is the brain's where the text names the head."""
    senses = mentions[index].concept.rivals
    planes = [sense for sense in senses if sense.kind == "plane"]
    if planes and _names_a_view(mentions, index):
        return planes[0]
    others = [sense for sense in senses if sense.kind != "plane"] or senses
    return next((sense for sense in others if not regions.isdisjoint(_regions(sense))), others[0])


def _names_a_view(mentions: list[Mention], index: int) -> bool:
    for later in mentions[index + 1 : index + 6]:
        if later.kind in ("view", "modality", "hint", "plane") and later.start - mentions[index].end < 5:
            return True
        if later.kind not in ("anatomy", "side", "detail", "ambiguous", "and", "word"):
            break
    ends_phrase = _touching(mentions, index, 1) in ("", *BREAKS)
    return ends_phrase and any(
        each.kind in ("modality", "plane", "view") for each in mentions[max(index - 2, 0) : index]
    )


def _settle_side(mentions: list[Mention], index: int, lexicon: Lexicon) -> None:
    mention, before = mentions[index], [each.kind for each in mentions[max(index - 3, 0) : index]]
    following = _touching(mentions, index, 1)
    of_pointer = "on" in before and before[: before.index("on")][-1:] in (["pointer"], ["view"])
    if following in ("pointer", "view") or (
        of_pointer and following not in ("anatomy", "finding", "detail", "ambiguous")
    ):
        mention.kind = "dropped"
    elif "than" in before and "side" in [each.kind for each in mentions[max(index - 6, 0) : index]]:
        mention.become(lexicon.concepts["side", "both"])
    elif before[-2:] in (["side", "and"], ["side", "or"]) and mentions[index - 2].concept is not mention.concept:
        # "On the left and right effusion" joins two statements, and "left and right lungs" one.
        is_one_statement = before[0] != "on" or following in ("", *BREAKS)
        if is_one_statement:
            mention.become(lexicon.concepts["side", "both"])
            mention.start = mentions[index - 2].start
            mentions[index - 2].kind = mentions[index - 1].kind = "dropped"


def _settle_size(mentions: list[Mention], index: int) -> None:
    """Of "3 x 2 cm", the largest dimension."""
    unit, amounts = mentions[index], list[float]()
    scale, factor = unit.concept.scale, unit.concept.amount
    while _touching(mentions, index, -1, gap=bool(amounts)) in ("number", "times", "size"):
        earlier = mentions[index - 1]
        if earlier.kind == "number":
            amounts.append(earlier.concept.amount * factor)
        elif earlier.kind == "size" and mentions[index].concept.kind == "times" and earlier.concept.scale == scale:
            amounts.append(earlier.concept.amount)
        elif earlier.kind == "size" or not amounts:
            break
        is_first = earlier.kind != "times" and _touching(mentions, index - 1, -1) != "times"
        unit.start, earlier.kind, index = earlier.start, "dropped", index - 1
        if is_first:
            break
    if amounts:
        unit.become(Concept("size", f"{max(amounts):g} {scale}", scale=scale, amount=max(amounts)))


def _settle_number(mentions: list[Mention], index: int, lexicon: Lexicon) -> None:
    """A count of findings. Other numbers are dates, ages and labels."""
    mention = mentions[index]
    if mention.concept.name[0].isdecimal() and mention.concept.amount in range(2, 10):
        after = [each.kind for each in mentions[index + 1 : index + 4] if each.start - mention.end < 3]
        counted = "finding" in after and set(after[: after.index("finding")]) <= {"detail", "anatomy", "side"}
        if counted and _touching(mentions, index, 1) and _touching(mentions, index, -1) not in ("graded", "anatomy"):
            mention.become(replace(lexicon.concepts["detail", "multiple"], amount=mention.concept.amount))


def _settle_grade(mentions: list[Mention], index: int, tokens: list[str]) -> None:
    """ "Segment VI" and "grade 3"."""
    mention = mentions[index]
    label = "".join(tokens[mention.end : mention.end + 1]).lower()
    label = str(_ROMAN.index(label) + 1) if label in _ROMAN else label
    if _touching(mentions, index, 1) == "number":
        label = f"{mentions[index + 1].concept.amount:g}"
    if len(label) == 1 and label.isalnum():
        scale = tokens[mention.end - 1].lower().removesuffix("s")
        mention.become(Concept("detail", f"{scale} {label}", scale=scale))
        mention.end += 1


def _drop_details_of_pointer(mentions: list[Mention], index: int) -> None:
    """A "small white arrow" says nothing of the finding."""
    while _touching(mentions, index, -1, gap=1) == "detail":
        index -= 1
        mentions[index].kind = "dropped"
