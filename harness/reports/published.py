"""A paper's table as a sheet."""

from ..boards.model import Note
from ..boards.published import PublishedTable
from .names import usual_name
from .sheet import Column, Sheet
from .text import number


def published_sheet(table: PublishedTable, for_readers: bool = False) -> Sheet:
    rows = table.rows
    split = "split unstated" if table.split == "unstated" else table.split
    sizes = f"{table.images[table.split]:,} images"
    if any(column.startswith("dev ") for column in table.columns):
        sizes += f" (dev: {table.images['dev']:,})"
    title = " · ".join([f"Published: {table.source}, {table.name}", table.edition, split, table.task, sizes])
    keys = [Column("system", [row.system for row in rows], left=True)]
    headings = {name: " ".join(map(usual_name, name.split())) if for_readers else name for name in table.columns}
    columns = [Column(headings[name], [number(table.values(row)[name]) for row in rows]) for name in table.columns]
    if any(row.run for row in rows):
        keys.insert(0, Column("run", [row.run or "" for row in rows], left=True))
        columns.append(Column("official rank", [str(row.official_rank or "") for row in rows]))
    notes = ["Copied from the paper, not measured here, and not comparable with scores on other images.", *table.notes]
    return Sheet(title, keys, columns, list(map(Note, notes)), label=f"{table.source} {table.name}")
