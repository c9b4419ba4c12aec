"""Concept lists as a matrix."""

from collections.abc import Sequence

import numpy as np


def multi_hot(rows: Sequence[Sequence[str]], concepts: Sequence[str]) -> np.ndarray:
    """Whether each image has each of `concepts`. Any other concept is ignored."""
    column = {concept: index for index, concept in enumerate(concepts)}
    matrix = np.zeros((len(rows), len(concepts)), dtype=bool)
    for index, row in enumerate(rows):
        matrix[index, [column[concept] for concept in row if concept in column]] = True
    return matrix
