"""Which column of a table of studies holds what."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from ...console import say
from ...errors import InputError, suggest
from ..files.problems import excerpt, quoted
from ..files.sections import joined_name
from ..files.tables.columns import NO_COLUMN
from ..files.tables.extracting import split_column
from ..files.tables.gold_choice import is_chat, nested_labels
from ..files.tables.label_flags import label_flag_columns
from ..files.tables.names import names_patients, plain_name, role_of
from ..files.tables.patients import patient_column
from ..files.tables.table import Table, loose
from ..files.values import are_descriptions, could_predict, listed

ROLES = ("id", "images", "text", "labels", "patient", "split")
# In order of preference.
_IDS = ("id", "studyid", "study", "uid", "imageid", "dicomid", "reportid", "accessionnumber", "accession")
_IMAGES = re.compile("(image|img)?(path|file|filename)s?|images?|imgs?|imageindex")
_FURTHER_IMAGES = re.compile(rf"({_IMAGES.pattern})\d|(frontal|lateral)(image|path|filename)?")
_TEXT = re.compile("reports?|captions?|text|references?|(section)?(findings|(findings(and)?)?impression)")
_LABELS = re.compile("(finding)?labels?|tags|concepts|cuis?")

StudyColumns = dict[str, list[str]]
"""For each role, its columns. Only the images and the labels may have several."""


def choose_columns(table: Table, declared: object, description: Path) -> StudyColumns:
    """`declared` is the table `columns` of dataset.toml, whose path is `description`."""
    columns = _declared(table, declared, description)

    def free(names: Iterable[str | None]) -> list[str]:
        taken = {name for each in columns.values() for name in each}
        return [name for name in names if name and name not in taken]

    def only(role: str, found: list[str]) -> list[str]:
        if len(found) > 1:
            joined = joined_name(found)
            joining = f' To join the sections, write columns.text = "{joined}".' if joined else ""
            raise InputError(
                f"{table.path}: any of {quoted(found)} could hold the {role}. {remedy(description, role)}{joining}"
            )
        return found

    columns.setdefault("id", free(name for usual in _IDS for name in table.names if plain_name(name) == usual)[:1])
    columns.setdefault("split", free([split_column(table)]))
    columns.setdefault("patient", _patients(table, free(table.names)))
    if "images" not in columns:
        found = free(image_columns(table))
        only("images", [name for name in found if _IMAGES.fullmatch(plain_name(name))])
        columns["images"] = found
    if "labels" not in columns:
        named = only("labels", [name for name in free(table.names) if _LABELS.fullmatch(plain_name(name))])
        flags = label_flag_columns(table, free(table.names), with_probabilities=False)
        columns["labels"] = _without_vectors(table, named, description) or (flags if len(flags) > 1 else [])
    if "text" not in columns:
        columns["text"] = only("text", free(text_columns(table)) or _unnamed_text(table, free(table.names)))
    for roles in (["id", "images"], ["images", "text", "labels"]):
        if not any(columns[role] for role in roles):
            raise InputError(
                f"{table.path} has no column for the {' or '.join(roles)} among {quoted(table.names)}. "
                f"Expected the header {','.join(ROLES)}. {remedy(description, roles[0])}"
            )
    return {role: columns[role] for role in ROLES}


def image_columns(table: Table) -> list[str]:
    """The main column first, and then those such as image_2 or lateral."""
    named = [name for rule in (_IMAGES, _FURTHER_IMAGES) for name in table.names if rule.fullmatch(plain_name(name))]
    return [name for name in named if not are_descriptions(table.sample(name))]


def text_columns(table: Table) -> list[str]:
    return [name for name in table.names if _TEXT.fullmatch(plain_name(name))]


def remedy(description: Path, role: str) -> str:
    return f'To choose the column, write columns.{role} = "NAME" in {description}.'


def declared_names(declared: object, roles: Iterable[str] = ROLES) -> list[str]:
    """The names that `columns` in dataset.toml gives for these roles."""
    given = [declared.get(role, []) for role in roles] if isinstance(declared, Mapping) else []
    return [str(name) for each in given for name in (each if isinstance(each, list) else [each])]


def _patients(table: Table, names: list[str]) -> list[str]:
    grouping = (name for usual in ("groupid", "group") for name in names if plain_name(name) == usual)
    if (name := patient_column(names) or next(grouping, None)) is None:
        return []
    # Where nobody is seen twice, such a column as MRN must not change how dev is drawn.
    if names_patients(name) and plain_name(name) not in ("patientid", "patient", "subjectid"):
        patients = list(filter(None, table.texts(name)))
        return [name] if len(set(patients)) < len(patients) else []
    return [name]


def _unnamed_text(table: Table, names: list[str]) -> list[str]:
    """A nested caption, a chat, or the only column that is left."""
    if found := nested_labels(table, names) or [name for name in names if is_chat(table, name)]:
        return found
    is_alone = len(names) == 1 and role_of(names[0]) not in ("detail", "input", "prediction")
    return names if is_alone and could_predict(table.sample(names[0])) == "captions" else []


def _without_vectors(table: Table, names: list[str], description: Path) -> list[str]:
    """R2Gen's descendants add a list such as [0, 1, 0] to each report, with the findings' names in their code."""
    lists = (listed(loose(cell)) for name in names for cell in table.cells[name])
    members = next(filter(None, lists), [])
    if len(members) > len(set(members)) and all(re.fullmatch(r"-?\d(\.0)?|nan|", each) for each in members):
        say(
            f"note: {table.path}: {excerpt(names[0])} holds numbers, not names, and is not used. "
            f"{remedy(description, 'labels')} An empty name chooses none."
        )
        return []
    return names


def _declared(table: Table, declared: object, description: Path) -> StudyColumns:
    if not isinstance(declared, Mapping):
        raise InputError(f'{description}: columns must be a table. Write it as columns.text = "report".')
    columns: StudyColumns = {}
    for role, given in declared.items():
        if role not in ROLES:
            raise InputError(f"{description}: there is no columns.{role}. {suggest(role, ROLES)}")
        if isinstance(given, list) and role not in ("images", "labels"):
            raise InputError(f'{description}: columns.{role} takes one name. Join sections as "findings+impression".')
        columns[role] = []
        for name in [] if given in ("", NO_COLUMN) else declared_names(declared, [role]):
            if (found := table.find(name)) is None:
                nearest = suggest(name, table.choices)
                raise InputError(f"{description}: {table.path.name} has no column {name!r}. {nearest}")
            columns[role].append(found)
    return columns
