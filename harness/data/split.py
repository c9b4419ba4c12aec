"""A split's ids, labels and images, as plug-ins see them."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

from ..disk.writing import digest
from ..errors import InputError
from .images import Images, images_digest

FIELDS = ("images", "captions", "concepts", "references", "groups")


class Absent(InputError):
    """The dataset does not have that."""


class Split:
    """Images and labels in the order of `ids`. Each is read when first used."""

    def __init__(
        self, name: str, ids: Sequence[str], read: Callable[[str, Sequence[str]], Any], whole: "Split | None" = None
    ) -> None:
        self.name = name
        self.ids = tuple(ids)
        self._read = read
        self._whole = whole
        self._digests: dict[str, str] = {}

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def whole(self) -> "Split":
        """The entire split, where this is a worker's slice of it."""
        return self if self._whole is None else self._whole

    @cached_property
    def images(self) -> Images:
        return self._read("images", self.ids)

    @cached_property
    def captions(self) -> list[str]:
        return self._read("captions", self.ids)

    @cached_property
    def references(self) -> list[list[str]]:
        """All the gold captions of each image. `captions` holds the first of each."""
        try:
            return self._read("references", self.ids)
        except Absent:
            return [[caption] for caption in self.captions]

    @cached_property
    def groups(self) -> list[str] | None:
        """Each image's patient, or None where the dataset does not say."""
        try:
            return self._read("groups", self.ids)
        except Absent:
            return None

    @cached_property
    def concepts(self) -> list[list[str]]:
        return self._read("concepts", self.ids)

    @cached_property
    def manual_concepts(self) -> list[list[str]] | None:
        """The manually curated concepts, or None where the dataset has none."""
        try:
            return self._read("manual_concepts", self.ids)
        except Absent:
            return None


# Functions, not methods, so that they stay out of the public API.
def subset(split: Split, ids: Sequence[str]) -> Split:
    """Some of the images of a split, which still know the whole."""
    return Split(split.name, ids, split._read, split.whole)


def has(split: Split, field: str) -> bool:
    """Whether the dataset has that field for the split."""
    try:
        return getattr(split, field) is not None
    except Absent:
        return False


def numbered(groups: Iterable[Hashable]) -> list[int]:
    """A number in place of each patient, counted from the first to appear."""
    numbers: dict[Hashable, int] = {}
    return [numbers.setdefault(group, len(numbers)) for group in groups]


def has_several_references(split: Split) -> bool:
    return has(split, "captions") and any(len(each) > 1 for each in split.references)


def field_digest(split: Split, field: str) -> str:
    """Changes with the ids, their order, and the content of the field."""
    if field not in split._digests:
        if not has(split, field):
            split._digests[field] = "absent"
        elif field == "images":
            split._digests[field] = images_digest(split.images)
        else:
            split._digests[field] = digest(split.ids, getattr(split, field))
    return split._digests[field]


class Training:
    """What `fit` may see: the parts of `train` and `valid` that `learns_from` names."""

    def __init__(
        self, split: Callable[[str], Split], names: Callable[[], Mapping[str, str]], allowed: Collection[str]
    ) -> None:
        self._split = split
        self._names = names
        self._allowed = allowed

    @cached_property
    def train(self) -> Split:
        return self._guarded("train")

    @cached_property
    def valid(self) -> Split:
        return self._guarded("valid")

    @cached_property
    def dev(self) -> Split:
        """Only for a system that asks for it, and that may then predict `test` alone."""
        return self._guarded("dev")

    @property
    def names(self) -> Mapping[str, str]:
        """Each CUI's name."""
        self._permit("names")
        return self._names()

    def _permit(self, field: str) -> None:
        if field not in self._allowed:
            raise PermissionError(f"fit reads {field}, so learns_from must return {field!r} too")

    def _guarded(self, name: str) -> Split:
        if not any(field.startswith(f"{name}.") for field in self._allowed):
            self._permit(f"{name}.images")
        split = self._split(name)

        def read(field: str, ids: Sequence[str]) -> Any:
            self._permit(f"{name}.{field}")
            value = getattr(split, field)
            # Copies, so that one system's edits cannot reach the next system or the metrics.
            return value if field == "images" or value is None else [row[:] for row in value]

        return Split(name, split.ids, read)


def expand_fields(declared: Sequence[str]) -> list[str]:
    """`learns_from` with each entry spelled out as "split.field"."""
    known = {"names", *(f"{split}.{field}" for split in ("train", "valid", "dev") for field in FIELDS)}
    fields = set()
    for entry in declared:
        expanded = {f"train.{entry}", f"valid.{entry}"} if entry in FIELDS else {entry}
        if not expanded <= known:
            raise ValueError(f"learns_from cannot hold {entry!r}; choose from {', '.join([*FIELDS, *sorted(known)])}")
        fields |= expanded
    return sorted(fields)
