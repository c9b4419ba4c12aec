"""Python's own values as a table: mappings, lists, pandas, `datasets`, and the rows of a Parquet file."""

import math
import numbers
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ....errors import InputError
from .columns import Columns
from .json_rows import table_of
from .json_shapes import Pair, rows_in
from .nested import ABSENT, Members
from .rows import Tags
from .table import KEY, Table, named_columns

IN_MEMORY = Path("the table in memory")
"""What messages call predictions in memory. Each row's number, from 1, stands for its line."""
_DEEPEST = 50


def is_held(given: object, by_line: bool = False) -> bool:
    """Whether these are predictions themselves, and not the names of run files or of stored runs."""

    def names_a_run(each: object) -> bool:
        is_summary = isinstance(each, Mapping) and "run" in each and "scores" in each
        is_file = isinstance(each, str) and (not by_line or os.path.isfile(os.path.expanduser(each)))
        return is_summary or is_file or isinstance(each, os.PathLike)

    if isinstance(given, list | tuple):
        return not all(map(names_a_run, given))
    return not (isinstance(given, str) or names_a_run(given))


def held_table(held: Any, columns: Columns) -> Table:
    """Predictions in memory, as the table that a file of them would give."""
    # Neither library is imported, since both are optional.
    if hasattr(held, "iloc"):
        return _from_pandas(held, columns)
    if isinstance(getattr(held, "column_names", None), list):
        names = [name for name in held.column_names if "bytes" not in str(held.features.arrow_schema.field(name).type)]
        rows = held.with_format(None).select_columns(names)[:]
        return _from_columns(IN_MEMORY, names, (rows[name] for name in names))
    if not isinstance(held, Iterable) or isinstance(held, set | frozenset):
        raise InputError(f"Predictions cannot be a {type(held).__name__}. Give a dictionary from each id to its value.")
    if isinstance(held, Mapping):
        document: object = Members((_as_json(key, as_text=True), _as_json(value)) for key, value in held.items())
    else:
        document = [_as_json(row) for row in held]
    if type(document) is list and not any(isinstance(row, Members) for row in document) and columns.by_line:
        entries: list[Members | Pair] = [Pair(ABSENT, value) for value in document]
    elif type(document) is list and not all(isinstance(row, Members) or _is_pair(row) for row in document):
        raise _without_ids()
    else:
        entries = list(rows_in(document, columns, str(IN_MEMORY), alone=True))
    return table_of(entries, list(range(1, len(entries) + 1)), IN_MEMORY, columns)


def read_parquet(path: Path) -> Table:
    """Columns of images are not read."""
    import pyarrow
    from pyarrow.parquet import ParquetFile

    try:
        with ParquetFile(path) as file:
            names = [field.name for field in file.schema_arrow if "binary" not in str(field.type)]
            columns = [column.to_pylist() for column in file.read(names).columns]
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{path} cannot be read ({error}). Download it again.") from None
    return _from_columns(path, names, columns)


def _from_pandas(held: Any, columns: Columns) -> Table:
    """The index holds the ids, unless it only counts the rows or a column holds them."""
    counts_rows = type(held.index).__name__ == "RangeIndex" and held.index.name is None
    if held.ndim == 1:
        if counts_rows and not columns.by_line:
            raise _without_ids()
        keys = [ABSENT if counts_rows else _as_json(key, as_text=True) for key in held.index]
        pairs = [Pair(key, _as_json(value)) for key, value in zip(keys, held.tolist(), strict=True)]
        return table_of(pairs, list(range(1, len(pairs) + 1)), IN_MEMORY, columns)
    names = list(map(str, held.columns))
    cells = [held.iloc[:, index].tolist() for index in range(len(names))]
    is_chosen = held.index.name in columns.wanted
    if is_chosen or (not counts_rows and columns.key_among(names) is None):
        names, cells = [held.index.name if is_chosen else KEY, *names], [held.index.tolist(), *cells]
    return _from_columns(IN_MEMORY, names, cells)


def _from_columns(path: Path, names: list[str], columns: Iterable[list[object]]) -> Table:
    cells = [list(map(_as_json, column)) for column in columns]
    return Table(path, list(range(1, len(cells[0]) + 1)) if cells else [], named_columns(names, cells))


def _is_pair(row: object) -> bool:
    return type(row) is list and len(row) == 2 and isinstance(row[0], str)


def _without_ids() -> InputError:
    return InputError(
        "The predictions have no ids. Give a dictionary from each id to its value, or pass by_line=True if they are "
        "in the order of the split's ids."
    )


def _as_json(value: Any, as_text: bool = False, depth: int = _DEEPEST) -> Any:
    """As the JSON reader gives it, but for floats and a tagger's probabilities."""
    if not depth:
        raise InputError("The predictions are nested too deeply. Give a caption or a list of concepts for each id.")
    if isinstance(value, float) and not as_text:
        return None if math.isnan(value) else float(value)
    if isinstance(value, str | os.PathLike | numbers.Integral) and not isinstance(value, bool):
        return str(value)
    if hasattr(value, "tolist"):
        return _as_json(value.tolist(), as_text, depth - 1)
    if as_text:
        return str(value).removesuffix(".0")
    if hasattr(value, "confidence") and hasattr(value, "value"):
        chosen = _as_json(value.value, depth=depth - 1)
        return Tags(_probabilities(value.confidence) or {}, chosen) if type(chosen) is list else chosen
    if isinstance(value, Mapping):
        if (probabilities := _probabilities(value)) is not None:
            return Tags(probabilities)
        return Members((str(name), _as_json(inner, depth=depth - 1)) for name, inner in value.items())
    if isinstance(value, list | tuple | set | frozenset):
        items = sorted(value, key=str) if isinstance(value, set | frozenset) else value
        return [_as_json(item, depth=depth - 1) for item in items]
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    return str(value) if hasattr(value, "isoformat") else value


def _probabilities(mapping: Mapping[Any, Any]) -> dict[str, float] | None:
    """None unless every value is a number."""
    found = {}
    for concept, value in mapping.items():
        number = value.item() if getattr(value, "ndim", None) == 0 else value
        if not isinstance(number, float | int):
            return None
        found[str(concept)] = float(number)
    return found
