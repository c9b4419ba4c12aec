"""A file's rows, whatever its format."""

import gc
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ...errors import InputError
from .tables.columns import Columns, GoldColumns, label_columns
from .tables.delimited import named_records, read_delimited
from .tables.json_rows import documents_in, is_json, named_objects, read_objects
from .tables.parquet_rows import read_parquet
from .tables.rows import NamedRow, Table
from .text import read_text


def read_table(path: Path, columns: Columns) -> Table:
    """The id and the value of each row."""
    if path.suffix == ".parquet" and columns.gold:
        table = read_parquet(path, columns)
    elif not (text := table_text(path)) or text.isspace():
        raise InputError(f"{path} is empty. Expected rows of {columns.header}.")
    elif is_json(text):
        table = read_objects(documents_in(text, path, columns), text, path, columns)
    else:
        table = read_delimited(text, path, columns)
    if not table.rows:
        raise InputError(f"{path} has no rows. Expected rows of {columns.header}.")
    return table


def read_rows(path: str | Path, header: Columns | None = None) -> list[NamedRow]:
    """Every cell of a table with a header, or of JSON objects, by its column's name. No column need hold ids.

    Below a title, the header is found by the names in `header`, or else by the usual ones of an id and a caption.
    """
    path, columns = Path(path), label_columns(None, GoldColumns(by_line=True, has_flags=False))
    text = table_text(path)
    with without_garbage_collection():
        if is_json(text):
            rows = named_objects(documents_in(text, path, columns), text, path, columns)
        else:
            rows = named_records(text, path, header or label_columns(None)) if text.strip() else []
    if not rows:
        raise InputError(f"{path} has no rows. Expected a line that names the columns, and a row an image below it.")
    return rows


def table_text(path: Path) -> str:
    """What is copied from a chat or a README comes between lines of backticks."""
    text = read_text(path)
    opening = re.match(r"\s*(```\w*) *\n", text)
    return text[: opening.start(1)] + text[opening.end(1) :].rstrip().removesuffix("\n```") if opening else text


@contextmanager
def without_garbage_collection() -> Iterator[None]:
    """Rows hold no cycles, and searching them for some again and again slows a large file."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
