"""A bounded sample of images, each with its gold label and every run's prediction."""

import base64
import io
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from statistics import fmean
from typing import TYPE_CHECKING

from ...boards.analysis.cases import GuidingTags
from ...boards.analysis.context import Context
from ...boards.model import Board, Row
from ...boards.statistics.uncertainty import Uncertainty
from ...console import printable, progress
from ...data.files.values import Label
from ...errors import InputError, suggest
from ...store.sharing.exporting import may_repeat_gold
from ..text import number

if TYPE_CHECKING:
    from PIL import Image

ORDERS = ("even", "worst", "disagreement")
_THUMBNAIL_PIXELS = 256
_LONGEST_TEXT = 1_000
_LEADERS = 10


@dataclass(frozen=True)
class Selection:
    """How many images, and how they are picked from the split."""

    size: int
    order: str = ORDERS[0]
    with_gold: bool = True

    def __post_init__(self) -> None:
        if self.order not in ORDERS:
            raise InputError(f"There is no --gallery-order {self.order}. {suggest(self.order, ORDERS)}")
        if self.order == "worst" and not self.with_gold:
            raise InputError("--no-gold leaves out the images' scores too. Give --gallery-order even or disagreement.")


Marked = list[tuple[str, str]]
"""Concepts, each with its verdict: "right", "wrong", "missed", or "" where the gold is not known."""


@dataclass
class Entry:
    """What one run says of one image."""

    caption: str
    concepts: Marked
    tags: Marked | None
    score: str


@dataclass
class Card:
    id: str
    position: int
    image: str | None
    """A JPEG in base 64."""
    gold: list[str]
    """Each reference, or the concepts as one text. Empty on a page without gold."""
    score: float | None
    """The mean of the board's first ten rows, which `disagreement` is of too. Negated where lower is better."""
    disagreement: float
    entries: list[Entry | None]
    """One a row. None for a run that would give the gold away."""


def gallery_cards(
    board: Board, context: Context, uncertainty: Uncertainty, tags: GuidingTags, selection: Selection
) -> list[Card]:
    """A row of several seeds is shown by its first. Without gold there are no scores either: an F1 of 1 tells it."""
    runs = [row.seeds[0] for row in board.rows]
    ids = list(context.gold) or [prediction["id"] for prediction in runs[0].run.predictions()]
    direction = -1 if board.lower_is_better(board.metric) else 1
    scores = {
        run: uncertainty.values([run], board.metric)[0].tolist()
        for run in runs
        if context.gold and board.metric and run.resamplable(board.metric)
    }
    leaders = [run for row, run in zip(board.rows, runs, strict=True) if not row.apart][:_LEADERS] or runs[:_LEADERS]
    said = [[row["value"] for row in run.run.predictions()] for run in leaders]

    def score(index: int) -> float | None:
        known = [scores[run][index] for run in leaders if run in scores and not math.isnan(scores[run][index])]
        return direction * fmean(known) if known else None

    def disagreement(index: int) -> float:
        return _disagreement([values[index] for values in said])

    size = min(selection.size, len(ids))
    if selection.order == "worst" and context.gold:
        chosen = sorted(range(len(ids)), key=lambda i: math.inf if (mean := score(i)) is None else mean)[:size]
    elif selection.order == "disagreement":
        chosen = sorted(range(len(ids)), key=disagreement, reverse=True)[:size]
    else:
        chosen = [index * len(ids) // size for index in range(size)]
    cards = [
        Card(ids[i], i, _thumbnail(context, ids[i]), _gold(context, ids[i]), score(i), disagreement(i), [])
        for i in chosen
    ]
    with progress("Reading predictions", len(runs)) as advance:
        for run in runs:
            if context.gold or not may_repeat_gold(run.run.record):
                _add_entries(cards, run, context, scores.get(run), tags.of(run.run))
            else:
                for card in cards:
                    card.entries.append(None)
            advance(1)
    return cards


def _add_entries(
    cards: list[Card], row: Row, context: Context, scores: list[float] | None, tags: list[list[str]] | None
) -> None:
    predictions = row.run.predictions()
    for card in cards:
        value, gold = predictions[card.position]["value"], context.concepts[card.position] if context.concepts else None
        score = "" if scores is None or math.isnan(scores[card.position]) else number(scores[card.position], 3)
        if isinstance(value, str):
            guides = _marked(context, tags[card.position], gold) if tags else None
            card.entries.append(Entry(_text(context, value), [], guides, score))
        else:
            missed = [(_text(context, [concept]), "missed") for concept in gold or [] if concept not in value]
            card.entries.append(Entry("", _marked(context, value, gold) + missed, None, score))


def _gold(context: Context, image_id: str) -> list[str]:
    return [_text(context, each) for each in context.references(image_id)]


def _marked(context: Context, concepts: Sequence[str], gold: Sequence[str] | None) -> Marked:
    return [(_text(context, [each]), "" if gold is None else "right" if each in gold else "wrong") for each in concepts]


def _disagreement(values: Sequence[Label]) -> float:
    """The mean Jaccard distance between two runs' concepts, or their words."""
    sets = [set(re.findall(r"\w+", value.casefold()) if isinstance(value, str) else value) for value in values]
    distances = [len(one ^ other) / (len(one | other) or 1) for one, other in combinations(sets, 2)]
    return fmean(distances) if distances else 0


def _text(context: Context, value: Label) -> str:
    text = context.as_text(value)
    return printable(text[:_LONGEST_TEXT]) + " […]" * (len(text) > _LONGEST_TEXT)


def _thumbnail(context: Context, image_id: str) -> str | None:
    image = context.image(image_id)
    return None if image is None else jpeg_of(image)


def jpeg_of(image: "Image.Image", pixels: int = _THUMBNAIL_PIXELS, quality: int = 75) -> str:
    """In base 64. It shrinks the image itself."""
    image.thumbnail((pixels, pixels))
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=quality)
    return base64.b64encode(buffer.getvalue()).decode()
