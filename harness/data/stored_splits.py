"""The labels and images of each split as they are stored, before `dev` is drawn."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from ..console import warn
from ..errors import InputError
from .files import LabelFile
from .files.labels import TASKS
from .files.listings import read_ids
from .files.problems import some
from .files.toml import read_toml
from .images.sources import Folder, ImageSource, Merged, Studies, Zip
from .layouts import Layout, find_layout
from .layouts.label_reader import LabelReader
from .layouts.naming import share_of_id
from .layouts.parquet import Shard, check_all_shards, is_shard
from .layouts.studies import ROLE_OF
from .split import Absent
from .storage import Storage

BARE = "images"
"""The name of the split that `--images` adds."""


class StoredSplits:
    """What a folder, a table of studies or a gold file holds. Each file is read when it is first needed."""

    def __init__(
        self, root: Path, workspace: Storage, layout: Layout | None = None, reader: LabelReader | None = None
    ) -> None:
        self.root = root
        self.workspace = workspace
        self._description = (root.parent if root.is_file() and layout is None else root) / "dataset.toml"
        self.about = read_toml(self._description) if self._description.exists() else {}
        self.reader = reader or LabelReader(workspace, self.about)
        self.layout: Layout = layout or find_layout(root, self.reader)
        self.name = str(self.about.get("name", self.layout.name))
        self.synthetic = bool(self.about.get("synthetic", False)) or self.layout.synthetic
        self.table = self.layout.table
        self.free_labels = self.table.free_labels if self.table else bool(self.about.get("free_labels"))
        """Whether the concepts are names such as Cardiomegaly, and not CUIs."""
        self.bare_images: Path | None = None
        self._labels: dict[tuple[str, str], LabelFile] = {}
        self._respelled: dict[tuple[str, str], LabelFile] = {}
        self._sources: dict[str, ImageSource] = {}
        self.noted_splits: set[str] = set()
        """The splits of which the user has been told what is left out."""
        self._told: dict[str, object] = {}

    def add_images(self, path: Path) -> None:
        if not path.is_dir() and not (path.is_file() and path.suffix.lower() == ".zip"):
            raise InputError(f"{path} is neither a folder nor a zip. Give --images the folder that holds the images.")
        self.bare_images, self.layout.splits[BARE] = path, {"images": (path,)}
        self.layout.stated.pop(path, None)
        ids = self.image_source(BARE).names
        if not ids:
            raise InputError(
                f"{path} holds no JPEG, PNG, TIFF, BMP, WebP, GIF or DICOM file. Give --images another folder."
            )
        # The folder above may be anything, so its ids.csv counts only if it lists these images.
        for listed in (path / "ids.csv", path.parent / "ids.csv"):
            if listed.is_file() and (listed.parent == path or not ids.keys().isdisjoint(read_ids(listed))):
                self.layout.splits[BARE].setdefault("ids", (listed,))

    @cached_property
    def flag_labels(self) -> Sequence[str]:
        """The labels, where the gold has a column for each."""
        labelled = (name for name, files in self.layout.splits.items() if "concepts" in files)
        labels = next((self._as_written(name, "concepts") for name in labelled), None)
        return labels.columns if labels and labels.are_flags else ()

    @cached_property
    def concept_names(self) -> dict[str, str]:
        if self.free_labels:
            return {label: label for label in sorted(self._spellings.values())}
        return self.reader.names(self.layout.names) if self.layout.names else {}

    def spelled(self, concept: str) -> str:
        """As the dataset writes it. Case never tells two concepts apart."""
        return self._spellings.get(concept.upper(), concept) if self.free_labels else concept.upper()

    def labels(self, split: str, field: str) -> LabelFile:
        """A split's labels as they are stored, before `dev` is taken from `train`."""
        if not self.free_labels or field == "captions":
            return self._as_written(split, field)
        if (split, field) not in self._respelled:
            labels = self._as_written(split, field)
            values = {image_id: list(dict.fromkeys(map(self.spelled, row))) for image_id, row in labels.values.items()}
            self._respelled[split, field] = replace(labels, values=values)
        return self._respelled[split, field]

    def groups(self, split: str) -> dict[str, str]:
        """The patient of each example of a stored split, or nothing."""
        if self.table and split != BARE:
            return self.table.groups(split)
        tasks = [task for task in TASKS if task in self.layout.splits[split]]
        return next((groups for task in tasks if (groups := self.labels(split, task).groups)), {})

    def stored_ids(self, split: str, task: str | None) -> list[str]:
        if self.table and split != BARE:
            return self.table.ids(split)
        files = self.layout.splits[split]
        fields = [field for field in TASKS if field in files]
        if not fields:
            return (
                read_ids(files["ids"][0]) if "ids" in files and "images" not in files else self._unlabelled_ids(split)
            )
        if task in fields:
            return list(self.labels(split, task).values)
        # A row that only one file has is kept, and reported if the other file's labels are needed.
        return list(dict.fromkeys(image_id for field in fields for image_id in self.labels(split, field).values))

    def image_source(self, split: str) -> ImageSource:
        paths = self._paths(split, "images")
        if self.table and split != BARE and split not in self._sources:
            self._sources[split] = Studies(str(self.table.image_folder), self.workspace, self.table.views(split))
            self._sources[split].told = self._told
        same = (name for name in self._sources if BARE not in (name, split) and self._paths(name, "images") == paths)
        split = split if self.table else next(same, split)
        if split not in self._sources:
            kinds = [Folder if path.is_dir() else Shard if is_shard(path) else Zip for path in paths]
            sources = [kind(str(path), self.workspace, split == BARE) for kind, path in zip(kinds, paths, strict=True)]
            self._sources[split] = sources[0] if len(sources) == 1 else Merged(sources)
        return self._sources[split]

    def image_ids(self, split: str) -> list[str]:
        """Of the images that are there, labelled or not."""
        return self._own(self.image_source(split).examples, self._paths(split, "images")[0], split)

    def files(self) -> Iterator[str]:
        """Every file that it is read from, images included."""
        paths = [self._description, *self.layout.files]
        yield from (str(path) for path in dict.fromkeys(paths) if path.is_file())
        for split, files in self.layout.splits.items():
            with suppress(InputError, OSError):
                yield from self.image_source(split).loose_files() if "images" in files else ()

    @cached_property
    def _spellings(self) -> dict[str, str]:
        """Each free label as it is first written."""
        spellings = {label.upper(): label for label in self.flag_labels}
        for split, files in self.layout.splits.items():
            for row in self._as_written(split, "concepts").values.values() if "concepts" in files else ():
                for label in row:
                    spellings.setdefault(label.upper(), label)
        return spellings

    def _as_written(self, split: str, field: str) -> LabelFile:
        if (split, field) not in self._labels:
            paths = self._paths(split, field)
            labels = self.table.labels(split, field) if self.table else self.reader.labels(paths, field)
            if labels.path in self.layout.stated:
                values = {
                    image_id: labels.values[image_id] for image_id in self._own(labels.values, labels.path, split)
                }
                labels = replace(labels, values=values)
            self._labels[split, field] = labels
        return self._labels[split, field]

    def _unlabelled_ids(self, split: str) -> list[str]:
        source = self.image_source(split)
        if split not in self.noted_splits and (deeper := source.left_out):
            warn(
                f"{source.name}: left out of {split}, since they lie in other folders than the rest: {some(deeper, 3)}."
            )
        self.noted_splits.add(split)
        return self.image_ids(split)

    def _own(self, ids: Iterable[str], path: Path, split: str) -> list[str]:
        if (stated := self.layout.stated.get(path)) is None:
            return list(ids)
        return [image_id for image_id in ids if share_of_id(image_id, stated) == (self.layout.synthetic, split)]

    def _paths(self, split: str, field: str) -> tuple[Path, ...]:
        if field not in self.layout.splits[split]:
            example = f"a folder {split}/" if field == "images" else f"{split}_{field}.csv"
            if self.table:
                example = (
                    f"a column {ROLE_OF.get(field, field)}, or in a second table that `join` in dataset.toml names"
                )
            raise Absent(f"{self.root} has no {field} for {split}. Add them, for example as {example}.")
        paths = self.layout.splits[split][field]
        check_all_shards(paths, split)
        return paths
