"""A dataset folder, opened as it was distributed."""

import tomllib
from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from ..errors import InputError, suggest
from ..files import LabelFile, read_concept_names, read_labels
from ..store.disk import digest, digest_bytes, read_json, write_json
from ..store.workspace import FORMAT, Workspace, check_format
from .images import Images, ImageSource
from .layouts import edition_of_id, find_layout
from .split import Absent, Split
from .stratify import stratify

DEV_SHARE = 0.1


def open_dataset(path: str | Path | None, workspace: Workspace) -> "Dataset":
    """The dataset at `path`, or the synthetic demo."""
    if path is None:
        from .demo import demo_folder

        path = demo_folder(workspace)
    return Dataset(Path(path).expanduser().resolve(), workspace)


class Dataset:
    def __init__(self, root: Path, workspace: Workspace) -> None:
        self.root = root
        self.workspace = workspace
        self.layout = find_layout(root)
        self._about = _read_description(root / "dataset.toml")
        self.name = str(self._about.get("name", root.name))
        self.synthetic = bool(self._about.get("synthetic", False))
        self._files: dict[Path, LabelFile] = {}
        self._digests: dict[Path, str] = {}
        self._sources: dict[Path, ImageSource] = {}
        self._splits: dict[tuple, Split] = {}

    @property
    def split_names(self) -> list[str]:
        return [*self.layout.splits, *(["dev"] if self._draws_dev else [])]

    def protocol(self, split: Split) -> str:
        """The protocol of the dataset's edition."""
        return self._about.get("protocol") or edition_of_id(split.ids[0]) or self.layout.edition or "clef2024"

    @cached_property
    def concept_names(self) -> dict[str, str]:
        if not self.layout.names:
            return {}
        names = read_concept_names(self.layout.names)
        self._note_digest(self.layout.names)
        return names

    def split(self, name: str, task: str | None = None, limit: int | None = None) -> Split:
        """The split, in the order of `task`'s gold file, cut to its first `limit` images."""
        if (name, task, limit) not in self._splits:
            if name not in self.split_names:
                raise Absent(f"{self.root} has no split {name!r}. {suggest(name, self.split_names)} (--split)")
            stored = self._stored_in(name)
            ids = self._stored_ids(stored, task)
            if stored == "train" and self._draws_dev:
                ids = [image_id for image_id in ids if (image_id in self._dev_ids) == (name == "dev")]
            if not ids:
                raise Absent(f"The split {name} of {self.root} has no images. Choose another with --split.")
            self._splits[name, task, limit] = Split(name, ids[:limit], partial(self._read, name, stored))
        return self._splits[name, task, limit]

    def labels(self, split: str, field: str) -> LabelFile:
        """A label file as it is stored, before `dev` is taken from `train`."""
        path = self._path(split, field)
        if path not in self._files:
            self._files[path] = read_labels(path, "captions" if field == "captions" else "concepts")
            self._note_digest(path)
        return self._files[path]

    def label_digests(self, fields: Iterable[str]) -> dict[str, str]:
        """The SHA-256, as it was read, of the label file behind each "split.field" or "names"."""
        paths = []
        for field in fields:
            split, _, kind = field.partition(".")
            files = self.layout.splits.get(self._stored_in(split), {})
            paths.append(self.layout.names if field == "names" else files.get(kind))
        return {str(path): self._digests[path] for path in paths if path and path in self._digests}

    def image_source(self, split: str) -> ImageSource:
        path = self._path(split, "images")
        return self._sources.setdefault(path, ImageSource(path, self.workspace))

    @property
    def _draws_dev(self) -> bool:
        return "train" in self.layout.splits and "dev" not in self.layout.splits

    def _stored_in(self, split: str) -> str:
        """The split whose files hold this one."""
        return "train" if split == "dev" and self._draws_dev else split

    def _note_digest(self, path: Path) -> None:
        """At reading, not at scoring, so that an edit during a long run still shows on the board."""
        self._digests[path] = digest_bytes(path.read_bytes())

    def _path(self, split: str, field: str) -> Path:
        if field not in self.layout.splits[split]:
            example = f"a folder {split}/" if field == "images" else f"{split}_{field}.csv"
            raise Absent(f"{self.root} has no {field} for {split}. Add them, for example as {example}.")
        return self.layout.splits[split][field]

    def _stored_ids(self, split: str, task: str | None) -> list[str]:
        fields = [field for field in ("captions", "concepts") if field in self.layout.splits[split]]
        if not fields:
            return list(self.image_source(split).names)
        if task in fields:
            return list(self.labels(split, task).values)
        # A row that only one file has is kept, and reported if the other file's labels are needed.
        return list(dict.fromkeys(image_id for field in fields for image_id in self.labels(split, field).values))

    def _read(self, name: str, stored: str, field: str, ids: Sequence[str]) -> Any:
        if field == "images":
            return Images(ids, name, self.image_source(stored))
        labels = self.labels(stored, field)
        if field == "manual_concepts":
            return [labels.values.get(image_id, []) for image_id in ids]
        missing = [image_id for image_id in ids if image_id not in labels.values]
        if missing:
            raise InputError(
                f"{labels.path} has no row for {len(missing)} of the ids in the other label file of {stored}, "
                f"such as {missing[0]}. Give both files the same ids."
            )
        return [labels.values[image_id] for image_id in ids]

    @cached_property
    def _dev_ids(self) -> frozenset[str]:
        """Recorded when first drawn, so that correcting a label cannot move images between train and dev."""
        ids = sorted(self._stored_ids("train", None))
        path = self.workspace.splits / f"dev-{digest(ids)[:16]}.json"
        if not path.exists():
            has_concepts = "concepts" in self.layout.splits["train"]
            concepts = self.labels("train", "concepts").values if has_concepts else {}
            parts = stratify([concepts.get(image_id, []) for image_id in ids], [1 - DEV_SHARE, DEV_SHARE])
            chosen = [image_id for image_id, part in zip(ids, parts, strict=True) if part]
            write_json(path, {"format": FORMAT, "dataset": self.name, "dev": chosen})
        try:
            record = read_json(path)
            check_format(record, path)
            return frozenset(record["dev"])
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{path} is damaged. Restore it, or delete it to draw dev again.") from None


def _read_description(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig")) if path.exists() else {}
    except ValueError as error:
        raise InputError(f"{path}: {error}. Correct the file, or delete it.") from None
