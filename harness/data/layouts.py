"""Where each edition of the dataset keeps its files."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from ..errors import InputError

SPLITS = ("train", "valid", "dev", "test")
_FOLDER_NAMES = {"valid": ("valid", "validation", "val")}
_PREFIX_2023 = "ImageCLEFmedical_Caption_2023"


@dataclass
class Layout:
    edition: str | None = None
    """The protocol that the file names imply."""
    names: Path | None = None
    splits: dict[str, dict[str, Path]] = field(default_factory=dict)
    """For each split, whichever exist of captions, concepts, manual_concepts and images."""


def _candidates(split: str) -> dict[str, list[str]]:
    folders = _FOLDER_NAMES.get(split, (split,))
    images = f"{_PREFIX_2023}_{split}_images"
    return {
        "captions": [
            f"{split}_captions.csv",
            f"{_PREFIX_2023}_caption_prediction_{split}_labels.csv",
            *(f"{folder}/captions.csv" for folder in folders),
        ],
        "concepts": [
            f"{split}_concepts.csv",
            f"{_PREFIX_2023}_concept_detection_{split}_labels.csv",
            *(f"{folder}/concepts.csv" for folder in folders),
        ],
        "manual_concepts": [f"{split}_concepts_manual.csv", *(f"{folder}/concepts_manual.csv" for folder in folders)],
        "images": [
            *(f"{folder}/images" for folder in folders),
            f"{images}/{split}",
            images,
            f"{split}_images/{split}",
            f"{split}_images",
            split,
            f"{split}_images.zip",
            f"{images}.zip",
            *(f"{folder}/images.zip" for folder in folders),
        ],
    }


def find_layout(root: Path) -> Layout:
    if not root.is_dir():
        raise InputError(f"{root} is not a folder. Give --data the folder that holds the dataset's files.")
    layout = Layout()
    for split in SPLITS:
        files = {}
        for kind, names in _candidates(split).items():
            paths = [root / name for name in names if (root / name).exists()]
            # A split's folder that holds label files is not a folder of images.
            paths = [path for path in paths if not any(found.parent == path for found in files.values())]
            if paths:
                files[kind] = paths[0]
        if files:
            layout.splits[split] = files
    if not layout.splits:
        raise InputError(
            f"{root} holds no dataset. Expected files such as valid_captions.csv (ROCOv2, 2024), "
            f"valid/captions.csv (2025, 2026) or {_PREFIX_2023}_caption_prediction_valid_labels.csv."
        )
    layout.names = next(iter(sorted(root.glob("*cui_mapping.csv")) + sorted(root.glob("*/cui_mapping.csv"))), None)
    found = [path.relative_to(root) for files in layout.splits.values() for path in files.values()]
    if any(str(path).startswith(_PREFIX_2023) for path in found):
        layout.edition = "clef2023"
    elif any(path.name in ("captions.csv", "concepts.csv", "images") for path in found):
        layout.edition = "clef2026"
    return layout


def edition_of_id(image_id: str) -> str | None:
    match = re.match(r"ImageCLEFmedical_Caption_(202[3-6])_", image_id)
    return f"clef{match[1]}" if match else None
