"""Where each edition of the dataset keeps its files."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ..errors import InputError
from .images import id_of_file

SPLITS = ("train", "valid", "dev", "test")
_SPELLINGS = {"valid": ("valid", "validation", "val")}
_PREFIX_2023 = "ImageCLEFmedical_Caption_2023"


@dataclass
class Layout:
    edition: str | None = None
    """The protocol that the file names imply."""
    names: Path | None = None
    splits: dict[str, dict[str, Path]] = field(default_factory=dict)
    """For each split, whichever exist of captions, concepts, manual_concepts and images."""

    @property
    def files(self) -> list[Path]:
        return [path for files in self.splits.values() for path in files.values()] + (
            [self.names] if self.names else []
        )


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
    }
    spellings = _SPELLINGS.get(split, (split,))
    return {kind: [name.format(each) for name in names for each in spellings] for kind, names in patterns.items()}


def _is_usable(path: Path, kind: str) -> bool:
    if kind != "images" or path.suffix == ".zip":
        return path.is_file()
    if not path.is_dir():
        return False
    with os.scandir(path) as entries:
        return any(id_of_file(entry.name) for entry in entries)


def _find_splits(root: Path) -> dict[str, dict[str, Path]]:
    # Windows and macOS ignore case, so a dataset from there may hold valid_captions.CSV.
    stored = {name.lower(): name for name in sorted(os.listdir(root))}
    splits: dict[str, dict[str, Path]] = {}
    for split in SPLITS:
        for kind, names in _candidates(split).items():
            for first, _, rest in (name.partition("/") for name in names):
                if first.lower() in stored and _is_usable(path := root / stored[first.lower()] / rest, kind):
                    splits.setdefault(split, {})[kind] = path
                    break
    return splits


def find_layout(root: Path) -> Layout:
    if not root.is_dir():
        raise InputError(f"{root} is not a folder. Give --data the folder that holds the dataset's files.")
    layout = Layout(splits=_find_splits(root))
    if not layout.splits:
        raise InputError(f"{root} holds no dataset. {_remedy(root)}")
    found = [path.relative_to(root) for path in layout.files]
    labels = [path for path in found if path.suffix.lower() == ".csv"]
    if any(str(path).startswith(_PREFIX_2023) for path in found):
        layout.edition = "clef2023"
    elif any(path.name in ("captions.csv", "concepts.csv", "images") for path in labels or found):
        layout.edition = "clef2026"
    mappings = [path for level in ("", "*/") for path in sorted(root.glob(f"{level}*cui_mapping.[cC][sS][vV]"))]
    layout.names = next((path for path in mappings if not path.name.startswith(".")), None)
    return layout


def _remedy(root: Path) -> str:
    for nearby in [*sorted(root.glob("[!.]*/"))[:20], root.parent]:
        with suppress(OSError):
            if any(len(files) > 1 or "images" not in files for files in _find_splits(nearby).values()):
                return f"Did you mean --data {nearby}?"
    return (
        "Expected files such as valid_captions.csv (ROCOv2, 2024), valid/captions.csv (2025, 2026) "
        f"or {_PREFIX_2023}_caption_prediction_valid_labels.csv."
    )


def edition_of_id(image_id: str) -> str | None:
    match = re.match(r"ImageCLEFmedical_Caption_(202[3-6])_", image_id)
    return f"clef{match[1]}" if match else None
