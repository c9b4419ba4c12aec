"""What is known of a file's columns before it is read: the user's flags, and the names to look for."""

import re
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass

from ....errors import InputError
from ..problems import excerpt, quoted
from .names import FURTHER_ID_NAMES, ID_NAMES, VALUE_NAMES, names_text, plain_name

_FREE_LABEL_NAMES = ("label", "labels", "predictedlabels", "goldlabels", "truelabels", "gtlabels")
NO_COLUMN = "none"
"""In place of a column's name, it says that there is no such column."""


@dataclass(frozen=True)
class RunColumns:
    """What is known of a run file before it is read."""

    value: str | None = None
    key: str | None = None
    known_ids: Callable[[], Container[str]] = frozenset
    by_line: bool = False
    order: Callable[[str], Sequence[str]] | None = None
    """From the task to the split's ids."""
    limit: int | None = None
    vocabulary: Callable[[], Container[str]] = frozenset
    """The dataset's labels in upper case, where they are not CUIs."""
    keep_thinking: bool = False
    threshold: float = 0.5
    """The probability from which a concept counts as predicted."""


@dataclass(frozen=True)
class GoldColumns:
    """What the flags say of a gold file."""

    value: str | None = None
    """A column, sections to join (a+b), or a column for each reference or label (a,b)."""
    key: str | None = None
    by_line: bool = False
    group: str | None = None
    """The patients' column."""
    split: str | None = None
    """The split whose rows are wanted."""
    repeats: bool = False
    """Whether the rows of one id are its references."""
    has_flags: bool = True
    """False for a dataset's own files."""


DATASETS_OWN = GoldColumns(has_flags=False)
"""For a dataset's own files, which no flag reaches."""


@dataclass(frozen=True)
class Columns:
    """The names by which a header is told from a row, in lower case and without punctuation."""

    keys: Sequence[str]
    values: dict[str, str | None]
    """Each with the task that it implies."""
    header: str
    """A header to recommend."""
    task: str | None = None
    asked: RunColumns | GoldColumns | None = None
    """None for a file that holds neither predictions nor gold."""
    needs_header: bool = False
    """Whether the first row names the columns, even if none of its names is known."""

    @property
    def run(self) -> RunColumns | None:
        return self.asked if isinstance(self.asked, RunColumns) else None

    @property
    def gold(self) -> GoldColumns | None:
        return self.asked if isinstance(self.asked, GoldColumns) else None

    @property
    def by_line(self) -> bool:
        return bool(self.asked and self.asked.by_line)

    @property
    def has_flags(self) -> bool:
        return bool(self.run or (self.gold and self.gold.has_flags))

    @property
    def value_flag(self) -> str:
        return "--gold-column" if self.gold else "--column"

    @property
    def key_flag(self) -> str:
        return "--gold-id-column" if self.gold else "--id-column"

    @property
    def wanted(self) -> list[str]:
        """Every name that a flag gave."""
        if not (self.asked and (self.has_flags or self.needs_header)):
            return []
        group = self.gold.group if self.gold and self.gold.group != NO_COLUMN else None
        return [name.strip() for name in [self.asked.key, *_parts(self.asked.value), group] if name]

    def key_among(self, names: Sequence[str]) -> int | None:
        plain = [plain_name(name) for name in names]
        return next((plain.index(name) for name in self.keys if name in plain), None)

    def names_value(self, name: str) -> bool:
        return plain_name(name) in self.values or (self.asked is not None and names_text(name))

    def task_of(self, name: str | None) -> str | None:
        return self.values.get(plain_name(name or ""))

    def refuse_choices(self, where: str) -> None:
        """For rows whose columns have no names."""
        if self.wanted:
            raise InputError(
                f"{where}: no header with {' or '.join(map(excerpt, self.wanted))} was found. Name the id's column "
                f"with {self.key_flag}, or leave out {self.value_flag} and {self.key_flag}."
            )

    def without_id(self, names: Sequence[str], where: str) -> InputError:
        remedy = f"Add the images' ids, as in {self.header}."
        if self.has_flags:
            remedy = f"Name the ids' column with {self.key_flag}, or pair rows that have no ids with --by-line."
        return InputError(f"{where}: no id was found among {quoted(names) or 'no members'}. {remedy}")


def _parts(value: str | None) -> list[str]:
    return re.split("[,+]", value) if value else []


def label_columns(
    task: str | None, asked: RunColumns | GoldColumns | None = None, free_labels: bool = False
) -> Columns:
    """The usual names of an id and of a caption or concepts, and those that the flags give."""
    values = {name: kind for kind, names in VALUE_NAMES.items() for name in names.split()}
    values |= dict.fromkeys(_FREE_LABEL_NAMES, "concepts") if free_labels else {}
    keys = [*ID_NAMES, *FURTHER_ID_NAMES]
    if asked and asked.value:
        for name in [asked.value, *_parts(asked.value)]:
            values.setdefault(plain_name(name), None)
    if asked and asked.key:
        keys.insert(0, plain_name(asked.key))
    header = {"captions": "ID,Caption", "concepts": "ID,CUIs", None: "ID,Caption or ID,CUIs"}[task]
    return Columns(keys, values, header, task, asked)


NAME_COLUMNS = Columns(
    ["cui", "cuis", "conceptid", "concept", "id"],
    dict.fromkeys(["canonicalname", "name", "conceptname", "term", "umlsterm"]),
    "CUI,Canonical name",
)
