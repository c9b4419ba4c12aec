"""Telling the user what a file holds that they may not be free to share."""

from collections.abc import Iterable

from ...boards.model import Row
from ...data.files.problems import counted, some


def what_it_holds(images: int, gold: int, quoted: Iterable[Row]) -> str:
    """For a file with the pictures and the gold of that many images, and predictions of the `quoted` rows."""
    parts = [f"the pictures of {counted(images, 'image')}"] if images else []
    parts += [f"the gold labels of {counted(gold, 'image')}"] if gold else []
    if copying := [row.label for row in quoted if _copies_captions(row)]:
        parts.append(f"training captions, which are among the predictions of {some(list(dict.fromkeys(copying)), 3)}")
    return ", and ".join(parts)


def _copies_captions(row: Row) -> bool:
    """As a neighbour system does. Where its copies were not counted, any that learned from captions may."""
    variety, record = row.evaluation.variety, row.run.record
    if variety and variety.copied is not None:
        return variety.copied > 0
    return record.task == "captions" and "train.captions" in record.learned_from
