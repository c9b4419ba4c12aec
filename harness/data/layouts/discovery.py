"""Finding the files of a 2025 or 2026 download by what they hold, since their exact paths are not published.

People keep their own runs and resized copies among those files, and none may be taken for the download's.
"""

import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ...errors import InputError
from ..files.problems import excerpt
from ..images.file_names import id_of_file, is_hidden
from .label_reader import LabelReader
from .naming import Share, is_usual, names_a_split, share_of_id, share_of_path, words_in

_DEPTH = 4
_NOT_LABELS = {
    "submission",
    "run",
    "result",
    "results",
    "output",
    "outputs",
    "sample",
    "generated",
    "cui",
    "ids",
    "test",
}


@dataclass
class Discovery:
    """The label files and image folders that were found, by track and split."""

    held: dict[Share, dict[str, tuple[Path, ...]]] = field(default_factory=lambda: defaultdict(dict))
    stated: dict[Path, Share] = field(default_factory=dict)
    """What each path's own name says."""
    unplaced: list[Path] = field(default_factory=list)
    """Label files whose split neither their name nor their ids tell."""


class _Folder(NamedTuple):
    path: Path
    tables: list[Path]
    images: dict[Path, str]
    """Each place in it that holds images, with one of their ids."""


def first_image(folder: Path) -> str | None:
    """The id of any image that lies directly in the folder."""
    with os.scandir(folder) as entries:
        return next(filter(None, (id_of_file(entry.name) for entry in entries)), None)


def discover(root: Path, reader: LabelReader, known: Collection[Path], is_dataset: Callable[[Path], bool]) -> Discovery:
    """`known` are the label files that were found by their exact names."""
    found, folders = Discovery(), list(_walk(root, is_dataset, _DEPTH))
    labels = [each for folder in folders[1:] for each in _label_files(folder, root)]
    # The top folder is where people save their own files.
    labels = labels or ([] if known else _label_files(folders[0], root))
    settled = {share_of_path(path.relative_to(root)).split for path in known} - {None}
    for kind, path in labels:
        found.stated[path] = share_of_path(path.relative_to(root))
        if path not in known and found.stated[path].split not in settled:
            _place_labels(found, path, kind, reader)
    images = {path: image_id for folder in folders for path, image_id in folder.images.items()}
    found.stated |= {path: share_of_path(path.relative_to(root)) for path in images}
    shares = {path: share_of_id(image_id, found.stated[path]) for path, image_id in images.items()}
    _add_labelled_images(found, shares)
    _add_unlabelled_images(found, shares, root)
    return found


def _walk(folder: Path, is_dataset: Callable[[Path], bool], depth: int) -> Iterator[_Folder]:
    with os.scandir(folder) as listing:
        others = (entry for entry in listing if not id_of_file(entry.name) and not is_hidden(entry.name))
        entries = sorted((entry.name, entry.is_dir()) for entry in others)
    tables = [folder / name for name, is_folder in entries if not is_folder and name.lower().endswith(".csv")]
    subfolders = [folder / name for name, is_folder in entries if is_folder and os.access(folder / name, os.R_OK)]
    holders = {path: image_id for path in (folder, *subfolders) if (image_id := first_image(path))}
    zips = [folder / name for name, _ in entries if name.endswith("images.zip") and is_usual(name[:-4])]
    yield _Folder(folder, tables, holders | dict.fromkeys(zips, ""))
    for path in subfolders if depth > 1 else []:
        if path in holders and path.name in ("images", folder.name):
            continue
        if (is_usual(path.name) or _holds_one_task(path)) and (names_a_split(path.name) or not is_dataset(path)):
            yield from _walk(path, is_dataset, depth - 1)


def _holds_one_task(folder: Path) -> bool:
    return (folder / "images").is_dir() and any((folder / name).is_file() for name in ("captions.csv", "concepts.csv"))


def _label_files(folder: _Folder, root: Path) -> list[tuple[str, Path]]:
    inner = folder.path.relative_to(root)
    usual = [(kind, path) for path in folder.tables if is_usual(path.stem) and (kind := _kind_in(path.stem))]
    # Beside captions.csv, a valid_captions.csv is the user's own cut of it.
    whole = [(kind, path) for kind, path in usual if not share_of_path(inner / path.name).split]
    usual = whole + [(kind, path) for kind, path in usual if kind not in dict(whole)]
    others = [path for path in folder.tables if not _is_run_or_names(path)]
    is_official = names_a_split(inner.name) and share_of_path(inner).split != "test"
    if not usual and len(others) == 1 and is_official and (kind := _kind_in(inner.name)):
        return [(kind, others[0])]
    return usual


def _is_run_or_names(path: Path) -> bool:
    return any(word in _NOT_LABELS or word.startswith("pred") for word in words_in(path.stem))


def _kind_in(name: str) -> str | None:
    words = {word.removesuffix("s") for word in words_in(name)}
    if "id" in words:
        return None
    if "concept" in words:
        return "manual_concepts" if "manual" in words else "concepts"
    return "captions" if "caption" in words else None


def _place_labels(found: Discovery, path: Path, kind: str, reader: LabelReader) -> None:
    stated = found.stated[path]
    shares = {stated}
    if stated.split is None:
        labels = reader.labels([path], kind)
        by_share = {share_of_id(image_id, stated): image_id for image_id in reversed(labels.values)}
        # A file of test ids that is not named for test is a submission.
        shares = {share for share in by_share if share.split in ("train", "valid")}
        if not shares:
            found.unplaced.append(path)
        elif stray := next((image_id for share, image_id in by_share.items() if not share.split), None):
            raise InputError(
                f"{path}, line {labels.lines[stray]}: {excerpt(stray)} does not say whether it is of train or valid, "
                "as the other ids do. Correct the id, or remove the line."
            )
    for share in shares:
        if found.held[share].setdefault(kind, (path,)) != (path,):
            raise InputError(
                f"{found.held[share][kind][0]} and {path} both hold {kind.replace('_', ' ')} for {share.split}. "
                "Move one away, or give --data the folder of one dataset."
            )


def _add_labelled_images(found: Discovery, shares: dict[Path, Share]) -> None:
    """Those beside each label file, or else wherever the same track and split have some."""
    for share, files in found.held.items():
        fitting = [
            path
            for path, its in shares.items()
            if found.stated[path].split in (share.split, None) and (share.synthetic or not its.synthetic)
        ]
        beside = [[path for path in fitting if path.is_relative_to(labels.parent)] for (labels,) in files.values()]
        elsewhere = [path for path in fitting if shares[path].synthetic == share.synthetic and is_usual(path.stem)]
        if places := [_likeliest(paths) for paths in (beside if any(beside) else [elsewhere]) if paths]:
            files["images"] = tuple(dict.fromkeys(places))


def _add_unlabelled_images(found: Discovery, shares: dict[Path, Share], root: Path) -> None:
    taken = {path for files in found.held.values() for path in files.get("images", ())}
    unlabelled = defaultdict(list)
    for path, share in shares.items():
        is_named = is_usual(path.stem) and path != root
        is_placed = (
            (is_named or path.parent != root) if found.stated[path].split else is_named and share.split == "test"
        )
        if is_placed and path not in taken and share not in found.held:
            unlabelled[share].append(path)
    for share, paths in unlabelled.items():
        found.held[share]["images"] = (_likeliest(paths),)


def _likeliest(paths: list[Path]) -> Path:
    """images/ before images_resized/ and before a stray picture beside it, and a folder before its zip."""

    def rank(path: Path) -> tuple[bool, bool, bool, int]:
        return not is_usual(path.stem), path.suffix == ".zip", path.name != "images", -len(path.parts)

    best, *others = sorted(paths, key=rank)
    if others and rank(others[0]) == rank(best):
        raise InputError(
            f"{best} and {others[0]} could both hold the images. Name the right one images, or move one away."
        )
    return best
