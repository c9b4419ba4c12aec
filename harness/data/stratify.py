"""Splitting images so that each concept keeps its share in every part."""

import random
from collections import defaultdict
from collections.abc import Hashable, Sequence


def stratify(
    concepts: Sequence[Sequence[str]], shares: Sequence[float], seed: int = 0, groups: Sequence[Hashable] | None = None
) -> list[int]:
    """The part of each image, by iterative stratification: the rarest concepts are dealt out first.

    The images of one of `groups` are dealt together.
    """
    chance = random.Random(seed)
    total = sum(shares)
    bounds = [round(len(concepts) * sum(shares[:index]) / total) for index in range(len(shares) + 1)]
    room = [bounds[index + 1] - bounds[index] for index in range(len(shares))]
    # The empty name stands for "no concept", so that those images are dealt out too.
    labels = [sorted(set(row)) or [""] for row in concepts]
    waiting: dict[str, set[int]] = defaultdict(set)
    members: dict[Hashable, list[int]] = defaultdict(list)
    groups = groups or range(len(concepts))
    for image, row in enumerate(labels):
        members[groups[image]].append(image)
        for concept in row:
            waiting[concept].add(image)
    wanted = {concept: [len(images) * share / total for share in shares] for concept, images in waiting.items()}
    parts = [0] * len(concepts)
    while waiting:
        rarest = min(waiting, key=lambda concept: (len(waiting[concept]), concept))
        images = sorted(waiting[rarest])
        chance.shuffle(images)
        for group in dict.fromkeys(groups[image] for image in images):
            size = len(members[group])
            open_parts = [part for part in range(len(shares)) if room[part] >= size]
            open_parts = open_parts or [max(range(len(shares)), key=lambda part: room[part] / shares[part])]
            # Drawn, not taken greedily: else the small parts would never get a concept with only a few images.
            weights = [max(wanted[rarest][part], 1e-9) for part in open_parts]
            part = chance.choices(open_parts, weights)[0]
            room[part] -= size
            for image in members[group]:
                parts[image] = part
                for concept in labels[image]:
                    wanted[concept][part] -= 1
                    waiting[concept].discard(image)
                    if not waiting[concept]:
                        del waiting[concept]
    return parts
