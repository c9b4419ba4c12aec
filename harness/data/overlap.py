"""The examples of a split whose patient or picture is also in what a system learns from."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from .dataset import BARE, Dataset
from .split import Split, has


class Overlap(NamedTuple):
    """The ids of those examples. One may be in both sets."""

    same_patient: set[str]
    same_picture: set[str]

    @property
    def size(self) -> int:
        return len(self.same_patient | self.same_picture)


def overlap_of(dataset: Dataset, split: Split, fields: Collection[str]) -> Overlap:
    """`fields` are those that are learned from, such as "train.images". `valid` only tunes, so it does not count."""
    overlap = Overlap(set(), set())
    for name in {field.partition(".")[0] for field in fields} & {*dataset.split_names} - {"valid", split.name}:
        learned = dataset.split(name)
        if split.name != BARE and split.groups:
            patients = [[patient] for patient in split.groups]
            overlap.same_patient.update(_ids_sharing(split.ids, patients, set(learned.groups or ())))
        # Only a system that sees the pictures can know one again.
        if f"{name}.images" in fields and has(learned, "images") and has(split, "images"):
            pictures = {picture for views in learned.images.view_digests for picture in views}
            overlap.same_picture.update(_ids_sharing(split.ids, split.images.view_digests, pictures))
    return overlap


def _ids_sharing(ids: Iterable[str], values: Iterable[list[str]], known: set[str]) -> list[str]:
    return [image_id for image_id, each in zip(ids, values, strict=True) if not known.isdisjoint(each)]
