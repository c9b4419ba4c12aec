"""The shapes in which programs dump a table as JSON, each reduced to its rows."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ..errors import InputError
from .columns import Columns, plain_name
from .problems import excerpt, some

FORMS = 'Write {"some id": "its value", …}, or an object a row such as {"ID": …, "Caption": …}.'
_WRAPPERS = ("annotations", "results", "data", "rows", "outputs")


class Members(list[tuple[str, object]]):
    """An object's members in order. A dict would hide a repeated id."""

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(name for name, _ in self)


class Pair(NamedTuple):
    """An id and a value, neither with a name."""

    key: object
    value: object


def rows_in(document: object, columns: Columns, where: str) -> Iterator[Members | Pair]:
    if isinstance(document, Members):
        if (rows := _from_pandas(document, columns, where)) is not None:
            yield from rows
            return
        document = _inner_table(document, columns, where) or document
    if isinstance(document, Members) and columns.key_among(document.names) is None:
        if any(plain_name(name) in columns.values for name in document.names):
            raise _without_id(document, where)
        yield from (_keyed(key, value) if isinstance(value, Members) else Pair(key, value) for key, value in document)
    elif type(document) is list and (not document or isinstance(document[0], list)):
        yield from (_row(row, columns, f"{where}, entry {number}") for number, row in enumerate(document, 1))
    else:
        yield _row(document, columns, where)


def _row(row: object, columns: Columns, where: str) -> Members | Pair:
    if isinstance(row, Members):
        if columns.key_among(row.names) is not None:
            return row
        if len(row) == 1 and plain_name(row[0][0]) not in columns.values:
            return Pair(*row[0])
        raise _without_id(row, where)
    if isinstance(row, list) and len(row) == 2:
        return Pair(*row)
    raise InputError(f"{where}: no id and value were found. {FORMS}")


def _without_id(row: Members, where: str) -> InputError:
    names = some([excerpt(name) for name in row.names]) or "no members"
    return InputError(f"{where}: no id was found among {names}. Add the images' ids, or name theirs with --id-column.")


def _keyed(key: object, row: Iterable[tuple[str, object]]) -> Members:
    """The key may be the image's id or only the row's number, so it becomes one more column to choose from."""
    row = Members(row)
    taken = set(map(plain_name, row.names))
    name = "id" if "id" not in taken else "image_id"
    is_spare = "id" in taken and ("imageid" in taken or str(key).isdigit())
    return row if is_spare else Members([(name, key), *row])


def _from_pandas(document: Members, columns: Columns, where: str) -> list[Members | Pair] | None:
    """Its orientations "split" and "columns", and a list a column."""
    parts = dict(document)
    if type(names := parts.get("columns")) is list and type(data := parts.get("data")) is list:
        index = given if type(given := parts.get("index")) is list else list(map(str, range(len(data))))
        if len(index) != len(data) or not all(type(row) is list and len(row) == len(names) for row in data):
            raise InputError(f'{where}: "data" does not match "columns" and "index". Write the file again.')
        return [_keyed(key, zip(map(str, names), row, strict=True)) for key, row in zip(index, data, strict=True)]
    key = columns.key_among(document.names)
    named = [index for index, name in enumerate(document.names) if plain_name(name) in columns.values]
    first = document[named[0] if key is None else key][1] if named or key is not None else None
    if isinstance(first, Members):
        table = {name: dict(each) for name, each in document if isinstance(each, Members) and len(each) == len(first)}
        table = {name: each for name, each in table.items() if each.keys() == dict(first).keys()}
        if len(table) > 1:
            return [_keyed(row, ((name, each[row]) for name, each in table.items())) for row in first.names]
    elif type(first) is list and key is not None:
        lists = {name: each for name, each in document if type(each) is list}
        if len({len(each) for each in lists.values()}) > 1:
            sizes = some([f"{excerpt(name)} {len(each):,}" for name, each in lists.items()])
            raise InputError(f"{where}: the lists differ in length ({sizes}). Give each one entry an image.")
        return [Members(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]
    return None


def _inner_table(document: Members, columns: Columns, where: str) -> object:
    """COCO and others keep the rows under one name, beside details of the run."""

    def is_expected(name: str) -> bool:
        return plain_name(name) in (*_WRAPPERS, *columns.values)

    def is_table(name: str, value: object) -> bool:
        if not isinstance(value, list) or not value:
            return False
        if isinstance(value, Members):
            return is_expected(name) and columns.key_among(document.names) is None
        if isinstance(value[0], Members) and columns.key_among(value[0].names) is not None:
            return True
        is_wrapper = is_expected(name) and columns.key_among(document.names) is None
        return is_wrapper and isinstance(value[0], list)

    tables = {name: value for name, value in document if is_table(name, value)}
    tables = {name: value for name, value in tables.items() if is_expected(name)} or tables
    if len(tables) > 1:
        raise InputError(f"{where}: any of {some([excerpt(name) for name in tables])} could be meant. Keep one.")
    return next(iter(tables.values()), None)
