"""Whether each mention is present, absent or uncertain: cues and their scopes, after Chapman's NegEx."""

from itertools import pairwise, takewhile

from .mentions import ABSENT, ASIDE, BREAKS, PRESENT, UNCERTAIN, Mention

_STATUS = {
    **dict.fromkeys(("no", "not", "gone", "no_after"), ABSENT),
    **dict.fromkeys(("maybe", "maybe_after", "versus"), UNCERTAIN),
    **dict.fromkeys(("aside", "aside_after"), ASIDE),
}
"""What each kind of cue makes of the mentions in its scope."""
_ENDS = frozenset({"end", "but", "with", "verb", "is", "no_after", "maybe_after", "gone", "no"})
_THINGS = frozenset({"finding", "word", "anatomy", "detail"})
_LONGEST_SCOPE = 60


def mark_status(mentions: list[Mention]) -> None:
    for index in [index for index, mention in enumerate(mentions) if mention.kind in _STATUS or mention.kind == "non"]:
        cue = mentions[index]
        if cue.kind == "non":
            is_doubled = index and mentions[index - 1].kind in ("not", "no") and cue.start - mentions[index - 1].end < 2
            for mention in mentions[index + 1 : index + 2]:
                mention.status = PRESENT if is_doubled else ABSENT
        # "Has not resolved" leaves it there.
        elif not (cue.kind == "gone" and cue.status == ABSENT):
            status = _STATUS[cue.kind]
            for mention in _scope(mentions, index):
                if status != UNCERTAIN or mention.status == PRESENT:
                    mention.status = status


def _scope(mentions: list[Mention], index: int) -> list[Mention]:
    cue, following = mentions[index], mentions[index + 1 : index + _LONGEST_SCOPE]
    follows_verb = index and mentions[index - 1].kind == "is"
    if cue.kind == "aside":
        return _aside(following)
    if cue.kind == "versus":
        return _until_break(mentions[max(index - _LONGEST_SCOPE, 0) : index][::-1]) + _until_break(following)
    if cue.kind == "gone":
        # In "it was infected and removed", the infection is not what has gone.
        if index and mentions[index - 1].kind == "and":
            return []
        precedes_thing = any(each.kind in _THINGS and each.start - cue.end < 2 for each in following[:1])
        return (
            _after(_until_break(following), cue.kind)
            if precedes_thing and not follows_verb
            else _before(mentions, index)
        )
    if cue.kind in ("no_after", "maybe_after", "aside_after"):
        # What was "not seen on the prior study" is there now.
        is_of_the_past = any(each.kind == "earlier" for each in _until_break(following)[:3])
        return [] if is_of_the_past and cue.kind == "no_after" else _before(mentions, index)
    # A cue that ends its clause looks back: "Effusion: none", "pneumonia is also possible", "edema suspected".
    next_kind = following[0].kind if following else "end"
    if (follows_verb and next_kind in ("end", "but", "comma")) or (cue.kind == "maybe" and next_kind == "end"):
        return _before(mentions, index)
    return _after(following, cue.kind)


def _aside(following: list[Mention]) -> list[Mention]:
    """To the end of the sentence, or to its main clause: "CT to rule out embolism shows a mass"."""
    scope: list[Mention] = []
    for mention in following:
        is_main_clause = mention.kind in ("verb", "but") and any(each.kind == "finding" for each in scope)
        if mention.kind == "end" or is_main_clause:
            break
        scope.append(mention)
    return scope


def _after(following: list[Mention], cue: str) -> list[Mention]:
    scope: list[Mention] = []
    has_thing = follows_finding = False
    for place, mention in enumerate(following):
        kind = mention.kind
        if kind == "gone" and not has_thing:
            return [mention]
        if kind == "end" and follows_finding and cue == "no":
            return scope + _rest_of_list(following[place + 1 :])
        # A verb straight after the cue is its own: "does not show", "may be".
        if kind in _ENDS and (has_thing or kind in ("end", "but")):
            break
        if kind in ("comma", "and") and _begins_statement(following[place + 1 :]):
            break
        # "No flow, suggesting torsion" affirms the torsion, and "no opacity suggesting pneumonia" denies both.
        explains = kind in ("maybe", "means") and has_thing
        if explains and (cue != "no" or _is_conclusion(scope[-1], following[place:])):
            break
        # "No enhancement of the mass" denies the enhancement alone.
        if kind in ("of", "on") and cue != "maybe" and follows_finding and not _is_list(following, place):
            return scope + [each for each in _until_break(following[place:]) if each.kind != "finding"]
        has_thing = has_thing or kind in _THINGS
        follows_finding = kind == "finding" and mention.concept.name != "abnormality"
        scope.append(mention)
    return scope


def _rest_of_list(following: list[Mention]) -> list[Mention]:
    """A full stop is often dictated for a comma, as in "No consolidation. Effusion or pneumothorax"."""
    sentence = list(takewhile(lambda each: each.kind != "end", following))
    return sentence if {each.kind for each in sentence} - {"comma"} == {"finding", "or"} else []


def _is_conclusion(previous: Mention, following: list[Mention]) -> bool:
    if "imaging sign" in previous.concept.roots:
        return True
    # In "no effusion, possible nodule or mass" the list has ended, and in "…, suspected nodule, or mass" it has not.
    return previous.kind == "comma" and not any(
        comma.kind == "comma" and conjunction.kind == "or"
        for comma, conjunction in pairwise(takewhile(lambda each: each.kind != "end", following))
    )


def _is_list(mentions: list[Mention], place: int) -> bool:
    """Whether a denied list goes on past the preposition at `place`, which may be an "of" typed for "or"."""
    if [each.kind for each in mentions[place : place + 2]] == ["of", "finding"]:
        previous = mentions[place - 1].concept
        if previous.site or any(each.kind == "comma" for each in mentions[:place]):
            return True
    return _list_goes_on(mentions[place:])


def _until_break(mentions: list[Mention]) -> list[Mention]:
    return list(takewhile(lambda each: each.kind not in BREAKS, mentions))


def _list_goes_on(following: list[Mention]) -> bool:
    return next((each.kind for each in following if each.kind == "or" or each.kind in _ENDS), "") == "or"


def _begins_statement(following: list[Mention]) -> bool:
    """After "no effusion,", "a small nodule" and "edema is stable" do, and "nodule or mass" goes on with the list."""
    if not following or _list_goes_on(following):
        return False
    first, phrase = following[0], _until_break(following)
    # "No consolidation, large effusion, pneumothorax" is still the list.
    is_between_commas = [each.kind for each in following[: len(phrase) + 2]] == [
        "detail",
        "finding",
        "comma",
        "finding",
    ]
    if first.concept.name == "large" and is_between_commas:
        return False
    if first.kind in ("article", "size", "side", "is", "non") or first.concept.scale in ("extent", "change"):
        return True
    return len(phrase) > 1 and (phrase[-1].concept.scale == "change" or _has_predicate(phrase))


def _has_predicate(phrase: list[Mention]) -> bool:
    return any(verb.kind == "is" and said.kind in ("detail", "finding") for verb, said in pairwise(phrase))


def _before(mentions: list[Mention], index: int) -> list[Mention]:
    scope: list[Mention] = []
    has_thing = is_list = False
    for mention in reversed(mentions[max(index - _LONGEST_SCOPE, 0) : index]):
        kind = mention.kind
        # The adverb of "has completely resolved" is not what has resolved.
        if kind in ("is", "verb") and len(scope) == 1 and scope[0].kind in ("detail", "word"):
            has_thing = False
        if kind == "end" or (has_thing and (kind in _ENDS or kind == "means" or (kind == "comma" and not is_list))):
            break
        # In "the tube is stable and the drain was removed", the first clause has a verb of its own.
        if kind == "and" and has_thing and (scope[-1].kind == "article" or _follows_verb(mentions, index - len(scope))):
            break
        is_list = is_list or kind in ("and", "or")
        has_thing = has_thing or kind in _THINGS
        scope.append(mention)
    return scope


def _follows_verb(mentions: list[Mention], end: int) -> bool:
    clause = _until_break(mentions[max(end - 8, 0) : end - 1][::-1])
    return any(each.kind == "is" for each in clause)
