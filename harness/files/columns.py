"""Which column holds the id and which the value, told by their names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..errors import InputError
from .problems import excerpt, some

_ID_NAMES = "id imageid imgid image img imagename imagefile imagepath filename file figureid ids name"
_VALUE_NAMES = {
    "captions": "caption captions predictedcaption generatedcaption predcaption text",
    "concepts": "cuis cui concepts concept conceptids predictedcuis predictedconcepts predcuis tags",
    None: "prediction predictions predicted pred generated hypothesis candidate output value labels",
}


class Row(NamedTuple):
    line: int
    key: str
    value: str


class Table(NamedTuple):
    rows: list[Row]
    task: str | None = None
    """What the name of the value's column says that it holds."""


@dataclass(frozen=True)
class Columns:
    """The names to look for, in lower case and without punctuation."""

    keys: Sequence[str]
    values: dict[str, str | None]
    header: str
    """A header to recommend."""
    task: str | None = None

    def key_among(self, names: Sequence[str]) -> int | None:
        plain = [plain_name(name) for name in names]
        return next((plain.index(name) for name in self.keys if name in plain), None)

    def value_among(self, names: Sequence[str], key: int, where: str) -> int:
        plain = [plain_name(name) for name in names]
        if plain.count(plain[key]) > 1:
            raise InputError(f"{where}: two columns are named {excerpt(names[key])}. Keep one.")
        others = [index for index, name in enumerate(plain) if name and index != key]
        known = [index for index in others if plain[index] in self.values]
        found = [index for index in known if self.task and self.values[plain[index]] in (self.task, None)]
        found = found or known or others
        if len(found) == 1:
            return found[0]
        if not found:
            raise InputError(f"{where}: there is only the column {excerpt(names[key])}. Expected {self.header}.")
        both_tasks = {self.values.get(plain[index]) for index in found} == {"captions", "concepts"}
        remedy = "Choose with --task." if both_tasks else f"Keep two columns, {self.header}."
        raise InputError(f"{where}: any of {some([excerpt(names[i]) for i in found])} could be meant. {remedy}")

    def task_of(self, name: str) -> str | None:
        return self.values.get(plain_name(name))


def plain_name(name: str) -> str:
    return re.sub(r"[\W_]+", "", name[:100].lower())


def label_columns(task: str | None) -> Columns:
    values = {name: kind for kind, names in _VALUE_NAMES.items() for name in names.split()}
    header = {"captions": "ID,Caption", "concepts": "ID,CUIs", None: "ID,Caption or ID,CUIs"}[task]
    return Columns(_ID_NAMES.split(), values, header, task)


NAME_COLUMNS = Columns(
    ["cui", "cuis", "conceptid", "concept", "id"],
    dict.fromkeys(["canonicalname", "name", "conceptname", "term", "umlsterm"]),
    "CUI,Canonical name",
)
