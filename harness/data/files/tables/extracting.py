"""From a table and its chosen columns to the id and the value of each row."""

from collections import defaultdict
from collections.abc import Sequence

from ....console import warn
from ....errors import InputError
from ..problems import at_lines, quoted
from ..values import listed, split_name
from .choice import Choice
from .columns import Columns
from .dumps import failed_requests
from .label_flags import flagged
from .names import SPLIT_NAMES, plain_name
from .nested import unwrapped
from .rows import Missing, Row, Tags, Value
from .table import JSON_FORMS, Table, text_of

_REASONS_SHOWN = 5


def split_column(table: Table) -> str | None:
    return next((name for usual in SPLIT_NAMES for name in table.names if plain_name(name) == usual), None)


def rows_of_split(table: Table, wanted: str | None) -> Table:
    """The rows that `--split` picks from a gold file."""
    if not wanted:
        return table
    column = split_column(table)
    written = [text.strip() for text in table.texts(column)] if column else []
    if not (held := list(filter(None, dict.fromkeys(written)))):
        raise InputError(
            f"{table.path} has no column named split, so --gold takes the place of --data and --split. "
            "Leave out --split."
        )
    spellings = {name for name in held if split_name(name) == split_name(wanted)}
    if not spellings:
        raise InputError(f"{table.path} has no split {wanted!r}. Give --split one of {quoted(held)}.")
    return table.take([row for row, name in enumerate(written) if name in spellings])


def chosen_keys(table: Table, choice: Choice, columns: Columns) -> list[str]:
    """Each row's id as it is written. Empty where the rows are paired by position."""
    if choice.key is None:
        return [""] * len(table)
    table.check(choice.key)
    keys = []
    for line, cell in zip(table.lines, table.cells[choice.key], strict=True):
        key = cell if isinstance(cell, str) else unwrapped(cell)
        # A study's id may be the list of its images.
        key = key[0] if type(key) is list and key else key
        if not isinstance(key, str | float) and not (columns.by_line and isinstance(key, Missing)):
            raise InputError(f"{table.path}, after line {line}: an id is missing or is not text. {JSON_FORMS}")
        keys.append(text_of(key))
    return keys


def chosen_values(table: Table, choice: Choice, columns: Columns) -> list[Value]:
    """Each row's caption, references or concepts, or why it has none."""
    if choice.are_flags:
        return list(flagged(table, choice.values, with_probabilities=bool(columns.run)))
    for row, failure in failed_requests(table, choice.dump).items():
        table.cells[choice.values[0]][row] = failure
    remedy = f"Give {columns.value_flag} the path to the text." if columns.has_flags else f"Expected {columns.header}."
    first, *others = (table.values(name, remedy) for name in choice.values)
    if others:
        return [_references_in(row) for row in zip(first, *others, strict=True)]
    nulls = [line for line, cell in zip(table.lines, table.cells[choice.values[0]], strict=True) if cell is None]
    if nulls and not (columns.gold and columns.has_flags):
        warn(f"{at_lines(table.path, nulls)}: null was read as an empty value.")
    return first


def _references_in(row: Sequence[Value]) -> Value:
    cells = [cell for cell in row if isinstance(cell, str | list)]
    lists = ([str(cell)] if (texts := listed(cell)) is None else texts for cell in cells)
    return [text for texts in lists for text in texts] if cells else row[0]


def filled_rows(table: Table, ids: Sequence[str], values: Sequence[Value], threshold: float) -> list[Row]:
    """The rows that have a value. The others are reported, and then count as missing."""
    rows, gaps = [], defaultdict(list)
    for line, image_id, value in zip(table.lines, ids, values, strict=False):
        if isinstance(value, Missing):
            gaps[value.reason].append(line)
        elif isinstance(value, Tags) and not all(0 <= number <= 1 for number in value.probabilities.values()):
            raise InputError(f"{table.path}, line {line}: a probability is not from 0 to 1. Apply a sigmoid to logits.")
        else:
            rows.append(Row(line, image_id, value.concepts(threshold) if isinstance(value, Tags) else value))
    reasons = list(gaps)
    for reason in reasons[:_REASONS_SHOWN]:
        warn(f"{at_lines(table.path, gaps[reason])}: {reason} was skipped.")
    if lines := sorted(line for reason in reasons[_REASONS_SHOWN:] for line in gaps[reason]):
        warn(f"{at_lines(table.path, lines)}: further rows without a value were skipped.")
    if not rows:
        raise InputError(f"{table.path} has no rows with a value. Check the program that wrote it.")
    return rows
