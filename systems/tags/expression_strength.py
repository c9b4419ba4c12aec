"""How strongly the training captions express each tag (MMCS), alone and in pairs."""

import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from harness import toolkit

from .tables import Statistics


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    """Each row at length 1, in float64."""
    vectors = vectors.astype(np.float64)
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)


class Expressions(NamedTuple):
    """How strongly each training caption expresses each of its image's tags."""

    tags: list[str]
    vectors: np.ndarray
    images: list[list[int]]
    """For each tag, the images that carry it."""
    mcs: list[dict[int, float]]
    """For each image, the MCS of its tags, by their position in `tags`."""


def expressions(
    captions: Sequence[str],
    concepts: Sequence[Sequence[str]],
    names: Mapping[str, str],
    words: Sequence[str],
    vectors: np.ndarray,
) -> Expressions:
    """Covers the training tags whose names have a word with a vector."""
    row_of = {word: row for row, word in enumerate(words)}

    def rows_of(text: str) -> list[int]:
        return [row_of[word] for word in toolkit.words_of(text) if word in row_of]

    images_of = defaultdict(list)
    for image, row in enumerate(concepts):
        for tag in set(row):
            images_of[tag].append(image)
    tags = sorted(tag for tag in images_of if rows_of(names.get(tag, "")))
    means = [vectors[rows_of(names[tag])].astype(np.float64).mean(0) for tag in tags]
    tag_vectors, word_vectors = unit_rows(np.reshape(means, (len(tags), vectors.shape[1]))), unit_rows(vectors)
    caption_rows = [np.array(rows_of(caption), dtype=int) for caption in captions]

    mcs: list[dict[int, float]] = [{} for _ in captions]
    for start in range(0, len(tags), 256):
        for index, cosines in enumerate(tag_vectors[start : start + 256] @ word_vectors.T, start):
            for image in images_of[tags[index]]:
                mcs[image][index] = float(cosines[caption_rows[image]].max()) if len(caption_rows[image]) else 0.0
    return Expressions(tags, tag_vectors, [images_of[tag] for tag in tags], mcs)


def tag_statistics(found: Expressions, names: Mapping[str, str]) -> Statistics:
    """The median strength of each tag, alone and beside each other tag."""
    tags, mcs = found.tags, found.mcs
    together = [(a, b, row[a], row[b]) for row in mcs for a, b in itertools.combinations(row, 2)]
    table = np.array(together, dtype=float).reshape(-1, 4)
    codes = (table[:, 0] * len(tags) + table[:, 1]).astype(np.int64)
    return {
        "tags": tags,
        "names": [names[tag] for tag in tags],
        "counts": list(map(len, found.images)),
        "vectors": found.vectors,
        "single": np.array(
            [np.median([mcs[image][tag] for image in images]) for tag, images in enumerate(found.images)]
        ),
        "pairs": np.unique(codes),
        "paired": np.stack([_medians(codes, table[:, 2]), _medians(codes, table[:, 3])], axis=1),
    }


def _medians(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    order = np.lexsort((values, groups))
    _, starts, sizes = np.unique(groups[order], return_index=True, return_counts=True)
    return (values[order][starts + (sizes - 1) // 2] + values[order][starts + sizes // 2]) / 2
