"""Which column holds the id and which the value, told by their names and their content."""

import shlex
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, replace

from ....errors import InputError
from ..problems import excerpt, some
from ..values import are_numbers, could_predict, image_id_in, sample_of
from .gold_choice import could_be_gold, describe
from .names import ABOUT_THE_ROW, FURTHER_ID_NAMES, ID_NAMES, MODEL_INPUT, SPLIT_NAMES, VALUE_NAMES, names_text, role_of
from .names import plain_name as plain_name
from .rows import Choice
from .rows import Row as Row

Cells = Callable[[int], list[str]]
"""From a column's position to its cells."""


class BothTasks(InputError):
    """The file has a column of captions and one of concepts."""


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


@dataclass(frozen=True)
class GoldColumns:
    """What the flags say of a gold file."""

    value: str | None = None
    """One name, or several with commas between them."""
    key: str | None = None
    by_line: bool = False
    group: str | None = None
    split: str | None = None
    """The split whose rows are wanted."""
    repeats: bool = False
    """Whether the rows of one id are its references."""
    has_flags: bool = True


DATASETS_OWN = GoldColumns(has_flags=False)
"""For a dataset's own files, which no flag reaches."""


@dataclass(frozen=True)
class Columns:
    """The names to look for, in lower case and without punctuation."""

    keys: Sequence[str]
    values: dict[str, str | None]
    header: str
    """A header to recommend."""
    task: str | None = None
    asked: RunColumns | GoldColumns | None = None
    """None for a file that holds neither predictions nor gold."""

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
        if self.gold:
            names = [self.gold.key, *(self.gold.value or "").split(","), self.gold.group]
        else:
            names = [self.run.key, self.run.value] if self.run else []
        return [name.strip() for name in names if name]

    def key_among(self, names: Sequence[str]) -> int | None:
        plain = [plain_name(name) for name in names]
        return next((plain.index(name) for name in self.keys if name in plain), None)

    def names_value(self, name: str) -> bool:
        return plain_name(name) in self.values or (self.asked is not None and names_text(name))

    def task_of(self, name: str | None) -> str | None:
        return self.values.get(plain_name(name or ""))

    def with_defaults(self, key: str | None, prediction: str | None = None, gold: str | None = None) -> "Columns":
        """For a program's own dump, whose columns are known."""
        if self.asked is None:
            return self
        value = self.asked.value or (prediction if self.run else gold)
        return replace(self, asked=replace(self.asked, key=self.asked.key or key, value=value))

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
        return InputError(f"{where}: no id was found among {_listed(names) or 'no members'}. {remedy}")

    def choose(self, names: Sequence[str], cells: Cells, where: str) -> Choice:
        plain, asked = [plain_name(name) for name in names], self.asked or RunColumns()
        key = _named(names, asked.key, self.key_flag, where) if asked.key else self._key(names, cells, where)
        if key is not None and plain.count(plain[key]) > 1 and not asked.key:
            raise InputError(f"{where}: two columns are named {excerpt(names[key])}. Keep one.")
        group = split = None
        if self.gold:
            group = _named(names, self.gold.group, "--group-column", where) if self.gold.group else None
            split = next((plain.index(name) for name in SPLIT_NAMES if name in plain), None)
        if asked.value:
            parts = asked.value.split(",") if self.gold and asked.value not in names else [asked.value]
            values = [_named(names, part.strip(), self.value_flag, where) for part in parts]
            return Choice(key, list(dict.fromkeys(values)), (), group, split)
        others = [index for index, name in enumerate(plain) if name and index not in (key, group)]
        if not others:
            raise InputError(f"{where}: there is only the column {_listed(names)}. Expected {self.header}.")
        if self.gold:
            return Choice(key, [self._gold_column(names, others, cells, where)], (), group, split)
        return self._prediction_column(names, key, others, cells, where)

    def _gold_column(self, names: Sequence[str], others: list[int], cells: Cells, where: str) -> int:
        if len(others) > 1:
            described = [describe(index, names[index], cells(index), self.values) for index in others]
            found = could_be_gold(described, self.task, not self.has_flags)
            others = [each.index for each in found]
            if self.task is None and {"captions", "concepts"} <= {each.task for each in found}:
                raise BothTasks(f"{_doubt(names, others, where)} Choose with --task.")
        remedy = f"Keep only {self.header}."
        if len(others) > 1:
            if self.has_flags:
                both = shlex.quote(",".join(names[index].strip() for index in others[:2]))
                remedy = f"Choose with --gold-column. Several references an image are given as --gold-column {both}."
            raise InputError(f"{_doubt(names, others, where)} {remedy}")
        if role_of(names[others[0]]) == "input":
            remedy = "If it holds the gold, say so with --gold-column." if self.has_flags else remedy
            raise InputError(f"{where}: {excerpt(names[others[0]])} is named as a model's input, not as gold. {remedy}")
        return others[0]

    def _prediction_column(
        self, names: Sequence[str], key: int | None, others: list[int], cells: Cells, where: str
    ) -> Choice:
        plain = [plain_name(name) for name in names]
        known = [index for index in others if plain[index] in self.values]
        unknown = [index for index in others if index not in known and not MODEL_INPUT.fullmatch(plain[index])]
        tasks = {index: self.values[plain[index]] for index in known}
        guessed = {index: could_predict(cells(index)) for index in unknown} if self.run else {}
        is_about = {index: bool(ABOUT_THE_ROW.fullmatch(plain[index])) for index in guessed}
        tasks |= {index: task for index, task in guessed.items() if task and not is_about[index]}
        found = sorted(i for i, task in tasks.items() if None in (task, self.task) or task == self.task)
        found = found or known or others
        if len(found) > 1:
            both = {tasks.get(index) for index in found} == {"captions", "concepts"}
            remedy = "Choose with --column." if self.run else f"Keep only {self.header}."
            remedy = "Choose with --task." if both and len(found) == 2 else remedy
            raise InputError(f"{_doubt(names, found, where)} {remedy}")
        spare = [
            names[index]
            for index, task in guessed.items()
            if index not in found and plain[index] not in self.keys
            if (task if is_about[index] else task is None and not are_numbers(cells(index)))
        ]
        return Choice(key, found, spare)

    def _key(self, names: Sequence[str], cells: Cells, where: str) -> int | None:
        plain = [plain_name(name) for name in names]
        named = [plain.index(name) for name in self.keys if name in plain]
        if not named and not self.by_line:
            raise self.without_id(names, where)
        if len(named) < 2:
            return next(iter(named), None)

        def usual(indices: list[int]) -> list[int]:
            return [index for index in indices if plain[index] not in FURTHER_ID_NAMES] or indices

        ids = {index: [image_id_in(cell) for cell in sample_of(cells(index))] for index in named}

        def fitting(known: Container[str]) -> list[int]:
            return usual([index for index in named if 2 * sum(each in known for each in ids[index]) > len(ids[index])])

        fit = fitting(self.run.known_ids()) if self.run else []
        first, *others = fit or usual(named)
        # In COCO's files and many others, `id` only numbers the rows.
        numbers_rows = plain[first] == "id" and are_numbers(ids[first])
        if numbers_rows and others and (fit or plain[others[0]] in ("imageid", "imgid")):
            first, *others = others
        if self.gold and self.has_flags:
            # A run's ids would fit either column, so the wrong one would go unnoticed.
            fit = fitting(set(map(image_id_in, cells(first))))
            others = [index for index in others if index in fit]
        if fit and (rival := next((index for index in others if ids[index] != ids[first]), None)) is not None:
            raise InputError(
                f"{where}: {excerpt(names[first])} and {excerpt(names[rival])} name different images. "
                f"Choose with {self.key_flag}."
            )
        return first


def _listed(names: Sequence[str]) -> str:
    return some([excerpt(name) for name in names], 20)


def _doubt(names: Sequence[str], found: list[int], where: str) -> str:
    return f"{where}: any of {_listed([names[index] for index in found])} could be meant."


def _named(names: Sequence[str], wanted: str, flag: str, where: str) -> int:
    found = [index for index, name in enumerate(names) if name.strip() == wanted]
    found = found or [index for index, name in enumerate(names) if plain_name(name) == plain_name(wanted)]
    if len(found) != 1:
        raise InputError(f"{where}: {flag} {wanted} must name exactly one of the columns: {_listed(names)}.")
    return found[0]


def label_columns(
    task: str | None, asked: RunColumns | GoldColumns | None = None, free_labels: bool = False
) -> Columns:
    values = {name: kind for kind, names in VALUE_NAMES.items() for name in names.split()}
    values |= dict.fromkeys(["label", "labels"], "concepts") if free_labels else {}
    keys = [*ID_NAMES, *FURTHER_ID_NAMES]
    if asked and asked.value:
        for name in [asked.value, *asked.value.split(",")]:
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
