"""Copies of a caption with one fact made wrong, and a right rewording, for testing metrics."""

import random
import re

from .lexicon import Lexicon
from .mentions import ABSENT, PRESENT
from .reading import Reading
from .words import spans_of

_OTHER_SIDE = {"left": "right", "right": "left"}
_SIDE_WORD = re.compile(r"\b(?:left|right)\b", re.IGNORECASE)
_MODALITIES = {"ct": "CT", "mri": "MRI", "ultrasound": "ultrasound", "x-ray": "X-ray"}
_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_DENIAL = re.compile(r"\b(?:no|without)(?: (?:evidence|signs?) of)? $", re.IGNORECASE)
_OPENING = re.compile(
    r"\b(?:show|reveal|demonstrat|depict|indicat)(?:e|es|s|ed|ing)? ((?:an? |the )?)"
    r"(?:(?!and |with |of |in )[\w-]+ ){0,3}$",
    re.IGNORECASE,
)


def _like(word: str, model: str) -> str:
    return word[0].upper() + word[1:] if model[:1].isupper() and model[1:2].islower() else word


def wrong_copies(reading: Reading, seed: int) -> dict[str, str]:
    """Only the kinds that the caption allows."""
    text, spans, chance = reading.text, spans_of(reading.text), random.Random(f"{seed} {reading.text}")
    copies: dict[str, str] = {}

    def edit(kind: str, choices: list[tuple[int, int, str]]) -> None:
        if choices:
            start, end, new = chance.choice(choices)
            copies[kind] = text[:start] + new + text[end:]

    sides = [
        _SIDE_WORD.search(text, spans[f.start][0], spans[f.end - 1][1])
        for f in reading.sides.values()
        if f.concept.name != "both"
    ]
    edit("side", [(*word.span(), _like(_OTHER_SIDE[word[0].lower()], word[0])) for word in sides if word])
    if len(reading.claimed) == 1 and (fact := reading.claimed[0]).concept.kind == "modality":
        named = {root for each in reading.modalities.values() for root in each.concept.roots}
        start, end = spans[fact.start][0], spans[fact.end - 1][1]
        edit("modality", [(start, end, word) for name, word in _MODALITIES.items() if name not in named])
    negations = []
    for fact in reading.findings.values():
        start = spans[fact.start][0]
        if fact.status == ABSENT and (cue := _DENIAL.search(text, max(start - 30, 0), start)):
            negations.append((cue.start(), start, "with " if cue[0].lower().startswith("without") else ""))
        elif fact.status == PRESENT and (opening := _OPENING.search(text, max(start - 80, 0), start)):
            negations.append((*opening.span(1), "no "))
    edit("negation", negations)
    sizes = []
    for fact in reading.sizes.values():
        start, end = spans[fact.start][0], spans[fact.end - 1][1]
        if fact.concept.scale == "mm" and fact.concept.amount and _NUMBER.search(text, start, end):
            sizes.append((start, end, _NUMBER.sub(lambda number: f"{float(number[0]) * 3:g}", text[start:end])))
    edit("size", sizes)
    return copies


def rewording(text: str, lexicon: Lexicon, seed: int) -> str | None:
    """Each term that has an equal, such as "CT" or "shows", exchanged for one. None if there is no such term."""
    chance = random.Random(f"{seed} {text}")
    equals = {term.lower(): [other for other in terms if other != term] for terms in lexicon.swaps for term in terms}
    terms = "|".join(map(re.escape, sorted(equals, key=len, reverse=True)))
    pattern = re.compile(rf"(?<![\w-])(?:{terms})(?![\w-])", re.IGNORECASE | re.ASCII)
    reworded = pattern.sub(lambda term: _like(chance.choice(equals[term[0].lower()]), term[0]), text)
    return reworded if reworded != text else None
