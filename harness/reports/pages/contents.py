"""Telling the user what a file holds that they may not be free to share."""

from collections.abc import Iterable

from ...boards.model import Row
from ...data.files.problems import counted, some
from ...store.sharing.disclosure import holds_training_captions


def what_it_holds(images: int, gold: int, quoted: Iterable[Row]) -> str:
    """For a file with the pictures and the gold of that many images, and predictions of the `quoted` rows."""
    parts = [f"the pictures of {counted(images, 'image')}"] if images else []
    parts += [f"the gold labels of {counted(gold, 'image')}"] if gold else []
    if copying := [row.label for row in quoted if holds_training_captions(row.run)]:
        parts.append(f"training captions, which are among the predictions of {some(list(dict.fromkeys(copying)), 3)}")
    return ", and ".join(parts)
