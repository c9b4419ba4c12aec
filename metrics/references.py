"""The gold captions of a split in one row, for metrics that take several an image."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple, TypeVar

Value = TypeVar("Value")


class References(NamedTuple):
    texts: tuple[str, ...]
    counts: tuple[int, ...]
    """How many of the texts each image has."""

    @classmethod
    def of(cls, by_image: Sequence[Sequence[str]]) -> "References":
        return cls(tuple(text for texts in by_image for text in texts), tuple(map(len, by_image)))

    def repeated(self, values: Iterable[Value]) -> list[Value]:
        """From a value an image, one a text."""
        return [value for value, count in zip(values, self.counts, strict=True) for _ in range(count)]

    def by_image(self, values: Iterable[Value]) -> list[list[Value]]:
        """From a value a text, a list an image."""
        remaining = iter(values)
        return [list(islice(remaining, count)) for count in self.counts]

    def best(self, values: Iterable[float]) -> list[float]:
        return list(map(max, self.by_image(values)))
