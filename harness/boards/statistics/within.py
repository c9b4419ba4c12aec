"""`rank` and `compare` within subgroups of the images, corrected for there being several of them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from .comparing import Difference, compare
from .entries import Entry, PatientIds, patient_numbers
from .means import holm
from .ranking import Place, rank

Positions = Mapping[str, Sequence[int]]
"""The positions of each subgroup's images, by its name. An image may be in several subgroups."""


def rank_within(
    subgroups: Positions,
    entries: Sequence[Entry],
    *,
    higher_is_better: bool = True,
    patients: PatientIds = None,
    unranked: Collection[int] = (),
) -> dict[str, list[Place]]:
    """The entries' places in each subgroup, with Bonferroni's correction over the subgroups."""
    numbers = patient_numbers(patients)
    return {
        name: rank(
            [entry.on(images) for entry in entries],
            higher_is_better=higher_is_better,
            patients=_patients_at(numbers, images),
            unranked=unranked,
            rankings=len(subgroups),
        )
        for name, images in subgroups.items()
    }


def compare_within(
    subgroups: Positions, first: Entry, second: Entry, *, higher_is_better: bool = True, patients: PatientIds = None
) -> dict[str, Difference]:
    """The gap in each subgroup where both have a value, with Holm's correction. The intervals are not corrected."""
    numbers, found = patient_numbers(patients), {}
    for name, images in subgroups.items():
        one, other = first.on(images), second.on(images)
        if one.value is not None and other.value is not None:
            found[name] = compare(one, other, higher_is_better=higher_is_better, patients=_patients_at(numbers, images))
    uncorrected = {name: each.p for name, each in found.items() if each.p is not None}
    for name, p in zip(uncorrected, holm(list(uncorrected.values())).tolist(), strict=True):
        found[name] = replace(found[name], p=p)
    return found


def _patients_at(numbers: np.ndarray | None, images: Sequence[int]) -> np.ndarray | None:
    return None if numbers is None else numbers[list(images)]
