"""Where on a split the scores come from: modalities, and rare or common concepts."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from ..model import Row
from ..statistics.entries import Entry

MODALITIES = {
    "C0040405": "CT",
    "C1306645": "X-ray",
    "C0024485": "MRI",
    "C0041618": "ultrasound",
    "C0002978": "angiogram",
    "C0032743": "PET",
    "C0920367": "OCT",
}
_FREQUENCIES = ("0", "1–9", "10–99", "100–999", "1,000+")


@dataclass
class Group:
    """A line of a breakdown: how many images or concepts it has, and the runs' scores on them."""

    name: str
    size: int
    values: list[float | None]
    """One a run."""


def scores_by_modality(entries: Sequence[Entry], concepts: Sequence[Sequence[str]]) -> list[Group]:
    """Each entry's score on the images of each modality. An image with several counts in each of them."""
    members = {name: [at for at, own in enumerate(concepts) if cui in own] for cui, name in MODALITIES.items()}
    if not any(members.values()):
        return []
    members["other"] = [at for at, own in enumerate(concepts) if MODALITIES.keys().isdisjoint(own)]
    return [Group(name, len(at), [entry.on(at).value for entry in entries]) for name, at in members.items() if at]


def by_frequency(rows: Sequence[Row], gold: Sequence[Sequence[str]], counts: Counter[str]) -> list[Group]:
    """Each run's F1, pooled over its seeds, all images and the concepts whose count has the same number of digits."""

    def band(concept: str) -> str:
        return _FREQUENCIES[min(len(str(counts[concept] or "")), len(_FREQUENCIES) - 1)]

    in_gold = Counter(band(concept) for concepts in gold for concept in set(concepts))
    distinct = Counter(band(concept) for concept in {concept for concepts in gold for concept in concepts})
    groups = [Group(name, distinct[name], []) for name in _FREQUENCIES if in_gold[name]]
    for row in rows:
        predicted: Counter[str] = Counter()
        right: Counter[str] = Counter()
        for seed in row.seeds:
            for prediction, concepts in zip(seed.run.predictions(), gold, strict=True):
                predicted.update(map(band, set(prediction["value"])))
                right.update(map(band, set(prediction["value"]) & set(concepts)))
        for group in groups:
            group.values.append(2 * right[group.name] / (predicted[group.name] + len(row.seeds) * in_gold[group.name]))
    return groups
