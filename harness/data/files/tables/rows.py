"""An id with its value, and what stands in a row that has no plain value."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ..values import Cell


class Missing(NamedTuple):
    """Stands for the value of a row that has none."""

    reason: str
    is_fault: bool = False
    """Whether the file is damaged there, so that the row cannot just be skipped."""


class Tags(NamedTuple):
    """A tagger's probability for each concept."""

    probabilities: Mapping[str, float]
    chosen: Sequence[str] | None = None
    """None where a threshold is to choose."""

    def concepts(self, threshold: float) -> list[str]:
        if self.chosen is not None:
            return list(self.chosen)
        return [concept for concept, probability in self.probabilities.items() if probability >= threshold]


Value = Cell | Missing | Tags


class Row(NamedTuple):
    """An id and its value, with their line in the file."""

    line: int
    key: str
    value: Cell

    @property
    def text(self) -> str:
        return self.value if isinstance(self.value, str) else ";".join(self.value)
