"""A dataset's folder or table, opened as it was distributed."""

import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from ..console import say, warn
from ..errors import InputError, suggest
from .dev_draw import DevDraw
from .files import LabelFile
from .files.labels import TASKS
from .files.listings import read_ids
from .files.problems import some
from .files.sections import matching_sections, sections_named
from .files.submissions.editions import Order
from .files.toml import read_toml
from .images import Images
from .images.sources import Folder, ImageSource, Merged, Studies, Zip
from .layouts import SPLITS, Layout, find_layout, what_was_found
from .layouts.label_reader import LabelReader
from .layouts.naming import edition_of_id, natural_key, share_of_id
from .layouts.parquet import Shard, is_shard
from .layouts.studies import ROLE_OF
from .split import Absent, Split
from .storage import Storage

BARE = "images"
"""The name of the split that `--images` adds."""


def open_dataset(
    path: str | os.PathLike[str] | None, workspace: Storage, images: str | Path | None = None
) -> "Dataset":
    """The dataset at `path`, or the synthetic demo; and a bare folder of `images` as one more split."""
    if path is None:
        from .demo import demo_folder

        path = demo_folder(workspace)
    dataset = Dataset(Path(path).expanduser().resolve(), workspace)
    if images is not None:
        dataset.add_images(Path(images).expanduser().resolve())
    return dataset


class Dataset:
    """The splits of a folder, a table of studies or a gold file. Labels and images are read when first used."""

    def __init__(
        self, root: Path, workspace: Storage, layout: Layout | None = None, reader: LabelReader | None = None
    ) -> None:
        self.root = root
        self.workspace = workspace
        self._description = (root.parent if root.is_file() and layout is None else root) / "dataset.toml"
        self._about = read_toml(self._description) if self._description.exists() else {}
        self._reader = reader or LabelReader(workspace, self._about)
        self.layout: Layout = layout or find_layout(root, self._reader)
        self.name = str(self._about.get("name", self.layout.name))
        self.synthetic = bool(self._about.get("synthetic", False)) or self.layout.synthetic
        self._table = self.layout.table
        self.free_labels = self._table.free_labels if self._table else bool(self._about.get("free_labels"))
        """Whether the concepts are names such as Cardiomegaly, and not CUIs."""
        self.bare_images: Path | None = None
        self._labels: dict[tuple[str, str], LabelFile] = {}
        self._respelled: dict[tuple[str, str], LabelFile] = {}
        self._sources: dict[str, ImageSource] = {}
        self._noted: set[str] = set()
        """The splits of which the user has been told what is left out."""
        self._told: dict[str, object] = {}
        self._splits: dict[tuple[object, ...], Split] = {}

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

    @property
    def split_names(self) -> list[str]:
        return [*self.layout.splits, *(["dev"] if self.draws_dev else [])]

    def title(self, split: str) -> str:
        return (
            str(self.bare_images) if split == BARE else f"{self.name}{' (synthetic)' if self.synthetic else ''} {split}"
        )

    def stated_protocol(self, split: str) -> str | None:
        """None where neither the dataset's description, its ids nor its file names tell."""
        first = self._ids(split, next((task for task in TASKS if self.holds(split, task)), None))[0]
        return self._about.get("protocol") or edition_of_id(first) or self.layout.edition

    def protocol(self, split: Split) -> str:
        """The protocol of the dataset's edition."""
        return self._about.get("protocol") or edition_of_id(split.ids[0]) or self.layout.edition or "clef2024"

    @property
    def has_reports(self) -> bool:
        """Whether its examples are studies with reports, and not figures with captions."""
        return self.layout.edition == "reports"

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
        return self._reader.names(self.layout.names) if self.layout.names else {}

    def spelled(self, concept: str) -> str:
        """As the dataset writes it. Case never tells two concepts apart."""
        return self._spellings.get(concept.upper(), concept) if self.free_labels else concept.upper()

    @cached_property
    def _spellings(self) -> dict[str, str]:
        """Each free label as it is first written."""
        spellings = {label.upper(): label for label in self.flag_labels}
        for split, files in self.layout.splits.items():
            for row in self._as_written(split, "concepts").values.values() if "concepts" in files else ():
                for label in row:
                    spellings.setdefault(label.upper(), label)
        return spellings

    def split(self, name: str, task: str | None = None, limit: int | None = None) -> Split:
        """The split, in the order of `task`'s gold file, cut to its first `limit` images.

        For captions, the images `without_reference` are left out.
        """
        if (name, task, limit) not in self._splits:
            ids = self._ids(name, task)
            if task == "captions" and (blank := set(self.without_reference(name))):
                ids = self._leaving_out(name, ids, blank)
            self._splits[name, task, limit] = Split(name, ids[:limit], partial(self._read, name, self.stored_in(name)))
        return self._splits[name, task, limit]

    def without_reference(self, name: str) -> list[str]:
        """The ids whose gold caption is blank. None in a challenge's layout, whose organizers score those too."""
        if self.layout.is_challenge or not self.holds(name, "captions"):
            return []
        captions = self.labels(self.stored_in(name), "captions").values
        return [image_id for image_id in self._ids(name, "captions") if not captions[image_id].strip()]

    def _leaving_out(self, name: str, ids: list[str], blank: set[str]) -> list[str]:
        if len(blank) == len(ids):
            raise Absent(f"Every gold caption of {self.title(name)} is blank. Check that it is the right column.")
        if name not in self._noted:
            say(
                f"note: {self.title(name)}: {len(blank):,} of the {len(ids):,} references are blank, so their images "
                f"are left out: {some([image_id for image_id in ids if image_id in blank], 3)}."
            )
        self._noted.add(name)
        return [image_id for image_id in ids if image_id not in blank]

    def _ids(self, name: str, task: str | None) -> list[str]:
        """All of the split's, with a reference or not."""
        if name not in self.split_names:
            raise Absent(
                f"{self.root} has no split {name!r}. {suggest(name, self.split_names)} (--split){self._why_not(name)}"
            )
        stored = self.stored_in(name)
        ids = self.stored_ids(stored, task)
        if stored == "train" and (self.draws_dev or self._keeps_drawn_dev):
            ids = [image_id for image_id in ids if (image_id in self._dev_ids) == (name == "dev")]
        if not ids:
            raise Absent(f"The split {name} of {self.root} has no images. Choose another with --split.")
        return ids

    def _why_not(self, split: str) -> str:
        if self._table and not self._table.columns["split"]:
            return "\nWith no column split, every row is in train. `harness data split` deals them out."
        is_labelled = any(self.holds(each, task) for each in self.split_names for task in TASKS)
        reasons = [] if is_labelled or self.root.is_file() else [f"It holds no labels. {what_was_found(self.root, [])}"]
        if split in SPLITS and (packed := self.root / f"{split}.zip").is_file():
            reasons.append(f"{packed} must be unpacked first.")
        return "".join(f"\n{reason}" for reason in reasons)

    def labelled_for(self, name: str, tasks: Collection[str]) -> Split:
        """The images of the split that have the labels of all `tasks`, for a system to learn from."""
        whole, stored = self.split(name), self.stored_in(name)
        if "captions" in tasks and self.without_reference(name):
            return self.split(name, "captions")
        if not tasks or not self.layout.has_tasks_apart(stored):
            return whole
        key = name, frozenset(tasks)
        if key not in self._splits:
            common = set(whole.ids).intersection(*(self.labels(stored, task).values for task in tasks))
            ids = [image_id for image_id in whole.ids if image_id in common]
            is_whole = len(ids) == len(whole)
            self._splits[key] = whole if is_whole else Split(name, ids, partial(self._read, name, stored))
        return self._splits[key]

    def order(self, name: str, task: str) -> Order:
        """The rows of a submission, and of a file that is paired by position."""
        ids, files = self._ids(name, task), self.layout.splits[self.stored_in(name)]
        if task not in files and "ids" in files and self.stored_in(name) == name:
            return Order(read_ids(files["ids"][0]), f"the order of {files['ids'][0]}")
        if files.keys() & {*TASKS}:
            return Order(ids, "the gold file's order")
        return Order(sorted(ids, key=natural_key), "the ids' natural order")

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
        if self._table and split != BARE:
            return self._table.groups(split)
        tasks = [task for task in TASKS if task in self.layout.splits[split]]
        return next((groups for task in tasks if (groups := self.labels(split, task).groups)), {})

    def other_columns(self, split: str) -> dict[str, dict[str, str]]:
        """The text for each id in each further column of the labels' table, such as sex, view or site."""
        stored, ids = self.stored_in(split), self._ids(split, None)
        if self._table and stored != BARE:
            columns = self._table.other_columns(stored)
        else:
            files = [self.labels(stored, task) for task in TASKS if self.holds(split, task)]
            gold = {name for labels in files for name in labels.columns}
            columns = {
                name: each for labels in files for name, each in labels.other_columns.items() if name not in gold
            }
        return {name: {image_id: texts.get(image_id, "") for image_id in ids} for name, texts in columns.items()}

    def matching_sections(self, split: str, captions: Sequence[str]) -> list[str]:
        """The predictions as they are compared: of one with headings, only the sections that the gold holds."""
        columns = self.labels(self.stored_in(split), "captions").columns if self.holds(split, "captions") else ()
        sections = set(map(sections_named, columns))
        if len(sections) != 1 or not (wanted := sections.pop()):
            return list(captions)
        return [matching_sections(caption, wanted) for caption in captions]

    def files(self) -> Iterator[str]:
        """Every file that it is read from, images included."""
        paths = [self._description, *self.layout.files]
        yield from (str(path) for path in dict.fromkeys(paths) if path.is_file())
        for split, files in self.layout.splits.items():
            with suppress(InputError, OSError):
                yield from self.image_source(split).loose_files() if "images" in files else ()

    def _as_written(self, split: str, field: str) -> LabelFile:
        if (split, field) not in self._labels:
            paths = self._paths(split, field)
            labels = self._table.labels(split, field) if self._table else self._reader.labels(paths, field)
            if labels.path in self.layout.stated:
                values = {
                    image_id: labels.values[image_id] for image_id in self._own(labels.values, labels.path, split)
                }
                labels = replace(labels, values=values)
            self._labels[split, field] = labels
        return self._labels[split, field]

    def label_digests(self, fields: Iterable[str]) -> dict[str, str]:
        """The SHA-256, as they were read, of the label files behind each "split.field" or "names"."""
        paths: list[Path | None] = []
        for field in fields:
            split, _, kind = field.partition(".")
            if self._table:
                paths += self._table.paths
            if field == "names":
                paths.append(self.layout.names)
            elif kind != "images":
                files = self.layout.splits.get(self.stored_in(split), {})
                paths += files.get("captions" if kind == "references" else kind, ())
        return {str(path): self._reader.digests[path] for path in paths if path and path in self._reader.digests}

    def image_source(self, split: str) -> ImageSource:
        paths = self._paths(split, "images")
        if self._table and split != BARE and split not in self._sources:
            self._sources[split] = Studies(str(self._table.image_folder), self.workspace, self._table.views(split))
            self._sources[split].told = self._told
        same = (name for name in self._sources if BARE not in (name, split) and self._paths(name, "images") == paths)
        split = split if self._table else next(same, split)
        if split not in self._sources:
            kinds = [Folder if path.is_dir() else Shard if is_shard(path) else Zip for path in paths]
            sources = [kind(str(path), self.workspace, split == BARE) for kind, path in zip(kinds, paths, strict=True)]
            self._sources[split] = sources[0] if len(sources) == 1 else Merged(sources)
        return self._sources[split]

    def image_ids(self, split: str) -> list[str]:
        """Of the images that are there, labelled or not."""
        return self._own(self.image_source(split).examples, self._paths(split, "images")[0], split)

    def stored_ids(self, split: str, task: str | None) -> list[str]:
        if self._table and split != BARE:
            return self._table.ids(split)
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

    def _unlabelled_ids(self, split: str) -> list[str]:
        source = self.image_source(split)
        if split not in self._noted and (deeper := source.left_out):
            warn(
                f"{source.name}: left out of {split}, since they lie in other folders than the rest: {some(deeper, 3)}."
            )
        self._noted.add(split)
        return self.image_ids(split)

    def _own(self, ids: Iterable[str], path: Path, split: str) -> list[str]:
        if (stated := self.layout.stated.get(path)) is None:
            return list(ids)
        return [image_id for image_id in ids if share_of_id(image_id, stated) == (self.layout.synthetic, split)]

    def holds(self, split: str, field: str) -> bool:
        return field in self.layout.splits.get(self.stored_in(split), {})

    @property
    def draws_dev(self) -> bool:
        """Whether dev is a tenth that we draw from train."""
        return "train" in self.layout.splits and "dev" not in self.layout.splits

    def stored_in(self, split: str) -> str:
        """The split whose files hold this one."""
        return "train" if split == "dev" and self.draws_dev else split

    def _paths(self, split: str, field: str) -> tuple[Path, ...]:
        if field not in self.layout.splits[split]:
            example = f"a folder {split}/" if field == "images" else f"{split}_{field}.csv"
            if self._table:
                example = (
                    f"a column {ROLE_OF.get(field, field)}, or in a second table that `join` in dataset.toml names"
                )
            raise Absent(f"{self.root} has no {field} for {split}. Add them, for example as {example}.")
        return self.layout.splits[split][field]

    def _read(self, name: str, stored: str, field: str, ids: Sequence[str]) -> Any:
        if field == "images":
            return Images(ids, name, self.image_source(stored))
        if field == "groups":
            if not (groups := self.groups(stored)):
                raise Absent(f"{self.root} names no patients.")
            return [groups.get(image_id, image_id) for image_id in ids]
        if field == "references":
            captions, references = self._read(name, stored, "captions", ids), self.labels(stored, "captions").references
            return [references.get(image_id, [caption]) for image_id, caption in zip(ids, captions, strict=True)]
        labels = self.labels(stored, field)
        if field == "manual_concepts":
            return [labels.values.get(image_id, []) for image_id in ids]
        missing = [image_id for image_id in ids if image_id not in labels.values]
        if missing:
            raise (Absent if self.layout.has_tasks_apart(stored) else InputError)(
                f"{labels.path} has no row for {len(missing)} of the ids in the other label file of {stored}, "
                f"such as {missing[0]}. Give both files the same ids."
            )
        return [labels.values[image_id] for image_id in ids]

    @cached_property
    def _draw(self) -> DevDraw:
        return DevDraw(self.workspace, self.stored_ids("train", None), self.groups("train"))

    @cached_property
    def _dev_ids(self) -> frozenset[str]:
        if not self._draw.path.exists():
            self._draw.record(
                self.name, self.labels("train", "concepts").values if self.holds("train", "concepts") else {}
            )
        return self._draw.read()[1]

    @cached_property
    def _keeps_drawn_dev(self) -> bool:
        """A dev that this workspace has drawn beside dev shards stays withheld, so that its models stay in use."""
        if not all(paths[0].suffix == ".parquet" for paths in self.layout.splits["dev"].values()):
            return False
        if not self._draw.path.exists() or self._draw.read()[0] != self.name:
            return False
        warn(
            f"This workspace drew a dev from the train of {self.name} before its dev shards were read. That tenth "
            f"stays out of training, so that nothing is fitted again. To train on it too, delete {self._draw.path}."
        )
        return True
