"""A column for each label, as in CheXpert's files: 1 for present, and 0, -1 or a blank for not. Or a probability."""

import re
from collections.abc import Sequence

from ....errors import InputError
from ..problems import excerpt
from .names import ABOUT_THE_ROW, FURTHER_ID_NAMES, ID_NAMES, names_patients, plain_name, words_of
from .rows import Tags
from .table import Table, text_of

_WORDS = {"": 0.0, "nan": 0.0, "na": 0.0, "n/a": 0.0, "false": 0.0, "true": 1.0}
_NO_LABEL = re.compile(
    "sex|gender|male|female|age|fold|train|test|valid|val|split|view|frontal|lateral|index|idx|unnamed|row|score|"
    "confidence|probability|prob|loss|time|seconds|latency|seed|step|epoch|count|weight"
)
_NEGLIGIBLE = 0.001
"""Lower probabilities are not kept, since a tagger may have thousands of them an image."""


def label_flag_columns(
    table: Table, names: Sequence[str], with_probabilities: bool, are_chosen: bool = False
) -> list[str]:
    """Those of `names` that hold flags. Unless they were chosen, names such as `sex` or `fold` are no labels."""
    found, is_sure = [], False
    for name in names:
        if not isinstance(table.first_filled(name), list | Tags) and (are_chosen or _could_name_a_label(name)):
            sample = table.sample(name)[:200]
            others = sum(_number(text, with_probabilities) is None for text in sample)
            # Beside a clean column, a few other cells are typing errors, and are refused when they are read.
            if 2 * others < len(sample) or not sample:
                found.append(name)
                is_sure |= not others and any(text.lower() not in ("nan", "na", "n/a") for text in sample)
    return found if is_sure else []


def flagged(table: Table, names: Sequence[str], with_probabilities: bool) -> list[Tags]:
    """Each row's labels, with the number in each one's column."""
    rows: list[dict[str, float]] = [{} for _ in table.lines]
    for name in names:
        table.check(name)
        for line, row, cell in zip(table.lines, rows, table.cells[name], strict=True):
            if cell == "" or (number := _number(cell, with_probabilities)) == 0:
                continue
            if number is None:
                wanted = "1, 0, -1, a probability" if with_probabilities else "1, 0, -1"
                raise InputError(
                    f"{table.path}, line {line}: {excerpt(name)} holds {excerpt(text_of(cell))}. "
                    f"In a column for one label, write {wanted} or nothing. If it is no label, list those that are, "
                    "with --column A,B or --gold-column A,B, or as columns.labels in dataset.toml."
                )
            if number >= _NEGLIGIBLE:
                row[name] = number
    return list(map(Tags, rows))


def _could_name_a_label(name: str) -> bool:
    plain, words = plain_name(name), words_of(name)
    is_known = plain in (*ID_NAMES, *FURTHER_ID_NAMES) or ABOUT_THE_ROW.fullmatch(plain) or names_patients(name)
    is_detail = words[:1] in (["is"], ["has"]) or (words and all(map(_NO_LABEL.fullmatch, words)))
    return not (is_known or is_detail or plain.isdigit())


def _number(cell: object, with_probabilities: bool) -> float | None:
    if isinstance(cell, float):
        number = cell
    else:
        text = text_of(cell).strip().lower()
        try:
            number = _WORDS[text] if text in _WORDS else float(text.replace("−", "-").replace(",", "."))
        except ValueError:
            return None
    return number if number in (1, 0, -1) or (with_probabilities and 0 < number < 1) else None
