"""Which column holds the gold: the one whose name says so, or the only one. Anything else is refused."""

import re
import shlex
from collections.abc import Sequence

from ....errors import InputError
from ..problems import excerpt, quoted
from ..sections import joined_name
from ..values import are_descriptions, are_numbers, could_predict
from .columns import Columns
from .label_flags import label_flag_columns
from .names import FURTHER_ID_NAMES, ID_NAMES, SPLIT_NAMES, names_patients, plain_name, role_of
from .nested import assistants_turn
from .table import Table

# In a table of published figures, "Reference" is the article.
_CITATION = re.compile(r"\bet al\b|\bdoi\b|https?://|\bPMC\d|\bPMID\b|\b(19|20)\d\d;\s?\d", re.IGNORECASE)


class BothTasks(InputError):
    """The file has a column of captions and one of concepts."""


def gold_column(table: Table, others: list[str], columns: Columns) -> list[str]:
    """One of `others`, a path inside one, or else a column for each label."""
    if not (others := [name for name in others if not _is_known(table, name, columns)]):
        raise InputError(f"{table.where}: none of {quoted(table.names)} holds labels. Expected {columns.header}.")
    found = others if len(others) == 1 else _named_for_gold(table, others, columns)
    if not found and (flags := _as_flags(table, others, columns.task)):
        return flags
    if len(found) != 1:
        raise _doubt(table, found or others, columns)
    if objection := _objection_to(table, found[0], columns):
        remedy = "If it is the gold, say so with --gold-column." if columns.has_flags else f"Expected {columns.header}."
        raise InputError(f"{table.where}: {excerpt(found[0])} {objection}. {remedy}")
    return found


def is_chat(table: Table, name: str) -> bool:
    """Whether a column holds chats in which the assistant speaks once."""
    return assistants_turn(table.first_filled(name)) is not None


def nested_labels(table: Table, names: Sequence[str]) -> list[str]:
    """The paths such as Description.Caption, whose last name says what they hold."""
    paths = [path for name in names if role_of(name) in (None, "detail") for path in table.paths_in(name)]
    named = [path for path in paths if role_of(path.rpartition(".")[2]) in ("labels", "reference")]
    return list(filter(None, (table.find(path) for path in named if not re.search(r"\.\d+\.", path))))


def _is_known(table: Table, name: str, columns: Columns) -> bool:
    """Whether it holds further ids, the split or the patient."""
    plain = plain_name(name)
    if plain in (*ID_NAMES, *FURTHER_ID_NAMES):
        return not are_descriptions(table.sample(name))
    is_chosen = columns.gold is not None and columns.gold.group is not None and plain == plain_name(columns.gold.group)
    return is_chosen or names_patients(name) or plain in SPLIT_NAMES


def _named_for_gold(table: Table, others: list[str], columns: Columns) -> list[str]:
    """Every column that could be meant. A name such as `text` says too little to outweigh an unknown one."""
    roles = {name: _role(table, name) for name in others}
    contents = {name: could_predict(table.sample(name)) for name in others if roles[name] not in ("detail", "input")}
    tasks = {name: seen if seen == "concepts" else columns.task_of(name) or seen for name, seen in contents.items()}
    possible = [name for name in tasks if tasks[name] and roles[name] != "prediction"]
    if columns.task is None and len({tasks[name] for name in possible}) > 1:
        raise BothTasks(f"{table.where}: any of {quoted(possible)} could be meant. Choose with --task.")
    fitting = [name for name in tasks if None in (columns.task, tasks[name]) or tasks[name] == columns.task]
    references = [name for name in fitting if roles[name] == "reference"]
    if len(references) == 1 and contents[references[0]]:
        return references
    named = [name for name in fitting if roles[name] in ("reference", "labels")]
    vague = [name for name in fitting if roles[name] == "vague" and tasks[name]]
    if not named and columns.task != "concepts":
        named = nested_labels(table, others) or [name for name in others if is_chat(table, name)]
    unknown = [name for name in fitting if roles[name] is None and contents[name]]
    rivals = unknown if vague and not named and columns.has_flags else []
    return sorted({*named, *vague, *rivals}, key=table.names.index)


def _role(table: Table, name: str) -> str | None:
    """What its name says, unless the content belies it."""
    role, plain = role_of(name), plain_name(name)
    if role not in ("reference", "labels", "vague"):
        return role
    sample = table.sample(name)
    citations = sum(bool(_CITATION.search(text)) for text in sample) if role != "labels" else 0
    if are_numbers(sample) or 2 * citations > len(sample):
        return "detail"
    if could_predict(sample) == "concepts":
        return "vague" if role == "labels" and not re.search("cui|concept|label", plain) else role
    # A true_label, or a reference with only a few different values, is more likely a class than a caption.
    is_class = re.search("label|tag", plain) or len(set(sample)) <= max(1, len(sample) // 10)
    return "vague" if role == "reference" and is_class else role


def _as_flags(table: Table, others: list[str], task: str | None) -> list[str]:
    """A column for each label, unless another column could hold the gold of the task."""
    contents = {could_predict(table.sample(name)) for name in others} - {None}
    if task == "captions" or "concepts" in contents or (contents and task is None):
        return []
    flags = label_flag_columns(table, others, with_probabilities=False)
    return flags if len(flags) > 1 else []


def _objection_to(table: Table, name: str, columns: Columns) -> str | None:
    role, sample = role_of(name), table.sample(name)
    if role == "input" and not is_chat(table, name):
        return "is named as a model's input"
    if not columns.has_flags:
        return None
    if role == "prediction":
        return "is named as a prediction"
    is_one_phrase = len(sample) > 2 and len(set(sample)) == 1 and " " in sample[0]
    return "is the same in every row, as a prompt would be" if is_one_phrase and role in ("vague", None) else None


def _doubt(table: Table, names: list[str], columns: Columns) -> InputError:
    choices = [path for name in names for path in table.paths_in(name) or [name]]
    alike = [name for name in choices if re.sub(r"\W*_*\d+$", "", name) == re.sub(r"\W*_*\d+$", "", choices[0])]
    remedy = "Choose with --gold-column."
    if not columns.has_flags:
        remedy = f"Keep only {columns.header}."
    elif joined := joined_name(choices):
        remedy += f" To score the whole report, join its sections: --gold-column {shlex.quote(joined)}"
    elif columns.task is None and len(label_flag_columns(table, names, with_probabilities=False)) > 1:
        remedy += " To read the columns of 1 and 0 as labels, pass --free-labels."
    elif len(alike) > 1:
        remedy += f" Several references an image are given as --gold-column {shlex.quote(','.join(alike))}"
    return InputError(f"{table.where}: any of {quoted(choices, 40)} could be meant. {remedy}")
