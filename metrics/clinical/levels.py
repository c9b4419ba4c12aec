"""Spinal levels: "L4", "L4-5" and "L5 on S1"."""

from itertools import pairwise

from .lexicon import Concept, Lexicon
from .mentions import Mention

_SPINE = [
    f"{part}{number}" for part, count in zip("ctls", (7, 12, 5, 1), strict=True) for number in range(1, count + 1)
]
_BELOW = dict(pairwise(_SPINE))
# Alone, T1 and T2 are weightings of an MRI, so the vocabulary has other names for these two vertebrae.
_WEIGHTINGS = ("t1", "t2")
_VERTEBRAE = {level: f"{level} vertebra" if level in _WEIGHTINGS else level for level in _SPINE}
_LEVELS = {name: level for level, name in _VERTEBRAE.items()}


def is_vertebra(concept: Concept) -> bool:
    return concept.name in _LEVELS


def with_levels(mentions: list[Mention], tokens: list[str], lexicon: Lexicon) -> list[Mention]:
    """The mentions, with a detail after each vertebra or pair of them. A level's `above` holds its vertebrae."""
    if _LEVELS.keys().isdisjoint([mention.concept.name for mention in mentions]):
        return mentions
    result: list[Mention] = []
    last: Mention | None = None
    for mention in mentions:
        if last and mention.kind == "hint" and mention.start < last.end:
            continue
        result.append(mention)
        between = tokens[last.end : mention.start] if last and mention.start - last.end < 2 else None
        upper = last if between in ([], ["on"], ["over"], ["to"]) else None
        if (level := _level_of(mention, upper, tokens)) is None:
            continue
        mention.become(lexicon.concepts["anatomy", _VERTEBRAE[level]])
        levels, start = [level], mention.start
        if upper:
            levels, start, upper.kind = [upper.concept.name.split("-")[0], level], upper.start, "dropped"
        last = Mention(Concept("detail", "-".join(levels), above=frozenset(levels), scale="level"), start, mention.end)
        result.append(last)
    return result


def _level_of(mention: Mention, upper: Mention | None, tokens: list[str]) -> str | None:
    name = mention.concept.name
    if mention.kind == "anatomy":
        return _LEVELS.get(name)
    if mention.kind == "detail" and name in _WEIGHTINGS:
        precedes_t3 = "".join(tokens[mention.end : mention.end + 1]).lower() == "t3"
        return name if upper or precedes_t3 else None
    if mention.kind == "number" and upper and upper.end == mention.start:
        below = _BELOW.get(upper.concept.name, "")
        return below if below[1:] == name else None
    return None
