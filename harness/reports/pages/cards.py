"""One image as every page shows it: its pictures, its gold, and what each system says, with the errors marked."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ...boards.analysis.context import Context
from ...boards.model import Row
from ...console import printable
from ...data.images.burned_in import refuse_burned_in
from ..errors.marking import Piece, Verdict, mark_caption, mark_concepts, mark_text
from ..errors.mistakes import concepts_of
from ..errors.reader import Reader
from ..pictures import data_address
from ..text import number
from .examples import Examples


@dataclass
class Said:
    """One system's prediction for one image."""

    system: str
    pieces: list[Piece]
    """The stretches of a caption, or concepts."""
    score: str = ""
    reasons: list[Piece] = field(default_factory=list)
    tags: list[Piece] | None = None


class Card(NamedTuple):
    """An image's id, its references or its one list of concepts, and the predictions."""

    id: str
    gold: list[list[Piece]]
    said: list[Said]
    has_concepts: bool = False


def cards_of(
    examples: Examples, positions: Sequence[int], rows: Mapping[Row, str], metric: str | None, reader: Reader | None
) -> list[Card]:
    """`rows` holds each one's name. Without gold there is no score either, since an F1 of 1 would tell it."""
    context, has_concepts = examples.context, examples.board.task == "concepts"
    scores = {row: examples.scores(row, metric if context.gold else None) for row in rows}
    # The same concepts as `harness errors` reads, so that both find the same mistakes.
    hints = concepts_of(examples.gold_captions) if reader and context.gold and not has_concepts else None

    def name_of(concept: str) -> str:
        return context.names.get(concept, concept)

    cards = []
    for position in positions:
        image_id, said = examples.ids[position], []
        references = context.references(image_id)
        gold_concepts = context.concepts[position] if context.concepts else None
        mistakes: list[list[Verdict]] = [[] for _ in references]
        for row, name in rows.items():
            value, score = examples.predictions(row)[position], scores[row][position]
            entry = Said(name, [], "" if math.isnan(score) else number(score, 3))
            if not isinstance(value, str):
                entry.pieces = mark_concepts(value, gold_concepts, name_of)
            elif reader and hints:
                marked = mark_caption(reader, value, list(map(str, references)), hints[position])
                entry.pieces, entry.reasons = marked.caption, marked.reasons
                mistakes[marked.reference] += marked.mistakes
            elif value:
                entry.pieces = [Piece(printable(value))]
            if tags := examples.tags(row):
                entry.tags = mark_concepts(tags[position], gold_concepts, name_of, with_missed=False)
            said.append(entry)
        gold = [
            mark_text(each, found, "reference") if isinstance(each, str) else mark_concepts(each, None, name_of)
            for each, found in zip(references, mistakes, strict=True)
        ]
        cards.append(Card(image_id, gold, said, has_concepts))
    return cards


def embedded_pictures(context: Context, ids: Sequence[str], allow_burned_in: bool) -> dict[str, list[str]]:
    """The views of each image that is at hand, for a page that holds its own pictures."""
    pictures = {}
    for image_id in dict.fromkeys(ids):
        views = context.views(image_id)
        if not allow_burned_in:
            refuse_burned_in(views, "an HTML page")
        if views:
            pictures[image_id] = list(map(data_address, views))
    return pictures
