"""What reports take from outside a run: the gold labels, and the dataset if it is still there."""

import io
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import redirect_stderr, suppress
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

from ...data.dataset import Dataset
from ...data.files.values import Label
from ...data.gold_file import GOLD, reopen
from ...data.split import Absent, Split, subset
from ...disk.writing import parse_json_lines
from ...errors import InputError
from ...store.gold import read_gold
from ...store.runs import Evaluation, Run
from ...store.sharing.exporting import came_without_gold
from ...store.workspace import Workspace

if TYPE_CHECKING:
    from PIL import Image

T = TypeVar("T")


def _images_of(dataset: Dataset, split: str, task: str, ids: Sequence[str]) -> Split | None:
    whole = dataset.split(split, task)
    return subset(whole, ids) if set(ids) <= set(whole.ids) else None


class Context:
    """Whatever comes from the dataset is None once its folder is gone."""

    def __init__(self, workspace: Workspace, run: Run, evaluation: Evaluation | None, with_gold: bool = True) -> None:
        self._workspace, self._run = workspace, run
        self._gold = (
            evaluation.gold if evaluation and with_gold and not came_without_gold(workspace, run, evaluation) else None
        )
        self._split, self._task, self._images = run.record.split, run.record.task, run.record.images
        self._folder = evaluation.dataset_path if evaluation else run.record.environment.get("dataset_path")
        self._arguments = [*(evaluation.arguments if evaluation else []), *run.record.command]
        if evaluation and evaluation.gold_columns is not None:
            # A stored run that was scored with --gold keeps the name of its own split.
            self._split = GOLD

    @cached_property
    def gold(self) -> dict[str, Label]:
        """Empty for a run without scores, or one that was exported without its gold."""
        return read_gold(self._workspace, self._gold, self._images) if self._gold else {}

    def references(self, image_id: str) -> list[Label]:
        """All the image's gold captions, or its concepts as the only entry."""
        return self._several.get(image_id, [self.gold[image_id]]) if image_id in self.gold else []

    def gold_captions(self) -> Split:
        """What a caption metric reads: the stored references, and the dataset's concepts while it has them."""

        def read(field: str, ids: Sequence[str]) -> object:
            if field in ("captions", "references"):
                return [self.gold[each] if field == "captions" else self.references(each) for each in ids]
            found = self._from_dataset(
                lambda dataset: getattr(_images_of(dataset, self._split, "captions", ids), field, None)
            )
            if found is None:
                raise Absent(f"The run's dataset is gone, or has no {field}.")
            return found

        return Split(self._split, list(self.gold), read)

    @cached_property
    def _several(self) -> dict[str, list[Label]]:
        rows = parse_json_lines((self._workspace.gold / f"{self._gold}.jsonl").read_bytes())
        return {row["id"]: row["references"] for row in rows if "references" in row}

    @cached_property
    def concepts(self) -> list[list[str]] | None:
        """Each image's gold concepts, also on a board of captions."""
        if not self.gold:
            return None
        if self._task == "concepts":
            return list(map(list, self.gold.values()))
        split = self._from_dataset(lambda dataset: dataset.split(self._split, "concepts"))
        known = self._from_dataset(lambda _: split and dict(zip(split.ids, split.concepts, strict=True)))
        return [known.get(image_id, []) for image_id in self.gold] if known else None

    @cached_property
    def training_counts(self) -> Counter[str] | None:
        labels = self._from_dataset(lambda dataset: dataset.split("train", "concepts").concepts)
        return Counter(concept for concepts in labels for concept in concepts) if labels else None

    @cached_property
    def split(self) -> Split | None:
        """The dataset's split, cut to the run's images and in their order."""
        ids = list(self.gold) or [prediction["id"] for prediction in self._run.predictions()]
        return self._from_dataset(lambda dataset: _images_of(dataset, self._split, self._task, ids))

    @cached_property
    def other_columns(self) -> dict[str, dict[str, str]]:
        """The text for each id in each further column of the data, such as sex or view."""
        return self._from_dataset(lambda dataset: dataset.other_columns(self._split)) or {}

    def as_compared(self, captions: Sequence[str]) -> list[str]:
        """The captions as metrics see them: of a report with headings, the sections that the gold has."""
        return self._from_dataset(lambda dataset: dataset.matching_sections(self._split, captions)) or list(captions)

    def image(self, image_id: str) -> "Image.Image | None":
        def read(dataset: Dataset) -> "Image.Image":
            return subset(dataset.split(self._split, self._task), [image_id]).images[0]

        return self._from_dataset(read)

    def views(self, image_id: str) -> list["Image.Image"]:
        """Every image of a study."""

        def read(dataset: Dataset) -> list["Image.Image"]:
            return subset(dataset.split(self._split, self._task), [image_id]).images.views(0)

        return self._from_dataset(read) or []

    def as_text(self, value: Label) -> str:
        """A caption, or concepts with their names."""
        if isinstance(value, str):
            return value
        return "; ".join(f"{self.names[cui]} ({cui})" if cui in self.names else cui for cui in value)

    @cached_property
    def names(self) -> dict[str, str]:
        return self._from_dataset(lambda dataset: dataset.concept_names) or {}

    @cached_property
    def dataset(self) -> Dataset | None:
        if not self._folder:
            return None
        dataset = None
        # Opening it repeats notes that were given when the run was scored.
        with suppress(InputError, OSError), redirect_stderr(io.StringIO()):
            dataset = reopen(self._folder, self._split, self._arguments, self._workspace)
            dataset.split(self._split, self._task)
        return dataset

    def _from_dataset(self, read: Callable[[Dataset], T]) -> T | None:
        try:
            return read(self.dataset) if self.dataset else None
        except (InputError, OSError):
            return None
