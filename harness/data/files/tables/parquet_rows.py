"""A gold file in Parquet, as the rows that JSON would give."""

from pathlib import Path

from ....errors import InputError
from .columns import Columns
from .dumps import Members
from .json_rows import Document, read_objects
from .rows import Table


def read_parquet(path: Path, columns: Columns) -> Table:
    """A row's number stands for its line. Columns of images are not read."""
    import pyarrow
    from pyarrow.parquet import ParquetFile

    try:
        with ParquetFile(path) as file:
            names = [field.name for field in file.schema_arrow if "binary" not in str(field.type)]
            rows = file.read(names).to_pylist()
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{path} cannot be read ({error}). Download it again.") from None
    documents = [Document(0, 0, number, [_members(row)]) for number, row in enumerate(rows, 1)]
    return read_objects(documents, "", path, columns.with_defaults("image_id" if "image_id" in names else None))


def _members(row: dict[str, object]) -> Members:
    return Members((name, _as_json(value)) for name, value in row.items())


def _as_json(value: object) -> object:
    if isinstance(value, dict):
        return _members(value)
    if isinstance(value, list):
        return list(map(_as_json, value))
    return None if value is None else str(value)
