"""Which column of a table holds the ids, and which the predictions or the gold."""

from collections.abc import Container, Sequence
from typing import NamedTuple

from ....errors import InputError
from ..problems import excerpt, quoted
from ..sections import joined_name
from ..values import are_descriptions, are_numbers, could_predict, image_id_in
from .columns import Columns
from .dumps import Dump, dump_of
from .gold_choice import gold_column
from .label_flags import label_flag_columns
from .names import ABOUT_THE_ROW, FURTHER_ID_NAMES, MODEL_INPUT, plain_name
from .nested import Members
from .table import KEY, VALUE, Table


class Choice(NamedTuple):
    """The columns that are read."""

    key: str | None
    """None where the rows have no ids and are paired by position."""
    values: list[str]
    """One column, or one for each reference, or one for each label."""
    are_flags: bool = False
    """Whether each is named for a label, and says whether the image has it."""
    spare: Sequence[str] = ()
    """Other columns that could hold the predictions, should the chosen one hold the gold."""
    dump: Dump | None = None


def choose(table: Table, columns: Columns) -> Choice:
    """By the user's flags, or else by the program that wrote the table, or else by the columns' names."""
    if table.header_line is None:
        columns.refuse_choices(table.where)
        return Choice(KEY if KEY in table.cells else None, [VALUE])
    dump = _dump_of(table, columns)
    if columns.asked and columns.asked.key:
        key: str | None = named(table, columns.asked.key, columns.key_flag)
    else:
        key = dump.key if dump and dump.key else _id_column(table, columns)
    others = [name for name in table.names if name != key]
    if not others:
        raise InputError(f"{table.where}: there is only the column {quoted(table.names)}. Expected {columns.header}.")
    choice = Choice(key, [], dump=dump)
    if columns.asked and columns.asked.value:
        choice = choice._replace(values=_asked_values(table, columns.asked.value, columns))
    elif dump:
        choice = choice._replace(values=[str(dump.prediction if columns.run else dump.gold)])
    elif columns.gold:
        choice = choice._replace(values=gold_column(table, others, columns))
    else:
        choice = _prediction_column(table, choice, others, columns)
    could_be_flags = columns.asked and "captions" not in (columns.task, columns.task_of(choice.values[0]))
    if could_be_flags and label_flag_columns(table, choice.values, bool(columns.run), are_chosen=True) == choice.values:
        return choice._replace(are_flags=True)
    if len(choice.values) > 1 and not columns.gold:
        raise InputError(
            f"{table.where}: --column takes one column. To join sections, write {'+'.join(choice.values)}."
        )
    return choice


def named(table: Table, wanted: str, flag: str) -> str:
    """The column that a flag names."""
    if (name := table.find(wanted)) is None:
        choices = quoted(table.choices)
        raise InputError(f"{table.where}: {flag} {wanted} must name exactly one of the columns: {choices}.")
    return name


def _asked_values(table: Table, wanted: str, columns: Columns) -> list[str]:
    parts = [wanted] if wanted in table.cells else wanted.split(",")
    names = list(dict.fromkeys(named(table, part, columns.value_flag) for part in parts))
    if joined := joined_name(names):
        raise InputError(
            f"{table.where}: {quoted(names)} are sections of one report, and commas would score only the better "
            f"one. Join them: {columns.value_flag} {joined}"
        )
    return names


def _dump_of(table: Table, columns: Columns) -> Dump | None:
    """The program that wrote the table, if it settles which column is read."""
    dump = dump_of(table.names, columns.key_among(table.names) is not None) if columns.asked else None
    if dump is None or (dump.prediction if columns.run else dump.gold) not in table.cells:
        return None
    added = [name for name in table.names if plain_name(name) in columns.values]
    added = [name for name in added if name not in (dump.gold, *columns.wanted)]
    if not added:
        return dump
    # Its author has added the caption beside the server's whole reply.
    if columns.run and len(added) == 1 and isinstance(table.first_filled(str(dump.prediction)), Members):
        return dump._replace(prediction=added[0], is_batch=False)
    return None


def _prediction_column(table: Table, choice: Choice, others: list[str], columns: Columns) -> Choice:
    """Any further column of CUIs or of several words could be the prediction too, and is a doubt."""
    known = [name for name in others if plain_name(name) in columns.values]
    flags = (
        label_flag_columns(table, others, with_probabilities=True) if columns.run and columns.task != "captions" else []
    )
    passed_over = {*known, *flags, *(name for name in others if MODEL_INPUT.fullmatch(plain_name(name)))}
    unknown = [name for name in others if name not in passed_over] if columns.run else []
    guessed = {name: could_predict(table.sample(name)) for name in unknown}
    details = [name for name in unknown if ABOUT_THE_ROW.fullmatch(plain_name(name))]
    tasks = {name: columns.task_of(name) for name in known}
    tasks |= {name: task for name, task in guessed.items() if task and name not in details}
    found = [
        name
        for name in others
        if name in tasks and (None in (tasks[name], columns.task) or tasks[name] == columns.task)
    ]
    if flags and not found:
        return choice._replace(values=flags)
    found = found or known or others
    if len(found) > 1:
        remedy = "Choose with --column." if columns.run else f"Keep only {columns.header}."
        if len(found) == 2 and {tasks.get(name) for name in found} == {"captions", "concepts"}:
            remedy = "Choose with --task."
        elif columns.run and (joined := joined_name(found)):
            remedy = f"Choose with --column, or join the sections with --column {joined}."
        raise InputError(f"{table.where}: any of {quoted(found)} could be meant. {remedy}")
    spare = [
        name
        for name, task in guessed.items()
        if name not in found and plain_name(name) not in columns.keys
        if (task if name in details else task is None and not are_numbers(table.sample(name)))
    ]
    return choice._replace(values=found, spare=spare)


def _id_column(table: Table, columns: Columns) -> str | None:
    found = [name for key in dict.fromkeys(columns.keys) for name in table.names if plain_name(name) == key]
    if not found and not columns.by_line:
        raise columns.without_id(table.names, table.where)
    if len(found) < 2:
        return next(iter(found), None)
    ids = {name: list(map(image_id_in, table.sample(name))) for name in found}
    found = [name for name in found if ids[name] and not are_descriptions(table.sample(name))] or found

    def usual(names: list[str]) -> list[str]:
        return [name for name in names if plain_name(name) not in FURTHER_ID_NAMES] or names

    def mostly_among(known: Container[str]) -> list[str]:
        return usual([name for name in found if 2 * sum(each in known for each in ids[name]) > len(ids[name])])

    fitting = mostly_among(columns.run.known_ids()) if columns.run else []
    first, *others = fitting or usual(found)
    # In COCO's files and many others, `id` only numbers the rows.
    numbers_rows = plain_name(first) == "id" and are_numbers(ids[first])
    if numbers_rows and others and (fitting or plain_name(others[0]) in ("imageid", "imgid")):
        first, *others = others
    if columns.gold and columns.has_flags:
        # A run's ids would fit either column, so the wrong one would go unnoticed.
        fitting = mostly_among(set(map(image_id_in, table.texts(first))))
        others = [name for name in others if name in fitting]
    if fitting and (rival := next((name for name in others if ids[name] != ids[first]), None)):
        raise InputError(
            f"{table.where}: {excerpt(first)} and {excerpt(rival)} name different images. "
            f"Choose with {columns.key_flag}."
        )
    return first
