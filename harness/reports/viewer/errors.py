"""The page of errors: the clinical report of captioners, or the concepts that taggers get wrong."""

from collections import Counter
from typing import Any

from ...boards.model import Row
from ...errors import InputError
from ..errors.printing import counts_column
from ..pages.errors import error_tables
from ..pages.examples import Examples
from ..sheet import Column, Sheet
from .choice import Choice
from .readings import TABLE_ROWS, Readings, concept_mistakes


def errors_of(examples: Examples, choice: Choice, readings: Readings) -> dict[str, Any]:
    """The tables of the template's `error_report`. Of captioners, it is `harness errors A B`."""
    if not examples.context.gold:
        raise InputError("These runs came without their gold, so their errors are not known. Score them here first.")
    if examples.board.task == "concepts" or not choice.rows:
        runs = [
            {"label": choice.names[row], "sheets": _concept_sheets(examples, row), "galleries": []}
            for row in choice.rows
        ]
        return {"headlines": [], "scores": [], "runs": runs}
    return error_tables(readings.report(examples, choice.rows[:2]))


def _concept_sheets(examples: Examples, row: Row) -> list[Sheet]:
    images, context, sheets = concept_mistakes(examples, row), examples.context, []
    in_gold = Counter(concept for concepts in context.concepts or () for concept in concepts)
    for kind, title in (("wrong", "Most often given wrongly"), ("missed", "Most often missed")):
        keys = sorted((key for key in images if key[0] == kind and key[1:]), key=lambda key: (-len(images[key]), key))
        keys = keys[: 2 * TABLE_ROWS]
        names = Column("concept", [context.as_text([concept]) for _, concept in keys], left=True)
        counts = counts_column(kind, row.run.id, [len(images[key]) for key in keys], keys)
        totals = Column("in the gold", [f"{in_gold[concept]:,}" for _, concept in keys])
        sheets.append(Sheet(title, [names], [counts, totals]))
    return sheets
