"""Tag statistics, neighbour search and the genetic algorithm at the size of the 2024 dataset.

Usage: python benchmarks/scale.py FOLDER    (a folder with valid_captions.csv and valid_concepts.csv)

The folder's captions and concepts are repeated to 80,000, with extra concepts drawn until there are 2,000 concepts
and 100,000 pairs. Word vectors and image embeddings are synthetic; images with a concept in common lie close.
"""

import itertools
import random
import resource
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from harness.data.files import read_labels
from harness.systems.taggers.genetic import Fitness, evolve
from harness.systems.tags.expression_strength import expressions, tag_statistics
from harness.toolkit.neighbours import nearest, unit
from harness.toolkit.search.words import words_of

TRAIN, QUERIES, VALID, CONCEPTS, PAIRS, WIDTH = 80_000, 17_000, 7_000, 2_000, 100_000, 1280


@contextmanager
def step(name: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
    print(f"{name}: {time.perf_counter() - start:.1f} s, peak memory so far {peak:.2f} GB", flush=True)


def grown(rows: list[list[str]], chance: random.Random) -> tuple[list[list[str]], list[str]]:
    tags = sorted({tag for row in rows for tag in row})
    tags += [f"C9{index:06}" for index in range(CONCEPTS - len(tags))]
    rows = [list(row) for row in itertools.islice(itertools.cycle(rows), TRAIN)]
    pairs = {pair for row in rows for pair in itertools.combinations(sorted(row), 2)}
    while len(pairs) < PAIRS:
        row, tag = chance.choice(rows), chance.choice(tags)
        if tag not in row:
            pairs |= {(min(tag, other), max(tag, other)) for other in row}
            row.append(tag)
    return rows, tags


def main(folder: Path) -> None:
    chance, numbers = random.Random(0), np.random.default_rng(0)
    texts = list(read_labels(folder / "valid_captions.csv").values.values())
    real = list(read_labels(folder / "valid_concepts.csv").values.values())
    captions, (concepts, tags) = list(itertools.islice(itertools.cycle(texts), TRAIN)), grown(real, chance)
    words = sorted({word for text in texts for word in words_of(text)})
    names = {tag: " ".join(chance.sample(words, 2)) for tag in tags}
    vectors = numbers.standard_normal((len(words), 384), dtype=np.float32)
    with step("tag and pair statistics"):
        found = tag_statistics(expressions(captions, concepts, names, words, vectors), names)
    print(f"  {len(captions):,} captions, {len(found['tags']):,} concepts, {len(found['pairs']):,} pairs")

    directions = dict(zip(tags, numbers.standard_normal((len(tags), WIDTH), dtype=np.float32), strict=True))

    def embedded(rows: list[list[str]]) -> np.ndarray:
        matrix = 3 * numbers.standard_normal((len(rows), WIDTH), dtype=np.float32)
        for vector, row in zip(matrix, rows, strict=True):
            vector += sum(directions[tag] for tag in row)
        return unit(matrix)

    gold = chance.choices(real, k=QUERIES)
    pool, queries = embedded(concepts), embedded(gold)
    with step(f"50 neighbours of {QUERIES:,} among {TRAIN:,}, {WIDTH} dimensions"):
        neighbours = nearest(pool, queries, 50, [-1] * QUERIES)[0]
    with step(f"genetic algorithm, 500 × 30 on {VALID:,} images"):
        evolve(Fitness(neighbours[:VALID], concepts, gold[:VALID], 0.35), 50, 0.35, 500, 30, 0)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
