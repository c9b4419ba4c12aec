"""What the names of ids, files and folders say of their split, track and edition."""

import re
from functools import lru_cache
from pathlib import PurePath
from typing import NamedTuple

SPLITS = ("train", "valid", "dev", "test")
_SPLITS = {"train": "train", "training": "train", "valid": "valid", "validation": "valid", "val": "valid"}
_SPLITS |= {"test": "test", "testing": "test"}
_SPLIT_IN_ID = re.compile(r"(?:^|[_-])(train|valid|validation|val|test)[_-]?$", re.IGNORECASE)
_OTHER_WORDS = (
    "dev development caption captions concept concepts manual image images synth synthetic ids labels gold gt "
    "imageclef imageclefmedical medical data dataset set task"
)
_USUAL_WORDS = {*_SPLITS, *_OTHER_WORDS.split()}


class Share(NamedTuple):
    """A split of the real or the synthetic track. A file's split is None where only its ids can tell."""

    synthetic: bool
    split: str | None


def words_in(name: str) -> list[str]:
    return re.findall("[a-z]+", re.sub("(?<=caption).prediction|(?<=concept).detection", "", name.lower()))


def is_usual(name: str) -> bool:
    """Whether a download could have a file or folder of this name."""
    words = set(words_in(name))
    # A number other than the year marks a copy, as in images_224 or "captions (1)".
    return bool(words) and words <= _USUAL_WORDS and not re.search(r"\d", re.sub(r"20[23]\d", "", name))


def names_a_split(name: str) -> bool:
    return not {"dev", *_SPLITS}.isdisjoint(words_in(name))


def split_in_path(path: PurePath) -> str | None:
    """Never dev: the 2026 download calls train and valid together that."""
    return next((_SPLITS[word] for word in reversed(words_in(str(path))) if word in _SPLITS), None)


def share_of_path(path: PurePath) -> Share:
    return Share(bool({"synth", "synthetic"} & set(words_in(str(path)))), split_in_path(path))


def share_of_id(image_id: str, stated: Share) -> Share:
    """`stated` is what the name of its file or folder says."""
    return _share_of_stem(image_id.rstrip("0123456789"), stated)


@lru_cache(maxsize=64)
def _share_of_stem(stem: str, stated: Share) -> Share:
    match = None if stated.split else _SPLIT_IN_ID.search(stem)
    return Share(stated.synthetic or "_synth_" in stem, _SPLITS[match[1].lower()] if match else stated.split)


def edition_of_id(image_id: str) -> str | None:
    """The protocol of the year in an ImageCLEF id."""
    match = re.match(r"ImageCLEFmedical_Caption_(202[3-6])_", image_id)
    return f"clef{match[1]}" if match else None


def natural_key(image_id: str) -> tuple[list[str | int], str]:
    """test_2 comes before test_10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split("([0-9]+)", image_id))], image_id
