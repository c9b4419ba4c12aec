"""The two files of a dataset that hold no labels: its ids, and the names of its concepts."""

import re
from pathlib import Path

from ...console import warn
from ...errors import InputError
from .labels import LabelFile, checked_labels
from .problems import at_lines, excerpt, refuse
from .reading import read_table, table_text
from .tables.choice import choose
from .tables.columns import NAME_COLUMNS, RunColumns, label_columns
from .tables.extracting import chosen_keys
from .tables.rows import Row
from .values import CUI, image_ids

# What the 2025 download says of a concept without a name.
_NO_NAME = "name nicht gefunden"


def read_ids(path: Path) -> list[str]:
    """The ids of an ids.csv, in its order: a header, and rows with or without an empty value."""
    columns, text = label_columns("captions"), table_text(path)
    split = enumerate((re.split("[\t,;|]", line.strip(' \t,;|"')) for line in text.split("\n")), 1)
    body = {n: cells for n, cells in split if cells[0] not in ("", "sep=") and columns.key_among(cells[:1]) is None}
    if not body:
        raise InputError(f"{path} has no rows. Expected an id a line.")
    # The table reader needs a second column, which this file may lack.
    if all(len(cells) == 1 for cells in body.values()):
        lines, keys = list(body), [cells[0] for cells in body.values()]
    else:
        table = read_table(path, columns)
        lines, keys = table.lines, chosen_keys(table, choose(table, columns), columns)
    rows = [Row(line, image_id, "") for line, image_id in zip(lines, image_ids(keys), strict=True)]
    return list(checked_labels(LabelFile(path, "captions", {}, {}), rows, RunColumns()).values)


def read_concept_names(path: str | Path) -> dict[str, str]:
    """Each CUI's name, where it has one."""
    table = read_table(Path(path), NAME_COLUMNS)
    choice = choose(table, NAME_COLUMNS)
    table.check(choice.values[0])
    keys, texts = chosen_keys(table, choice, NAME_COLUMNS), table.texts(choice.values[0])
    names: dict[str, str] = {}
    problems, renamed = [], []
    for line, key, text in zip(table.lines, keys, texts, strict=True):
        cui, name = key.strip().upper(), text.strip()
        if not CUI.fullmatch(cui):
            problems.append(f"{path}, line {line}: {excerpt(key)} is not a CUI. Expected {NAME_COLUMNS.header}.")
        elif name.lower() not in ("", _NO_NAME) and names.setdefault(cui, name) != name:
            renamed.append(line)
    refuse(problems)
    if not any(map(str.strip, texts)):
        raise InputError(f"Every name in {path} is empty. Expected rows of {NAME_COLUMNS.header}.")
    if renamed:
        warn(f"{at_lines(table.path, renamed)}: a second name for a CUI. The first name is used.")
    return names
