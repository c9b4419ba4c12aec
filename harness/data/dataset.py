"""A dataset's splits, as systems and metrics get them."""

import os
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from ..console import say, warn
from ..errors import InputError, suggest
from .dev_draw import DevDraw
from .files.labels import TASKS
from .files.listings import read_ids
from .files.problems import some
from .files.sections import matching_sections, sections_named
from .files.submissions.editions import Order
from .images import Images
from .layouts import SPLITS, what_was_found
from .layouts.naming import edition_of_id, natural_key
from .split import Absent, Split
from .storage import Storage
from .stored_splits import BARE, StoredSplits

__all__ = ["BARE", "Dataset", "open_dataset"]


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


class Dataset(StoredSplits):
    """The stored splits, with `dev` drawn from `train` where the dataset has none."""

    @property
    def split_names(self) -> list[str]:
        return [*self.layout.splits, *(["dev"] if self.draws_dev else [])]

    @property
    def draws_dev(self) -> bool:
        """Whether dev is a tenth that we draw from train."""
        return "train" in self.layout.splits and "dev" not in self.layout.splits

    @property
    def has_reports(self) -> bool:
        """Whether its examples are studies with reports, and not figures with captions."""
        return self.layout.edition == "reports"

    def stored_in(self, split: str) -> str:
        """The split whose files hold this one."""
        return "train" if split == "dev" and self.draws_dev else split

    def holds(self, split: str, field: str) -> bool:
        return field in self.layout.splits.get(self.stored_in(split), {})

    def title(self, split: str) -> str:
        """What messages call the split."""
        if split == BARE:
            return str(self.bare_images)
        name = f"{self.name} (synthetic)" if self.synthetic else self.name
        return name if self.root.is_file() and not self.table else f"{name} {split}"

    def stated_protocol(self, split: str) -> str | None:
        """None where neither the dataset's description, its ids nor its file names tell."""
        first = self._ids(split, next((task for task in TASKS if self.holds(split, task)), None))[0]
        return self.about.get("protocol") or edition_of_id(first) or self.layout.edition

    def protocol(self, split: Split) -> str:
        """The protocol of the dataset's edition."""
        return self.about.get("protocol") or edition_of_id(split.ids[0]) or self.layout.edition or "clef2024"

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

    def without_reference(self, name: str) -> list[str]:
        """The ids whose gold caption is blank. None in a challenge's layout, whose organizers score those too."""
        if self.layout.is_challenge or not self.holds(name, "captions"):
            return []
        captions = self.labels(self.stored_in(name), "captions").values
        return [image_id for image_id in self._ids(name, "captions") if not captions[image_id].strip()]

    def order(self, name: str, task: str) -> Order:
        """The rows of a submission, and of a file that is paired by position."""
        ids, files = self._ids(name, task), self.layout.splits[self.stored_in(name)]
        if task not in files and "ids" in files and self.stored_in(name) == name:
            return Order(read_ids(files["ids"][0]), f"the order of {files['ids'][0]}")
        if files.keys() & {*TASKS}:
            return Order(ids, "the gold file's order")
        return Order(sorted(ids, key=natural_key), "the ids' natural order")

    def other_columns(self, split: str) -> dict[str, dict[str, str]]:
        """The text for each id in each further column of the labels' table, such as sex, view or site."""
        stored, ids = self.stored_in(split), self._ids(split, None)
        if self.table and stored != BARE:
            columns = self.table.other_columns(stored)
        else:
            files = [self.labels(stored, task) for task in TASKS if self.holds(split, task)]
            gold = {name for labels in files for name in labels.columns}
            columns = {
                name: each for labels in files for name, each in labels.other_columns.items() if name not in gold
            }
        return {name: {image_id: texts.get(image_id, "") for image_id in ids} for name, texts in columns.items()}

    def gold_sections(self, split: str) -> tuple[str, ...]:
        """The sections of a report that the gold holds, where its column is named for them."""
        columns = self.labels(self.stored_in(split), "captions").columns if self.holds(split, "captions") else ()
        sections = set(map(sections_named, columns))
        return sections.pop() if len(sections) == 1 else ()

    def matching_sections(self, split: str, captions: Sequence[str]) -> list[str]:
        """The predictions as they are compared: of one with headings, only the sections that the gold holds."""
        if not (wanted := self.gold_sections(split)):
            return list(captions)
        return [matching_sections(caption, wanted) for caption in captions]

    def label_digests(self, fields: Iterable[str]) -> dict[str, str]:
        """The SHA-256, as they were read, of the label files behind each "split.field" or "names"."""
        paths: list[Path | None] = []
        for field in fields:
            split, _, kind = field.partition(".")
            if self.table:
                paths += self.table.paths
            if field == "names":
                paths.append(self.layout.names)
            elif kind != "images":
                files = self.layout.splits.get(self.stored_in(split), {})
                paths += files.get("captions" if kind == "references" else kind, ())
        return {str(path): self.reader.digests[path] for path in paths if path and path in self.reader.digests}

    @cached_property
    def _splits(self) -> dict[tuple[object, ...], Split]:
        return {}

    def _leaving_out(self, name: str, ids: list[str], blank: set[str]) -> list[str]:
        if len(blank) == len(ids):
            raise Absent(f"Every gold caption of {self.title(name)} is blank. Check that it is the right column.")
        if name != "train" and name not in self.noted_splits:
            say(
                f"note: {self.title(name)}: {len(blank):,} of the {len(ids):,} references are blank, so their images "
                f"are left out: {some([image_id for image_id in ids if image_id in blank], 3)}."
            )
        self.noted_splits.add(name)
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
        if self.table and not self.table.columns["split"]:
            return "\nWith no column split, every row is in train. `harness data split` deals them out."
        is_labelled = any(self.holds(each, task) for each in self.split_names for task in TASKS)
        reasons = [] if is_labelled or self.root.is_file() else [f"It holds no labels. {what_was_found(self.root, [])}"]
        if split in SPLITS and (packed := self.root / f"{split}.zip").is_file():
            reasons.append(f"{packed} must be unpacked first.")
        return "".join(f"\n{reason}" for reason in reasons)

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
