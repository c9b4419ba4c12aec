"""Where each edition of the dataset keeps its files."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ..errors import InputError
from ..files.labels import TASKS
from ..files.problems import some
from .discovery import Discovery, discover, first_image
from .label_reader import LabelReader
from .naming import Share, is_usual, share_of_path, words_in
from .parquet import find_shards
from .sources import is_hidden

SPLITS = ("train", "valid", "dev", "test")
_SPELLINGS = {"valid": ("valid", "validation", "val")}
_PREFIX_2023 = "ImageCLEFmedical_Caption_2023"
_LOOKED_FOR = f"""Looked for:
  2026: dev_caption/captions.csv, dev_concept/concepts.csv and test/images/, with ids such as …_train_0
  2025: train/train_captions.csv or valid/valid_concepts.csv, beside a folder of images
  the organizers' evaluator: valid/captions.csv, valid/images/ and test/ids.csv
  ROCOv2, 2024: valid_captions.csv and valid/ or valid_images.zip, or data/validation-*.parquet
  2023: {_PREFIX_2023}_caption_prediction_valid_labels.csv"""

Files = dict[str, tuple[Path, ...]]
"""Whichever exist of captions, concepts, manual_concepts, images and ids. Only shards and images come in several."""


@dataclass
class Layout:
    name: str
    splits: dict[str, Files]
    edition: str | None = None
    """The protocol that the file names imply."""
    names: Path | None = None
    synthetic: bool = False
    stated: dict[Path, Share] = field(default_factory=dict)
    """The paths that may hold several splits or both tracks, each with what its name says."""
    other_track: Path | None = None

    @property
    def files(self) -> list[Path]:
        paths = [path for files in self.splits.values() for paths in files.values() for path in paths]
        return paths + ([self.names] if self.names else [])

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


def _named_splits(root: Path) -> dict[str, Files]:
    # Windows and macOS ignore case, so a dataset from there may hold valid_captions.CSV.
    stored = {name.lower(): name for name in sorted(os.listdir(root))}
    splits: dict[str, Files] = {}
    for split in SPLITS:
        for kind, names in _candidates(split).items():
            for first, _, rest in (name.partition("/") for name in names):
                if first.lower() in stored and _is_usable(path := root / stored[first.lower()] / rest, kind):
                    splits.setdefault(split, {})[kind] = (path,)
                    break
    return splits


def _labelled(splits: dict[str, Files]) -> list[str]:
    return [split for split, files in splits.items() if files.keys() & {*TASKS}]


def find_layout(root: Path, reader: LabelReader) -> Layout:
    if not root.is_dir():
        raise InputError(f"{root} is not a folder. Give --data the folder that holds the dataset's files.")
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
        found = discover(home, reader, known, lambda path: bool(_labelled(_named_splits(path))))
        _add_discovered(layout, found, home)
    layout.splits = {split: layout.splits[split] for split in SPLITS if layout.splits.get(split)}
    if not layout.splits:
        raise InputError(f"{root} holds no dataset. {_nearby(root)}{what_was_found(root, found.unplaced)}")
    layout.edition, layout.names = _edition(layout, home), _names_file(home, layout)
    return layout


def _shards(root: Path, is_required: bool) -> dict[str, Files]:
    """Beside label files, a Parquet file may be anything of the user's."""
    with suppress(*() if is_required else (InputError,)):
        return find_shards(root)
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
    for name in ("*cui_mapping.[cC][sS][vV]", "*cui_names.[cC][sS][vV]"):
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
    entries = sorted(path.name + "/" * path.is_dir() for path in root.iterdir() if not is_hidden(path.name))
    lines = [f"Found: {some(entries, 12) or 'nothing'}."]
    lines += [f"Neither the name nor the ids of {path} say which split it holds." for path in unplaced]
    if first_image(root):
        lines.append(f"To caption or tag a bare folder of images, give it as --images {root}.")
    if any(name.endswith(".zip") for name in entries):
        lines.append("A zip that holds labels must be unpacked first.")
    return "\n".join([*lines, _LOOKED_FOR])
