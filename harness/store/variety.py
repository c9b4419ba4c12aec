"""How many of a run's captions differ from each other, and how many are training captions."""

import re
from collections.abc import Sequence

from pydantic import BaseModel

from ..data.dataset import Dataset
from ..errors import InputError

_WORD = re.compile(r"\w+")


class Variety(BaseModel):
    """Counts of captions, whatever their case, spacing and punctuation."""

    distinct: int
    copied: int | None = None
    """The images whose caption is in train. None where the dataset has no training captions."""


def training_wordings(dataset: Dataset) -> set[str] | None:
    """The training captions as `variety_of` compares them. None where the dataset has none."""
    try:
        return set(map(_wording, dataset.split("train", "captions").captions)) - {""}
    except (InputError, OSError):
        return None


def variety_of(captions: Sequence[object], training: set[str] | None) -> Variety:
    """How many captions are distinct, and how many are among the `training_wordings`."""
    wordings = [_wording(str(caption)) for caption in captions]
    copied = None if training is None else sum(wording in training for wording in wordings)
    return Variety(distinct=len(set(wordings)), copied=copied)


def _wording(caption: str) -> str:
    return " ".join(_WORD.findall(caption.casefold()))
