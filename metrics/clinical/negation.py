"""Whether each mention is present, absent or uncertain: cues and their scopes, after Chapman's NegEx."""

from .mentions import ABSENT, BREAKS, PRESENT, UNCERTAIN, Mention

_CUES = frozenset({"no", "not", "non", "gone", "no_after", "maybe", "maybe_after"})
_ENDS = frozenset({"end", "but", "with", "verb", "means", "is", "no_after", "maybe_after", "gone", "no"})
_THINGS = frozenset({"finding", "word", "anatomy", "detail"})
_LONGEST_SCOPE = 60


def mark_status(mentions: list[Mention]) -> None:
    for index in [index for index, mention in enumerate(mentions) if mention.kind in _CUES]:
        cue = mentions[index]
        if cue.kind == "non":
            doubled = index and mentions[index - 1].kind in ("not", "no") and cue.start - mentions[index - 1].end < 2
            for mention in mentions[index + 1 : index + 2]:
                mention.status = PRESENT if doubled else ABSENT
            continue
        if cue.kind == "gone":
            follows = any(each.kind in _THINGS and each.start - cue.end < 2 for each in mentions[index + 1 : index + 2])
            is_before = follows and not (index and mentions[index - 1].kind == "is")
            scope = _after(mentions, index, BREAKS) if is_before else _before(mentions, index)
        elif cue.kind in ("no_after", "maybe_after"):
            scope = _before(mentions, index)
        else:
            scope = _after(mentions, index)
        doubts = cue.kind in ("maybe", "maybe_after")
        # "Has not resolved" leaves it there.
        if cue.kind == "gone" and cue.status == ABSENT:
            continue
        for mention in scope:
            if not doubts:
                mention.status = ABSENT
            elif mention.status == PRESENT:
                mention.status = UNCERTAIN


def _after(mentions: list[Mention], index: int, ends: frozenset[str] = frozenset()) -> list[Mention]:
    scope: list[Mention] = []
    rest, has_thing, has_finding = mentions[index + 1 : index + _LONGEST_SCOPE], False, False
    for place, mention in enumerate(rest):
        kind = mention.kind
        if kind == "gone" and not has_thing:
            return [mention]
        # A verb straight after the cue is its own: "does not show", "may be".
        if kind in ends or (kind in _ENDS and (has_thing or kind in ("end", "but"))):
            break
        if kind in ("comma", "and") and _begins_statement(rest, place + 1):
            break
        # "No flow, suggesting torsion" affirms the torsion, and "no opacity suggesting pneumonia" denies both.
        if kind == "maybe" and has_thing and (scope[-1].kind == "comma" or "imaging sign" in scope[-1].concept.roots):
            break
        # "No enhancement of the mass" denies the enhancement alone.
        if kind in ("of", "on") and has_finding and not _list_goes_on(rest, place):
            return scope + [each for each in _until_break(rest, place) if each.kind != "finding"]
        has_thing = has_thing or kind in _THINGS
        has_finding = kind == "finding" and mention.concept.name != "abnormality"
        scope.append(mention)
    return scope


def _until_break(mentions: list[Mention], index: int) -> list[Mention]:
    end = next((place for place in range(index, len(mentions)) if mentions[place].kind in BREAKS), len(mentions))
    return mentions[index:end]


def _list_goes_on(mentions: list[Mention], index: int) -> bool:
    kinds = (each.kind for each in mentions[index:] if each.kind == "or" or each.kind in _ENDS)
    return next(kinds, "") == "or"


def _begins_statement(mentions: list[Mention], index: int) -> bool:
    """After "no effusion,", "a small nodule" does, and "nodule or mass" goes on with the list."""
    if index >= len(mentions) or _list_goes_on(mentions, index):
        return False
    first = mentions[index]
    return first.kind in ("article", "size", "side", "is", "non") or first.concept.scale in ("extent", "change")


def _before(mentions: list[Mention], index: int) -> list[Mention]:
    scope: list[Mention] = []
    has_thing = is_list = False
    for mention in reversed(mentions[max(index - _LONGEST_SCOPE, 0) : index]):
        kind = mention.kind
        if kind == "end" or (has_thing and (kind in _ENDS or (kind == "comma" and not is_list))):
            break
        if kind == "and" and has_thing and scope[-1].kind == "article":
            break
        is_list = is_list or kind in ("and", "or")
        has_thing = has_thing or kind in _THINGS
        scope.append(mention)
    return scope
