"""A file as a table, whatever its format."""

import gc
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from ...errors import InputError
from .tables.columns import Columns, GoldColumns, label_columns
from .tables.delimited import read_delimited
from .tables.held import held_table, read_parquet
from .tables.json_rows import is_json, read_json_table
from .tables.table import Table, loose
from .text import read_text
from .values import Cell


def read_table(source: object, columns: Columns) -> Table:
    """`source` is a file's `Path`, or predictions in memory."""
    with without_garbage_collection():
        if not isinstance(source, Path):
            table = held_table(source, columns)
        elif source.suffix == ".parquet":
            table = read_parquet(source)
        elif not (text := table_text(source)) or text.isspace():
            raise InputError(f"{source} is empty. Expected rows of {columns.header}.")
        else:
            table = read_json_table(text, source, columns) if is_json(text) else read_delimited(text, source, columns)
    if not len(table):
        raise InputError(f"{table.path} has no rows. Expected rows of {columns.header}.")
    return table


def read_named_table(path: Path, header: Columns | None = None, wanted: str | None = None) -> Table:
    """A table whose columns all have names. None of them need hold ids.

    Below a title, the header is found by the names in `header`, or else by the usual ones and those in `wanted`.
    """
    usual = label_columns(None, GoldColumns(wanted, by_line=True, has_flags=False))
    columns = replace(header, asked=usual.asked) if header else replace(usual, header="named columns")
    table = read_table(path, replace(columns, needs_header=True))
    if table.header_line is None:
        raise InputError(f'{table.where}: expected an object a row, such as {{"id": …, "report": …}}.')
    return table


def read_rows(path: str | Path, header: Columns | None = None) -> list[tuple[int, dict[str, Cell]]]:
    """Each row of such a table: its line, and its cells by their columns' names."""
    table = read_named_table(Path(path), header)
    for name in table.names:
        table.check(name)
    rows = zip(table.lines, *table.cells.values(), strict=True)
    return [(line, dict(zip(table.cells, map(loose, cells), strict=True))) for line, *cells in rows]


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
