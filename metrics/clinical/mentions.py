"""Finding the terms of a text."""

from .lexicon import Concept, Lexicon

PRESENT, ABSENT, UNCERTAIN = "present", "absent", "uncertain"
ASIDE = "aside"
"""The status of what is only asked about or planned for, as in "evaluate for pneumonia"."""
BREAKS = frozenset({"end", "but", "comma", "and", "or", "versus", "with", "verb"})
"""The kinds of mention that end a phrase."""


class Mention:
    """A concept, said by the tokens from `start` up to `end`. Its `kind` is the concept's, or "dropped"."""

    __slots__ = ("concept", "end", "kind", "phrase", "start", "status")

    def __init__(self, concept: Concept, start: int, end: int, status: str = PRESENT) -> None:
        self.concept, self.kind, self.start, self.end, self.status = concept, concept.kind, start, end, status
        self.phrase = 0
        """The number of its phrase, once the text is cut into statements."""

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
    return mentions


def regions_of(concept: Concept) -> frozenset[str]:
    """Of an organ, or of a finding that is always in one."""
    if concept.kind == "anatomy":
        return concept.roots
    return concept.site.roots if concept.site else frozenset()


def is_adjective(mention: Mention, tokens: list[str]) -> bool:
    """Whether it is worded to describe what follows, as in "calcified nodule"."""
    return tokens[mention.end - 1].lower().endswith(("ed", "ive", "ar", "ic", "ous", "al", "ing", "ory", "ent", "ile"))
