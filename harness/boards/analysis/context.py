"""What reports take from outside a run: the gold labels, and the dataset if it is still there."""

from collections import Counter
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from ..data.dataset import Dataset
from ..data.split import subset
from ..errors import InputError
from ..files.values import Label
from ..store.gold import read_gold
from ..store.runs import Evaluation, Run
from ..workspace.home import Workspace

if TYPE_CHECKING:
    from PIL import Image

T = TypeVar("T")


class Context:
    """Whatever comes from the dataset is None once its folder is gone."""

    def __init__(self, workspace: Workspace, run: Run, evaluation: Evaluation | None) -> None:
        self._workspace, self._evaluation = workspace, evaluation
        self._split, self._task, self._images = run.record.split, run.record.task, run.record.images
        self._folder = evaluation.dataset_path if evaluation else run.record.environment.get("dataset_path")

    @cached_property
    def gold(self) -> dict[str, Label]:
        """Empty for a run without scores."""
        return read_gold(self._workspace, self._evaluation.gold, self._images) if self._evaluation else {}

    @cached_property
    def concepts(self) -> list[list[str]] | None:
        """Each image's gold concepts, also on a board of captions."""
        if self._task == "concepts":
            return list(map(list, self.gold.values()))
        split = self._from_dataset(lambda dataset: dataset.split(self._split, "concepts"))
        known = self._from_dataset(lambda _: split and dict(zip(split.ids, split.concepts, strict=True)))
        return [known.get(image_id, []) for image_id in self.gold] if known else None

    @cached_property
    def training_counts(self) -> Counter[str] | None:
        labels = self._from_dataset(lambda dataset: dataset.split("train", "concepts").concepts)
        return Counter(concept for concepts in labels for concept in concepts) if labels else None

    def image(self, image_id: str) -> "Image.Image | None":
        def read(dataset: Dataset) -> "Image.Image":
            return subset(dataset.split(self._split, self._task), [image_id]).images[0]

        return self._from_dataset(read)

    def as_text(self, value: Label) -> str:
        """A caption, or concepts with their names."""
        if isinstance(value, str):
            return value
        return "; ".join(f"{self.names[cui]} ({cui})" if cui in self.names else cui for cui in value)

    @cached_property
    def names(self) -> dict[str, str]:
        return self._from_dataset(lambda dataset: dataset.concept_names) or {}

    @cached_property
    def _dataset(self) -> Dataset | None:
        try:
            return Dataset(Path(self._folder), self._workspace) if self._folder else None
        except (InputError, OSError):
            return None

    def _from_dataset(self, read: Callable[[Dataset], T]) -> T | None:
        try:
            return read(self._dataset) if self._dataset else None
        except (InputError, OSError):
            return None
