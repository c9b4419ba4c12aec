"""Predictions with their errors marked: the words of a caption, or its concepts. Every display draws from these."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, NamedTuple

from ...console import printable
from .mistakes import kind_of
from .reader import Reader

Mark = Literal["", "right", "wrong", "unsupported", "missed"]
Verdict = dict[str, Any]
"""What the reader says of one fact. docs/clinical.md describes it."""

_MODALITY_NAMES = {"ct": "CT", "mri": "MRI", "pet": "PET", "spect": "SPECT", "x-ray": "X-ray"}
_STATUS_WORDS = {"absent": "no ", "uncertain": "possible "}
_MARK_OF: dict[str, Mark] = {"contradicted": "wrong", "unsupported": "unsupported", "omitted": "missed"}


class Piece(NamedTuple):
    """A stretch of a caption, a concept or a reason, as plain text that still needs escaping."""

    text: str
    mark: Mark = ""


class MarkedCaption(NamedTuple):
    """A caption beside the reference that it agrees with best."""

    caption: list[Piece]
    reasons: list[Piece]
    reference: int
    """Which of the image's references that is."""
    mistakes: list[Verdict]
    """`mark_text(reference, mistakes, "reference")` marks their words in the gold."""


def mark_caption(
    reader: Reader, caption: str, references: Sequence[str], concepts: Sequence[str] = ()
) -> MarkedCaption:
    """Read one caption against its image's references and gold concepts."""
    explained = reader.explain(caption, references, concepts)
    mistakes = [verdict for verdict in explained["verdicts"] if kind_of(verdict)]
    pieces = mark_text(caption, mistakes, "candidate")
    return MarkedCaption(pieces, reasons_for(mistakes), explained["reference"]["index"], mistakes)


def mark_text(text: str, mistakes: Iterable[Verdict], side: Literal["candidate", "reference"]) -> list[Piece]:
    """The whole text in stretches. The words that caused a mistake are marked, as "right" where the gold has them."""
    spans: list[tuple[int, int, Mark]] = []
    for mistake in mistakes:
        if mistake[side] and (span := mistake[side]["span"]):
            is_correction = side == "reference" and mistake["candidate"]
            mark: Mark = "right" if is_correction else _MARK_OF[mistake["verdict"]]
            spans.append((span[0], span[1], mark))
    pieces, done = [], 0
    for start, end, mark in sorted(spans):
        if end > done:
            pieces += [Piece(text[done:start]), Piece(text[max(start, done) : end], mark)]
            done = end
    pieces.append(Piece(text[done:]))
    return [Piece(printable(piece.text), piece.mark) for piece in pieces if piece.text]


def reasons_for(mistakes: Sequence[Verdict]) -> list[Piece]:
    """The mistakes in words, such as "says angiography; the gold says CT"."""
    contradicted: dict[str, dict[str, None]] = defaultdict(dict)
    for mistake in mistakes:
        if mistake["candidate"] and (gold := mistake["reference"]):
            source = "the gold says" if gold["span"] else "the gold concepts say"
            contradicted[f"says {_worded(mistake['candidate'])}; {source}"][_worded(gold)] = None
    reasons = [Piece(f"{opening} {', '.join(facts)}", "wrong") for opening, facts in contradicted.items()]
    added = dict.fromkeys(_worded(each["candidate"]) for each in mistakes if not each["reference"])
    omitted = dict.fromkeys(_worded(each["reference"]) for each in mistakes if not each["candidate"])
    if misplaced := [finding for finding in added if finding in omitted]:
        reasons.append(Piece(f"says {', '.join(misplaced)}; the gold has that elsewhere", "unsupported"))
    if invented := [finding for finding in added if finding not in omitted]:
        reasons.append(Piece(f"says {', '.join(invented)}; the gold does not", "unsupported"))
    if missed := [finding for finding in omitted if finding not in added]:
        reasons.append(Piece(f"leaves out {', '.join(missed)}", "missed"))
    return reasons


def mark_concepts(
    concepts: Sequence[str], gold: Sequence[str] | None, name_of: Callable[[str], str] = str, with_missed: bool = True
) -> list[Piece]:
    """Each concept as "right" or "wrong", and then the gold's that were "missed". Without gold, nothing is marked."""
    if gold is None:
        return [Piece(printable(name_of(concept))) for concept in concepts]
    pieces = [Piece(printable(name_of(concept)), "right" if concept in gold else "wrong") for concept in concepts]
    if with_missed:
        pieces += [Piece(printable(name_of(concept)), "missed") for concept in gold if concept not in concepts]
    return pieces


def modality_name(name: str) -> str:
    """The reader's "pet/ct" as people write it. Any other word stays as it is."""
    return "/".join(_MODALITY_NAMES.get(part, part) for part in name.split("/"))


def _worded(fact: dict[str, Any]) -> str:
    return printable(_STATUS_WORDS.get(fact.get("status", ""), "") + modality_name(fact["value"]))
