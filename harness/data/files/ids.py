"""Matching a run file's rows to a split's ids: by path, or by position."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from ...errors import InputError
from .problems import counted
from .tables.held import IN_MEMORY
from .values import image_ids, image_path_in

_DEPTH = 16
_MIMIC_DIGITS = 8
_NUMBER = re.compile(rf"(?:s(?=\d{{{_MIMIC_DIGITS}}}))?(\d+)(?:\.0)?")
_DICOM = (".dcm", ".DCM", ".dicom")


def matched_ids(cells: Sequence[str], known: Sequence[str]) -> list[str]:
    """A path is the id that it ends in, or the only id that ends in it, or else the study that names its folder."""
    own, exact = image_ids(cells), {image_id: image_id for image_id in known}
    paths = [image_id for image_id in known if "/" in image_id or image_id.endswith(_DICOM)]
    if not paths and all(image_id in exact for image_id in own):
        return own
    ending_in = defaultdict(list)
    for image_id in paths:
        whole, *tails = _tails(_path_in(image_id) or image_id)
        exact.setdefault(whole, image_id)
        for tail in tails:
            ending_in[tail].append(image_id)

    def match(cell: str, otherwise: str) -> str:
        name = cell.strip()
        path = _path_in(name)
        # pandas writes 123 as 123.0 in a column with gaps, and MIMIC-CXR's tools write the study 123 as s123.
        if name not in exact and (number := _NUMBER.fullmatch(name)):
            spellings = [number[1], f"{number[1]}.0", *([f"s{number[1]}"] if len(number[1]) == _MIMIC_DIGITS else [])]
            name = next((each for each in spellings if each in exact), name)
        if found := next((exact[tail] for tail in [name, *(_tails(path) if path else [])] if tail in exact), None):
            return found
        longer = ending_in.get(path or name, [])
        if longer:
            return longer[0] if len(longer) == 1 else otherwise
        folders = (path or "").split("/")[:-1]
        return exact.get(folders[-1], otherwise) if folders else otherwise

    return list(map(match, cells, own))


def _path_in(name: str) -> str | None:
    """An id keeps a DICOM file's ending, since stored runs are keyed by such ids."""
    return name.rpartition(".")[0].replace("\\", "/") if name.endswith(_DICOM) else image_path_in(name)


def _tails(path: str) -> list[str]:
    """a/b/c, b/c and c."""
    parts = path.rsplit("/", _DEPTH)
    return ["/".join(parts[start:]) for start in range(len(parts))]


def paired_by_line(
    keys: Sequence[str], values: Sequence[object], known: Sequence[str], limit: int | None, path: Path
) -> list[str]:
    """The split's ids, in place of any that the rows have of their own."""
    sizes, count = {len(known), min(len(known), limit or len(known))}, len(keys)
    if path == IN_MEMORY and count not in sizes:
        raise InputError(f"There are {count:,} predictions for {len(known):,} ids. by_line needs one for each id.")
    # An editor may leave empty lines at the end.
    while count and count not in sizes and values[count - 1] == "" and not keys[count - 1]:
        count -= 1
    if count not in sizes:
        raise InputError(
            f"{path} has {counted(count, 'row')}, and the gold has {len(known):,}. --by-line pairs them by "
            "position, so it needs one row for each. Look for a header, an empty line or a text of several lines."
        )
    own, ids = matched_ids(keys[:count], known), list(known[:count])
    if own != ids and len(set(own) & set(known)) == count:
        raise InputError(f"{path} has the gold's ids, in another order. Leave out --by-line, so that the ids count.")
    return ids
