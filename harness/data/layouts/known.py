"""Where each edition of the dataset keeps its files."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ...errors import InputError
from ..files.labels import TASKS
from ..files.problems import some
from ..images.file_names import id_of_dicom, is_hidden, start_of_file
from .discovery import Discovery, discover, first_image
from .label_reader import LabelReader
from .naming import SPLITS, Share, is_usual, share_of_path, words_in
from .parquet import find_shards
from .studies import StudyTable
from .study_files import TABLE_NAMES, studies_in

_TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".gz", ".parquet")
_NAMES_FILES = ("*cui_mapping.[cC][sS][vV]", "*cui_names.[cC][sS][vV]")
_SPELLINGS = {"valid": ("valid", "validation", "val")}
_PREFIX_2023 = "ImageCLEFmedical_Caption_2023"
_LOOKED_FOR = f"""Looked for:
  2026: dev_caption/captions.csv, dev_concept/concepts.csv and test/images/, with ids such as …_train_0
  2025: train/train_captions.csv or valid/valid_concepts.csv, beside a folder of images
  the organizers' evaluator: valid/captions.csv, valid/images/ and test/ids.csv
  ROCOv2, 2024: valid_captions.csv and valid/ or valid_images.zip, or data/validation-*.parquet
  2023: {_PREFIX_2023}_caption_prediction_valid_labels.csv
  studies: annotation.json or studies.csv, with ids, image paths, text and labels; or indiana_reports.csv
  an image folder: train/metadata.jsonl or metadata.csv, with file_name"""

Files = dict[str, tuple[Path, ...]]
"""Whichever exist of captions, concepts, manual_concepts, images and ids. Only shards and images come in several."""


@dataclass
class Layout:
    """Where a dataset keeps each kind of file for each split."""

    name: str
    splits: dict[str, Files]
    edition: str | None = None
    """The protocol that the file names imply."""
    names: Path | None = None
    synthetic: bool = False
    stated: dict[Path, Share] = field(default_factory=dict)
    """The paths that may hold several splits or both tracks, each with what its name says."""
    other_track: Path | None = None
    table: StudyTable | None = None
    """Where a table holds the studies of every split. It then stands for each kind of file."""
    is_challenge: bool = True
    """Whether it is one of the organizers' layouts, in which a blank reference is scored like any other."""

    @property
    def files(self) -> list[Path]:
        paths = [path for files in self.splits.values() for paths in files.values() for path in paths]
        return [*paths, *(self.table.paths if self.table else []), *([self.names] if self.names else [])]

    def has_tasks_apart(self, split: str) -> bool:
        """Whether each task came in a folder of its own, and so with ids of its own."""
        return len({paths[0].parent for task in TASKS if (paths := self.splits[split].get(task))}) == 2


def _candidates(split: str) -> dict[str, list[str]]:
    """In order of preference. Unpacked images come before their zip."""
    patterns = {
        "captions": ["{}_captions.csv", _PREFIX_2023 + "_caption_prediction_{}_labels.csv", "{}/captions.csv"],
        "concepts": ["{}_concepts.csv", _PREFIX_2023 + "_concept_detection_{}_labels.csv", "{}/concepts.csv"],
        "manual_concepts": ["{}_concepts_manual.csv", "{}/concepts_manual.csv"],
        "images": [
            "{}/images",
            _PREFIX_2023 + "_{0}_images/{0}",
            _PREFIX_2023 + "_{}_images",
            "{0}_images/{0}",
            "{}_images",
            "{}",
            "{0}/{0}",
            "{}_images.zip",
            _PREFIX_2023 + "_{}_images.zip",
            "{}/images.zip",
        ],
        "ids": ["{}/ids.csv", "{}_ids.csv"],
    }
    spellings = _SPELLINGS.get(split, (split,))
    return {kind: [name.format(each) for name in names for each in spellings] for kind, names in patterns.items()}


def _is_usable(path: Path, kind: str) -> bool:
    if kind != "images" or path.suffix == ".zip":
        return path.is_file()
    return path.is_dir() and first_image(path) is not None


def _holds_dicom(path: Path, kind: str) -> bool:
    return kind == "images" and path.is_dir() and any(id_of_dicom(str(file), start_of_file) for file in path.iterdir())


def _named_splits(root: Path, is_usable: Callable[[Path, str], bool] = _is_usable) -> dict[str, Files]:
    # Windows and macOS ignore case, so a dataset from there may hold valid_captions.CSV.
    stored = {name.lower(): name for name in sorted(os.listdir(root))}
    splits: dict[str, Files] = {}
    for split in SPLITS:
        for kind, names in _candidates(split).items():
            for first, _, rest in (name.partition("/") for name in names):
                if first.lower() in stored and is_usable(path := root / stored[first.lower()] / rest, kind):
                    splits.setdefault(split, {})[kind] = (path,)
                    break
    return splits


def _labelled(splits: dict[str, Files]) -> list[str]:
    return [split for split, files in splits.items() if files.keys() & {*TASKS}]


def find_layout(root: Path, reader: LabelReader) -> Layout:
    """By the usual file names first, then by searching a download's folders, and last as a table of studies."""
    if root.is_file() and root.suffix.lower() in _TABLE_SUFFIXES:
        return _table_layout(root, reader)
    if not root.is_dir():
        raise InputError(
            f"{root} is not a folder. Give --data the folder that holds the dataset's files, or a table of studies."
        )
    layout, words = Layout(root.name, _named_splits(root)), words_in(root.name)
    found, home = Discovery(), root
    labelled = _labelled(layout.splits)
    lacks_images = not any("images" in layout.splits[split] for split in labelled)
    if lacks_images and (shards := _shards(root, is_required=not labelled)):
        layout.splits = {split: shards.get(split, {}) | layout.splits.get(split, {}) for split in SPLITS}
    elif "train" not in labelled or (lacks_images and any(root.glob("dev_c*/"))):
        # Any folder of the synthetic track stands for the whole of it.
        layout.synthetic = is_usual(root.name) and "synth" in words and bool({"dev", "test"} & set(words))
        if layout.synthetic:
            home, layout.splits = root.parent, {}
        known = [
            paths[0]
            for files in layout.splits.values()
            for kind, paths in files.items()
            if kind not in ("images", "ids")
        ]
        # Beside a table, images/ holds a folder for each study.
        skipped = [root / "images"] if any((root / name).is_file() for name in TABLE_NAMES) else []
        found = discover(home, reader, known, lambda path: path in skipped or bool(_labelled(_named_splits(path))))
        _add_discovered(layout, found, home)
    if not _labelled(layout.splits) and (studies := studies_in(root, bool(layout.splits))):
        return _table_layout(studies, reader)
    if not layout.synthetic:
        _add_dicom_folders(layout, root)
    layout.splits = {split: layout.splits[split] for split in SPLITS if layout.splits.get(split)}
    if not layout.splits:
        raise InputError(f"{root} holds no dataset. {_nearby(root)}{what_was_found(root, found.unplaced)}")
    layout.edition, layout.names = _edition(layout, home), _names_file(home, layout)
    return layout


def _table_layout(path: Path, reader: LabelReader) -> Layout:
    table = reader.table(path)
    is_named_by_folder = path.is_dir() or path.name.lower() in TABLE_NAMES
    splits: dict[str, Files] = {
        split: dict.fromkeys(table.fields(split), (table.file_of(split),)) for split in table.splits
    }
    edition = "reports" if path.is_file() or table.has_reports else None
    layout = Layout(table.folder.name if is_named_by_folder else path.stem, splits, edition, table=table)
    layout.is_challenge = False
    # Not in its subfolders, which may be one for each study.
    named = (each for name in _NAMES_FILES for each in sorted(table.folder.glob(name)))
    layout.names = next((each for each in named if not is_hidden(each.name)), None)
    return layout


def _add_dicom_folders(layout: Layout, root: Path) -> None:
    """Only where a split has no other images, since people keep their DICOM files beside what they made of them."""

    def is_wanted(path: Path, kind: str) -> bool:
        return not any(path in files.get(kind, ()) for files in layout.splits.values()) and _holds_dicom(path, kind)

    for split, files in _named_splits(root, is_wanted).items():
        if split != "dev" or layout.splits.get(split):
            layout.splits[split] = files | layout.splits.get(split, {})


def _shards(root: Path, is_required: bool) -> dict[str, Files]:
    """Beside label files, a Parquet file may be anything of the user's."""
    try:
        return find_shards(root)
    except InputError:
        if is_required:
            raise
        return {}


def _add_discovered(layout: Layout, found: Discovery, home: Path) -> None:
    tracks = {share.synthetic for share in found.held}
    layout.synthetic |= tracks == {True} and not _labelled(layout.splits)
    for share, files in found.held.items():
        if share.synthetic != layout.synthetic:
            folders = (home / path.relative_to(home).parts[0] for paths in files.values() for path in paths)
            named = [folder for folder in folders if share_of_path(Path(folder.name)).synthetic]
            layout.other_track = layout.other_track or next(iter(named), None)
        elif share.split:
            known = layout.splits.get(share.split, {})
            replaces = files.keys() & {*TASKS} and not known.keys() & {*TASKS}
            layout.splits[share.split] = known | files if replaces else files | known
            layout.stated |= {path: found.stated[path] for paths in files.values() for path in paths}
    for files in layout.splits.values():
        beside = [folder / "ids.csv" for path in files.get("images", ()) for folder in (path, path.parent)]
        if listed := next((path for path in beside if path.parent != home and path.is_file()), None):
            files.setdefault("ids", (listed,))
    if layout.synthetic:
        layout.name = home.name if "synth" in home.name.lower() else f"{home.name}-synth"


def _edition(layout: Layout, root: Path) -> str | None:
    found = [path.relative_to(root) for path in layout.files]
    labels = [path for path in found if path.suffix.lower() == ".csv" and not path.stem.endswith("ids")]
    if any(str(path).startswith(_PREFIX_2023) for path in found):
        return "clef2023"
    if any(path.name in ("captions.csv", "concepts.csv", "images", "ids.csv") for path in labels or found):
        return "clef2026"
    if stated := [layout.stated[root / path] for path in labels if root / path in layout.stated]:
        return "clef2025" if stated[0].split else "clef2026"
    return None


def _names_file(root: Path, layout: Layout) -> Path | None:
    # A download's may lie deeper, in or above a folder of labels.
    tables = [path for path in layout.stated if path.suffix.lower() == ".csv"]
    deeper = sorted({folder for path in tables for folder in path.parents if root in folder.parents})
    for name in _NAMES_FILES:
        for folder, pattern in [(root, name), (root, f"*/{name}"), *((folder, name) for folder in deeper)]:
            for path in sorted(folder.glob(pattern)):
                if not any(map(is_hidden, path.relative_to(root).parts)):
                    return path
    return None


def _nearby(root: Path) -> str:
    for nearby in [*sorted(root.glob("[!.]*/"))[:20], root.parent]:
        with suppress(OSError):
            inner = {path.name for pattern in ("*/", "*/*.csv", "data/*.parquet") for path in nearby.glob(pattern)}
            if _labelled(_named_splits(nearby)) or any(
                name.startswith(("dev_c", "train_c", "train-")) for name in inner
            ):
                return f"Did you mean --data {nearby}? "
    return ""


def what_was_found(root: Path, unplaced: list[Path]) -> str:
    """For the message about a folder that holds no dataset."""
    entries = sorted(
        f"{path.name}/" if path.is_dir() else path.name for path in root.iterdir() if not is_hidden(path.name)
    )
    lines = [f"Found: {some(entries, 12) or 'nothing'}."]
    lines += [f"Neither the name nor the ids of {path} say which split it holds." for path in unplaced]
    if first_image(root) or _holds_dicom(root, "images"):
        lines.append(f"To caption or tag a bare folder of images, give it as --images {root}.")
    if any(name.lower().endswith((".csv", ".json")) for name in entries):
        lines.append("If one of those files is a table of studies, give --data that file.")
    if any(name.endswith(".zip") for name in entries):
        lines.append("A zip that holds labels must be unpacked first.")
    return "\n".join([*lines, _LOOKED_FOR])
