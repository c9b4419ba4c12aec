"""Telling the user what a file holds that they may not be free to share."""

from collections.abc import Iterable

from ...data.files.problems import counted, some
from ...store.lookup import display_name
from ...store.runs import Run
from ...store.sharing.disclosure import holds_training_captions


def what_it_holds(images: int, gold: int, quoted: Iterable[Run], others: Iterable[str] = ()) -> str:
    """Of a file with that many images, the gold of that many, predictions of the `quoted` runs, and `others`."""
    parts = [counted(images, "image")] if images else []
    if gold:
        parts.append("their gold labels" if gold == images else f"the gold labels of {counted(gold, 'image')}")
    parts += others
    if copying := [display_name(run.record) for run in quoted if holds_training_captions(run)]:
        parts.append(f"training captions, which are among the predictions of {some(list(dict.fromkeys(copying)), 3)}")
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))
