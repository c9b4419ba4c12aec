"""What a cell holds: an image's id, a list of concepts, a caption or something else."""

import ast
import json
import re
import unicodedata
import warnings
from collections.abc import Sequence

Label = str | list[str]
"""A caption, or an image's concepts."""
Cell = str | list[str]
"""A text, or the texts of a JSON list."""

CUI = re.compile(r"C[0-9]+")
_IMAGE_FILE = re.compile(r"\.(jpe?g|png|tiff?|bmp|webp|gif)$", re.IGNORECASE)
# Besides the official semicolon: commas, spaces, and the brackets and quotes of a printed Python collection.
_CONCEPT = re.compile(r"""[^\s;,|\[\]{}()'"]+""")
_PRINTED_TYPE = re.compile(r"(?:(?:FROZEN)?SET|ARRAY|NP\.STR_)\(|DTYPE=[^)]*\)")
_PROSE = re.compile(r"[^\W\d_]{2}\S*\s+\S*[^\W\d_]|[^\x00-\x7f]{4}")
_FILE_OR_NUMBER = re.compile(r"\w\.[A-Za-z]{3,5}\b|\d\s*$")
_STRING = re.compile(r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+\"""")
# An array prints no commas between its strings.
_LIST = re.compile(rf"\s*+[\[(]\s*+(?:(?:{_STRING.pattern})\s*+,?\s*+)*+[\])]\s*+")
_SPLIT_SPELLINGS = {"val": "valid", "validate": "valid", "validation": "valid", "training": "train", "testing": "test"}


def image_path_in(cell: str) -> str | None:
    """The path of an image file without its ending, or None for any other id."""
    name, was_file = _IMAGE_FILE.subn("", cell.strip()) if "." in cell else ("", 0)
    return name.replace("\\", "/").removeprefix("./") if was_file else None


def image_id_in(cell: str) -> str:
    """The id in a cell, which may be the path of its image."""
    path = image_path_in(cell)
    return cell.strip() if path is None else path.rpartition("/")[2]


def image_ids(cells: Sequence[str]) -> list[str]:
    """Where two paths end in one name, as STUDY/0.png do, all keep their folders."""
    ids = list(map(image_id_in, cells))
    if len(set(ids)) < len(ids):
        paths = [image_path_in(cell) or cell.strip() for cell in cells]
        return paths if len(set(paths)) > len(set(ids)) else ids
    return ids


def is_plain_id(cell: str) -> bool:
    """One word with a digit in it, as most ids are and no header is."""
    return len(cell.split()) == 1 and any(map(str.isdigit, cell))


def split_name(cell: str) -> str:
    """Our name for a split, such as valid for "Val."."""
    name = unicodedata.normalize("NFKC", cell).strip().removesuffix(".").lower()
    return _SPLIT_SPELLINGS.get(name, name)


def listed(cell: Cell) -> list[str] | None:
    """The texts of a list, also of one that Python or JSON printed into a cell. None for any other text."""
    if isinstance(cell, list):
        return cell
    if not _LIST.fullmatch(cell):
        return None
    try:
        texts = [_unquoted(string) for string in _STRING.findall(cell)]
        "".join(texts).encode()
    except (SyntaxError, ValueError):
        return None
    return texts


def _unquoted(string: str) -> str:
    if "\\" not in string:
        return string[1:-1]
    # Only JSON escapes a slash, or writes a character as two halves.
    if string[0] == '"' and re.search(r"\\(/|ud8)", string):
        return json.loads(string)
    with warnings.catch_warnings(action="ignore"):
        return ast.literal_eval(string)


def concepts_in(cell: Cell, free: bool = False) -> list[str]:
    """With `free`, labels that need not be CUIs, which keep their case and may hold spaces and commas."""
    if free:
        labels = listed(cell)
        return list(filter(None, map(str.strip, re.split("[;|]", str(cell)) if labels is None else labels)))
    text = (cell if isinstance(cell, str) else ";".join(cell)).upper()
    return _CONCEPT.findall(_PRINTED_TYPE.sub(" ", text) if "(" in text else text)


def sample_of(cells: Sequence[str]) -> list[str]:
    """Up to a thousand of the cells that are not empty."""
    filled = [cell for cell in cells if cell.strip()]
    return [cell[:2000] for cell in filled[:: len(filled) // 1000 + 1]]


def task_by_content(cells: Sequence[str]) -> str | None:
    """A caption may start with the vertebra C5, so a value counts only if most of its words are CUIs."""
    sample = [words for cell in sample_of(cells) if (words := concepts_in(cell))]
    if not sample:
        return None
    lists = sum(2 * sum(bool(CUI.fullmatch(word)) for word in words) > len(words) for words in sample)
    return "concepts" if 2 * lists >= len(sample) else "captions"


def could_predict(cells: Sequence[str]) -> str | None:
    """The task that a column could hold predictions for. Numbers, paths and single words are none."""
    sample = sample_of(cells)
    if task_by_content(sample) == "concepts":
        return "concepts"
    prose = sum(bool(_PROSE.search(cell)) and not _IMAGE_FILE.search(cell.strip()) for cell in sample)
    return "captions" if 10 * prose > len(sample) else None


def are_numbers(cells: Sequence[str]) -> bool:
    sample = sample_of(cells)
    return bool(sample) and all(re.fullmatch(r"[-+.0-9e]*[0-9]", cell.strip()) for cell in sample)


def are_descriptions(cells: Sequence[str]) -> bool:
    """Whether a column named for images holds phrases such as "Chest, two views", and not their files or ids."""
    sample = sample_of(cells)
    phrases = sum(len(cell.split()) > 1 and not _FILE_OR_NUMBER.search(cell) for cell in sample)
    return 2 * phrases > len(sample)
