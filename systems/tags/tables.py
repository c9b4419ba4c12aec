"""The stored form of the tags' statistics."""

from typing import TYPE_CHECKING, NotRequired, TypedDict

if TYPE_CHECKING:
    import numpy as np


class Statistics(TypedDict):
    """What `tag_statistics` stores. Everything is in the order of `tags`."""

    tags: list[str]
    names: list[str]
    counts: list[int]
    vectors: "np.ndarray"
    single: "np.ndarray"
    """Each tag's own MMCS."""
    pairs: "np.ndarray"
    """The sorted codes of the pairs seen in training: a × len(tags) + b, for the positions a < b."""
    paired: "np.ndarray"
    """For each of those, the MMCS of a and of b."""
    lost: NotRequired[list[str]]
    """The training tags without a usable name."""
