"""Settling the terms whose sense depends on their neighbours."""

from dataclasses import replace
from functools import cached_property
from itertools import takewhile

from .lexicon import Concept, Lexicon
from .mentions import ABSENT, BREAKS, Mention, regions_of

_ROMAN = ["i", "ii", "iii", "iv", "v", "vi", "vii", "viii"]
_CHANGES, _HEDGES = ("change", "increased", "decreased"), ("not", "difficult")
_NEARBY = 12
"""How many mentions away a neighbour may be. The limit keeps the time linear."""


def settle_senses(mentions: list[Mention], tokens: list[str], lexicon: Lexicon) -> None:
    """Change each such mention in place, into what it means here."""
    text = _Text(mentions, tokens, lexicon)
    for index in [index for index, mention in enumerate(mentions) if mention.kind in _RULES]:
        if rule := _RULES.get(mentions[index].kind):
            rule(text, index)


class _Text:
    """The mentions of a text, with a method for each kind that is still open."""

    def __init__(self, mentions: list[Mention], tokens: list[str], lexicon: Lexicon) -> None:
        self.mentions, self.tokens, self.concepts = mentions, tokens, lexicon.concepts

    @cached_property
    def regions(self) -> set[str]:
        return {name for each in self.mentions for name in regions_of(each.concept)}

    def next_kind(self, index: int) -> str:
        """Of the mention in the very next token, or empty."""
        following = self.mentions[index + 1 : index + 2]
        return following[0].kind if following and following[0].start <= self.mentions[index].end else ""

    def previous_kind(self, index: int, gap: int = 0) -> str:
        """Of the mention before, if at most `gap` tokens lie between."""
        is_near = index > 0 and self.mentions[index].start - self.mentions[index - 1].end <= gap
        return self.mentions[index - 1].kind if is_near else ""

    def before(self, index: int, until: frozenset[str] = BREAKS) -> list[Mention]:
        """The mentions from the nearest backwards."""
        nearby = reversed(self.mentions[max(index - _NEARBY, 0) : index])
        return list(takewhile(lambda each: each.kind not in until, nearby))

    def after(self, index: int) -> list[Mention]:
        return list(takewhile(lambda each: each.kind not in BREAKS, self.mentions[index + 1 : index + _NEARBY]))

    def ambiguous(self, index: int) -> None:
        """ "Lateral" is a plane before "view", and a ventricle is the brain's where the text names the head."""
        mention = self.mentions[index]
        senses = mention.concept.senses
        planes = [sense for sense in senses if sense.kind == "plane"]
        if planes and self._names_a_view(index):
            mention.become(planes[0])
            return
        others = [sense for sense in senses if sense.kind != "plane"] or senses
        mention.become(next((sense for sense in others if not self.regions.isdisjoint(regions_of(sense))), others[0]))

    def _names_a_view(self, index: int) -> bool:
        for later in self.mentions[index + 1 : index + 6]:
            if later.kind in ("view", "modality", "hint", "plane") and later.start - self.mentions[index].end < 5:
                return True
            if later.kind not in ("anatomy", "side", "detail", "ambiguous", "and", "word", "tip"):
                break
        ends_phrase = self.next_kind(index) in ("", *BREAKS)
        earlier = self.mentions[max(index - 2, 0) : index]
        return ends_phrase and any(each.kind in ("modality", "plane", "view") for each in earlier)

    def side(self, index: int) -> None:
        """An arrow's side is none of the patient's, and "left and right" is both."""
        mentions, following = self.mentions, self.next_kind(index)
        mention, before = mentions[index], [each.kind for each in mentions[max(index - 3, 0) : index]]
        is_on_pointer = "on" in before and before[: before.index("on")][-1:] in (["pointer"], ["view"])
        describes = following in ("anatomy", "finding", "detail", "ambiguous")
        if following in ("pointer", "view") or (is_on_pointer and not describes):
            mention.kind = "dropped"
        elif "than" in before:
            self._compare_sides(index)
        elif before[-2:] in (["side", "and"], ["side", "or"]):
            # "On the left and right effusion" joins two statements, and "left and right lungs" one.
            is_one_statement = before[0] != "on" or following in ("", *BREAKS)
            if is_one_statement and mentions[index - 2].concept is not mention.concept:
                mention.become(self.concepts["side", "both"])
                mention.start = mentions[index - 2].start
                mentions[index - 2].kind = mentions[index - 1].kind = "dropped"

    def _compare_sides(self, index: int) -> None:
        """ "Left greater than right" is both sides, and no change over time."""
        earlier = self.before(index)
        first = next((each for each in earlier[:6] if each.kind == "side"), None)
        if first is None or first.concept.name == "both":
            return
        second = self.mentions[index]
        comparatives = [each for each in earlier[:6] if each.concept.scale == "change"][:1]
        larger = second if any(each.concept.name == "decreased" for each in comparatives) else first
        dominance = self.concepts.get(("detail", f"more on the {larger.concept.name}"))
        for each in comparatives:
            each.kind = "dropped"
        if dominance and all(each.kind not in ("anatomy", "finding") for each in earlier[: earlier.index(first)]):
            first.become(dominance)
        second.become(self.concepts["side", "both"])

    def unit(self, index: int) -> None:
        """A size. Of "3 x 2 cm", the largest dimension."""
        mentions, amounts = self.mentions, list[float]()
        unit = mentions[index]
        scale, factor = unit.concept.scale, unit.concept.amount
        while self.previous_kind(index, gap=1 if amounts else 0) in ("number", "times", "size"):
            earlier = mentions[index - 1]
            if earlier.kind == "number":
                amounts.append(earlier.concept.amount * factor)
            elif earlier.kind == "size" and mentions[index].concept.kind == "times" and earlier.concept.scale == scale:
                amounts.append(earlier.concept.amount)
            elif earlier.kind == "size" or not amounts:
                break
            is_first = earlier.kind != "times" and self.previous_kind(index - 1) != "times"
            unit.start, earlier.kind, index = earlier.start, "dropped", index - 1
            if is_first:
                break
        if amounts:
            unit.become(Concept("size", f"{max(amounts):g} {scale}", scale=scale, amount=max(amounts)))

    def number(self, index: int) -> None:
        """A count of findings. Other numbers are dates, ages and labels."""
        mention = self.mentions[index]
        if mention.concept.amount in range(2, 10) and self.next_kind(index):
            after = [each.kind for each in self.mentions[index + 1 : index + 4] if each.start - mention.end < 3]
            is_count = "finding" in after and set(after[: after.index("finding")]) <= {"detail", "anatomy", "side"}
            if is_count and self.previous_kind(index) != "anatomy":
                mention.become(replace(self.concepts["detail", "multiple"], amount=mention.concept.amount))

    def graded(self, index: int) -> None:
        """ "Segment VI" and "grade 3"."""
        mention, has_number = self.mentions[index], self.next_kind(index) == "number"
        label = "".join(self.tokens[mention.end : mention.end + 1]).lower()
        if has_number:
            label = f"{self.mentions[index + 1].concept.amount:g}"
        elif label in _ROMAN:
            label = str(_ROMAN.index(label) + 1)
        if len(label) == 1 and label.isalnum():
            word = self.tokens[mention.end - 1].lower().removesuffix("s")
            scale = word if word in ("segment", "type", "stage") else "grade"
            mention.become(Concept("detail", f"{scale} {label}", scale=scale))
            mention.end += 1
            if has_number:
                self.mentions[index + 1].kind = "dropped"

    def pointer(self, index: int) -> None:
        """A "small white arrow" says nothing of the finding."""
        while self.previous_kind(index, gap=1) == "detail":
            index -= 1
            self.mentions[index].kind = "dropped"

    def heading(self, index: int) -> None:
        """A colon reads as "is". In "Effusion: there is no effusion", the heading is denied too."""
        self.mentions[index].become(self.concepts["cue", "is"])
        said = [each.kind for each in self.after(index) if each.kind not in ("is", "article")]
        if said[:1] in (["no"], ["not"], ["non"]):
            for each in self.before(index, BREAKS - {"and", "or"}):
                if each.kind == "finding":
                    each.status = ABSENT

    def clear(self, index: int) -> None:
        """Clear lungs have no opacity. "Clear evidence" and "not clear" say nothing of them."""
        mention, following = self.mentions[index], self.next_kind(index)
        previous, is_last = self.previous_kind(index, gap=1), mention.end == len(self.tokens)
        if previous in ("is", "and") and following == "finding":
            mention.become(self.concepts["cue", "no"])
        elif previous not in ("no", "not") and (is_last or following in (*BREAKS, "no", "side", "on", "anatomy")):
            mention.become(self.concepts["finding", "opacity"])
            mention.status = ABSENT

    def bigger(self, index: int) -> None:
        """A prominent organ is enlarged. A prominent finding is only itself."""
        following = takewhile(lambda each: each.kind != "no", self.after(index))
        phrase = {each.kind for each in [*self.before(index, BREAKS - {"verb", "but"}), *following]}
        if "finding" not in phrase and not phrase.isdisjoint(("anatomy", "ambiguous", "word")):
            self.mentions[index].become(self.concepts["finding", "enlargement"])

    def extends(self, index: int) -> None:
        """A tube that extends into an organ ends there, and only a lesion invades it."""
        earlier = self.before(index, frozenset({"end"}))
        subject = next((each.concept.above for each in earlier if each.kind == "finding"), frozenset[str]())
        self.mentions[index].become(self.concepts["cue", "tip" if "device" in subject else "with"])
        for invasion in self.mentions[index + 1 : index + 2]:
            if invasion.start == self.mentions[index].start and subject and "lesion" not in subject:
                invasion.kind = "dropped"

    def denial(self, index: int) -> None:
        """ "No change in" and "has not worsened" say that a finding is stable, and do not deny it."""
        following = self.after(index)
        place = next(
            (at for at, each in enumerate(following) if each.kind != "is" and each.concept.scale != "extent"), 0
        )
        if not following or following[place].concept.name not in _CHANGES:
            return
        change, rest = following[place], [each.kind for each in following[place + 1 :]]
        if change.kind == "change":
            # "No change in vision" denies a symptom.
            is_stable = "word" not in rest or "finding" in rest or "anatomy" in rest or rest[0] != "on"
        else:
            # "No worsening opacity" and "no increasing or new effusion" deny a finding.
            is_stable = self.next_kind(index + 1 + place) not in ("finding", "anatomy", "detail", "side", "or")
        if is_stable:
            for each in [self.mentions[index], *following[:place]]:
                each.kind = "dropped"
            change.become(self.concepts["detail", "stable"])

    def exclusion(self, index: int) -> None:
        """What cannot be excluded is possible, what is excluded is absent, and "to exclude" is a plan."""
        mention = self.mentions[index]
        earlier = self.before(index)[:3]
        hedges = next((earlier[: place + 1] for place, each in enumerate(earlier) if each.kind in _HEDGES), [])
        for each in hedges:
            each.kind = "dropped"
        if not hedges:
            cue = "gone" if mention.kind == "excluded" else "aside"
        elif mention.kind == "exclude" and any(each.kind == "finding" for each in self.after(index)):
            cue = "maybe"
        else:
            cue = "maybe_after"
        mention.become(self.concepts["cue", cue])


_RULES = {
    "ambiguous": _Text.ambiguous,
    "side": _Text.side,
    "unit": _Text.unit,
    "number": _Text.number,
    "graded": _Text.graded,
    "pointer": _Text.pointer,
    "heading": _Text.heading,
    "clear": _Text.clear,
    "bigger": _Text.bigger,
    "extends": _Text.extends,
    "no": _Text.denial,
    "not": _Text.denial,
    "exclude": _Text.exclusion,
    "excluded": _Text.exclusion,
}
