"""A dataset's splits as a user's own training loop wants them."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, overload

from .dataset import Dataset
from .images import Images
from .split import subset

if TYPE_CHECKING:
    import pandas
    from PIL import Image

Transform = Callable[["Image.Image"], Any]


class Example(dict[str, Any]):
    """One image's `id`, `image`, `caption`, `concepts` and `patient`, as far as the split has them."""


class Examples(Sequence[Example]):
    """One split. It gives an `Example` for a position, so torch's `DataLoader` takes it as it is.

    `ids`, `images`, `captions`, `concepts` and `patients` are in one order. Images are read only when asked for.
    """

    def __init__(self, data: "Data", name: str, ids: Sequence[str], transform: Transform | None = None) -> None:
        self._data, self.name, self._transform = data, name, transform
        self.ids = list(ids)

    @cached_property
    def images(self) -> Images:
        """RGB Pillow images. Of a study it gives the first, and `images.views(position)` gives them all."""
        return subset(self._data._dataset.split(self.name), self.ids).images

    @cached_property
    def captions(self) -> list[str | None]:
        """Each image's gold caption, or None where it has none."""
        blank = set(self._data._dataset.without_reference(self.name))
        return [None if image_id in blank else caption for image_id, caption in self._labels("captions")]

    @cached_property
    def concepts(self) -> list[list[str] | None]:
        """Each image's gold concepts, or None where the labels have no row for it."""
        return [None if concepts is None else list(concepts) for _, concepts in self._labels("concepts")]

    @cached_property
    def patients(self) -> list[str] | None:
        """Each image's patient, or None if the dataset names none."""
        return subset(self._data._dataset.split(self.name), self.ids).groups

    def with_transform(self, transform: Transform) -> "Examples":
        """The same split, whose examples hold `transform(image)`. A `DataLoader` stacks them if they are tensors."""
        return Examples(self._data, self.name, self.ids, transform)

    def to_pandas(self) -> "pandas.DataFrame":
        """A row an image, indexed by id: the labels, the patient, and the dataset's further columns."""
        import pandas

        further = self._data._dataset.other_columns(self.name)
        columns = {name: [texts[image_id] for image_id in self.ids] for name, texts in further.items()}
        labels = {name: cells for name, cells in self._fields.items() if name != "id"}
        return pandas.DataFrame({**labels, **columns, **labels}, index=pandas.Index(self.ids, name="id"))

    def __len__(self) -> int:
        return len(self.ids)

    @overload
    def __getitem__(self, index: int) -> Example: ...
    @overload
    def __getitem__(self, index: slice) -> "Examples": ...
    def __getitem__(self, index: int | slice) -> "Example | Examples":
        if isinstance(index, slice):
            return Examples(self._data, self.name, self.ids[index], self._transform)
        example = Example({name: cells[index] for name, cells in self._fields.items()})
        if self._has("images"):
            image = self.images[index]
            example["image"] = self._transform(image) if self._transform else image
        if "torch" in sys.modules:
            _teach_torch_to_collate()
        return example

    def __iter__(self) -> Iterator[Example]:
        return map(self.__getitem__, range(len(self)))

    def __repr__(self) -> str:
        held = [field for field in ("images", "captions", "concepts") if self._has(field)]
        return f"<{self._data.name} {self.name}: {len(self):,} ids with {', '.join(held) or 'nothing else'}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Examples, (self._data, self.name, self.ids, self._transform)

    @cached_property
    def _fields(self) -> dict[str, Sequence[Any]]:
        fields: dict[str, Sequence[Any]] = {"id": self.ids}
        if self._has("captions"):
            fields["caption"] = self.captions
        if self._has("concepts"):
            fields["concepts"] = self.concepts
        return fields | ({"patient": self.patients} if self.patients else {})

    def _has(self, field: str) -> bool:
        return self._data._dataset.holds(self.name, field)

    def _labels(self, task: str) -> list[tuple[str, Any]]:
        dataset = self._data._dataset
        values = dataset.labels(dataset.stored_in(self.name), task).values
        return [(image_id, values.get(image_id)) for image_id in self.ids]


def _teach_torch_to_collate() -> None:
    """By itself, torch cannot batch Pillow images, or lists of concepts that differ in length."""
    import torch
    from torch.utils.data._utils.collate import default_collate_fn_map

    def collate(batch: Sequence[Example], **_: object) -> dict[str, Any]:
        lists = {name: [example[name] for example in batch] for name in batch[0]}
        return {name: torch.stack(each) if torch.is_tensor(each[0]) else each for name, each in lists.items()}

    default_collate_fn_map.setdefault(Example, collate)


class Data(os.PathLike[str]):
    """A dataset, as `harness.dataset` opens it. Every function that takes `data` takes this."""

    def __init__(self, opening: Callable[[], Dataset]) -> None:
        self._opening, self._dataset = opening, opening()

    @property
    def name(self) -> str:
        return self._dataset.name

    @property
    def splits(self) -> list[str]:
        """The names of its splits."""
        return self._dataset.split_names

    @property
    def concept_names(self) -> dict[str, str]:
        """Each concept's name, where the dataset gives one."""
        return dict(self._dataset.concept_names)

    @cached_property
    def train(self) -> Examples:
        """What to learn from. It leaves out `dev`, and images whose reference is blank."""
        return self._examples("train", leaving_out=self._dataset.without_reference("train"))

    @cached_property
    def valid(self) -> Examples:
        """For tuning and early stopping."""
        return self._examples("valid")

    @cached_property
    def dev(self) -> Examples:
        """For choosing between systems. Unless the dataset has its own, it is a tenth drawn from the training file."""
        return self._examples("dev")

    @cached_property
    def test(self) -> Examples:
        return self._examples("test")

    def __getitem__(self, split: str) -> Examples:
        """`data["valid"]` is `data.valid`."""
        self._dataset.split(split)
        return getattr(self, split)

    def __iter__(self) -> Iterator[str]:
        return iter(self.splits)

    def __fspath__(self) -> str:
        return str(self._dataset.root)

    def __str__(self) -> str:
        return os.fspath(self)

    def __repr__(self) -> str:
        synthetic = " (synthetic)" if self._dataset.synthetic else ""
        return f"<dataset {self.name}{synthetic}: {', '.join(self.splits)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        # A DataLoader's worker on macOS or Windows opens the dataset for itself.
        return Data, (self._opening,)

    def _examples(self, split: str, leaving_out: Sequence[str] = ()) -> Examples:
        left_out = set(leaving_out)
        return Examples(self, split, [each for each in self._dataset.split(split).ids if each not in left_out])
