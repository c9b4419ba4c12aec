"""Which column of a table of studies holds what."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from ...errors import InputError, suggest
from ..files.problems import excerpt, some
from ..files.tables.names import SPLIT_NAMES, plain_name

# In order of preference, where one can be preferred without changing a score.
_PREFERRED = {
    "id": "id|studyid|study|uid|imageid|dicomid",
    "patient": "patientid|patient|subjectid|subject|groupid|group",
    "split": "|".join(SPLIT_NAMES),
}
_ALONE = {
    "images": "(image|img)?(path|file|filename)s?|images?|imgs?",
    "text": "reports?|captions?|text|references?|findings|impression",
    "labels": "labels?|tags|concepts|cuis?",
}
_NUMBERED_IMAGE = re.compile(rf"({_ALONE['images']})\d|(frontal|lateral)(image|path)?")
ROLES = ("id", "images", "text", "labels", "patient", "split")

StudyColumns = dict[str, list[str]]
"""For each role, its columns. Only the images may have several."""


def choose_columns(path: Path, names: Sequence[str], declared: object) -> StudyColumns:
    """`declared` is the table `columns` of dataset.toml."""
    columns = _declared(path, names, declared)
    taken = {name for each in columns.values() for name in each}
    plain = {name: plain_name(name) for name in names if name not in taken}
    for role, words in _PREFERRED.items():
        found = [name for word in words.split("|") for name in plain if plain[name] == word]
        columns.setdefault(role, found[:1])
    for role, pattern in _ALONE.items():
        if role in columns:
            continue
        found = [name for name in plain if re.fullmatch(pattern, plain[name])]
        if len(found) > 1:
            raise InputError(
                f"{path}: any of {some(list(map(excerpt, found)))} could hold the {role}. {remedy(path, role)}"
            )
        numbered = [name for name in plain if role == "images" and _NUMBERED_IMAGE.fullmatch(plain[name])]
        columns[role] = found + numbered
    for roles in (["id"], ["images", "text", "labels"]):
        if not any(columns[role] for role in roles):
            raise InputError(
                f"{path} has no column for the {' or '.join(roles)} among {some(list(map(excerpt, names)), 20)}. "
                f"Expected the header {','.join(ROLES)}. {remedy(path, roles[0])}"
            )
    return {role: columns[role] for role in ROLES}


def remedy(path: Path, role: str, value: str = "NAME") -> str:
    return f'To choose the column, write columns.{role} = "{value}" in {path.with_name("dataset.toml")}.'


def _declared(path: Path, names: Sequence[str], declared: object) -> StudyColumns:
    where, columns = path.with_name("dataset.toml"), {}
    if not isinstance(declared, Mapping):
        raise InputError(f'{where}: columns must be a table. Write it as columns.text = "report".')
    for role, given in declared.items():
        if role not in ROLES:
            raise InputError(f"{where}: there is no columns.{role}. {suggest(role, ROLES)}")
        columns[role] = given if role == "images" and isinstance(given, list) else [] if given == "" else [given]
        for name in columns[role]:
            if name not in names:
                raise InputError(f"{where}: {path.name} has no column {name!r}. {suggest(str(name), names)}")
    return columns
