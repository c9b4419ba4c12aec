"""The shapes in which programs dump a table as JSON, each reduced to its rows."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, cast

from ....errors import InputError
from ..problems import excerpt, some
from ..values import is_plain_id, split_name
from .columns import Columns
from .dumps import dump_of
from .names import SPLIT_NAMES, plain_name
from .nested import ABSENT, Members, follow, is_path
from .table import JSON_FORMS

_WRAPPERS = ("annotations", "results", "data", "rows", "outputs")
_PARTS = ("train", "valid", "dev", "test", "restval")


class Pair(NamedTuple):
    """An id and a value, neither with a name."""

    key: object
    value: object


def rows_in(document: object, columns: Columns, where: str, alone: bool) -> Iterator[Members | Pair]:
    """`alone` where the document is the whole file, and not one line of several."""
    if isinstance(document, Members):
        if _is_surely_a_row(document, columns) or (columns.by_line and not alone and len(document) > 1):
            yield document
            return
        if (rows := _from_pandas(document, columns, where, alone)) is not None:
            yield from rows
            return
        document = _inner_table(document, columns, where) or document
    if isinstance(document, Members) and columns.key_among(document.names) is None:
        if _names_its_value(document, columns):
            yield _row(document, columns, where)
            return
        yield from (_keyed(key, value) if isinstance(value, Members) else Pair(key, value) for key, value in document)
    elif type(document) is list and (not document or isinstance(document[0], list) or (columns.by_line and alone)):
        yield from (_row(row, columns, f"{where}, entry {number}") for number, row in enumerate(document, 1))
    else:
        yield _row(document, columns, where)


def _is_surely_a_row(row: Members, columns: Columns) -> bool:
    """Whatever lists and objects it holds."""
    # The same names may head the columns of a whole table.
    if (dump := dump_of(row.names)) and any(isinstance(follow(row, name), str) for name in dump.members):
        return True
    return any(is_path(name) and follow(row, name) is not ABSENT for name in columns.wanted)


def _names_its_value(row: Members, columns: Columns) -> bool:
    """Rather than mapping ids to values."""
    few = row.names if len(row) < 50 else ()
    return any(plain_name(name) in columns.values for name in row.names) or any(map(columns.names_value, few))


def _row(row: object, columns: Columns, where: str) -> Members | Pair:
    if isinstance(row, Members):
        if columns.key_among(row.names) is not None or _is_surely_a_row(row, columns):
            return row
        if len(row) == 1 and not _names_its_value(row, columns) and (not columns.by_line or is_plain_id(row[0][0])):
            return Pair(*row[0])
        if columns.by_line:
            return row
        raise columns.without_id(row.names, where)
    if isinstance(row, list) and len(row) == 2 and (not columns.by_line or is_plain_id(str(row[0]))):
        return Pair(*row)
    if columns.by_line:
        return Pair(ABSENT, row)
    remedy = " Or pair rows that have no ids with --by-line." if columns.has_flags else ""
    raise InputError(f"{where}: no id and value were found. {JSON_FORMS}{remedy}")


def _keyed(key: object, row: Iterable[tuple[str, object]]) -> Members:
    """The key may be the image's id or only the row's number, so it becomes one more column to choose from."""
    row = Members(row)
    taken = set(map(plain_name, row.names))
    name = "id" if "id" not in taken else "image_id"
    is_spare = "id" in taken and ("imageid" in taken or str(key).isdigit())
    return row if is_spare else Members([(name, key), *row])


def _from_pandas(document: Members, columns: Columns, where: str, alone: bool) -> list[Members | Pair] | None:
    """Its orientations "split" and "columns", and a list a column."""
    parts = dict(document)
    if type(names := parts.get("columns")) is list and type(data := parts.get("data")) is list:
        index = given if type(given := parts.get("index")) is list else list(map(str, range(len(data))))
        if len(index) != len(data) or not all(type(row) is list and len(row) == len(names) for row in data):
            raise InputError(f'{where}: "data" does not match "columns" and "index". Write the file again.')
        return [_keyed(key, zip(map(str, names), row, strict=True)) for key, row in zip(index, data, strict=True)]
    key = columns.key_among(document.names)
    named = [index for index, name in enumerate(document.names) if plain_name(name) in columns.values]
    if columns.by_line and not named:
        named = [index for index, name in enumerate(document.names) if columns.names_value(name)]
    first = document[named[0] if key is None else key][1] if named or key is not None else None
    if isinstance(first, Members):
        table = {name: dict(each) for name, each in document if isinstance(each, Members) and len(each) == len(first)}
        table = {name: each for name, each in table.items() if each.keys() == dict(first).keys()}
        if len(table) > 1:
            return [_keyed(row, ((name, each[row]) for name, each in table.items())) for row in first.names]
    elif type(first) is list and (key is not None or (columns.by_line and alone and _holds_no_objects(first))):
        lists = {name: each for name, each in document if type(each) is list}
        if len({len(each) for each in lists.values()}) > 1:
            sizes = some([f"{excerpt(name)} {len(each):,}" for name, each in lists.items()])
            raise InputError(f"{where}: the lists differ in length ({sizes}). Give each one entry an image.")
        return [Members(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]
    return None


def _holds_no_objects(values: list[object]) -> bool:
    return not any(isinstance(value, Members) for value in values[:1])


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
        if isinstance(value[0], Members) and columns.by_line and split_name(name) in _PARTS:
            return True
        is_wrapper = is_expected(name) and columns.key_among(document.names) is None
        return is_wrapper and isinstance(value[0], list)

    tables = {name: value for name, value in document if is_table(name, value)}
    tables = {name: value for name, value in tables.items() if is_expected(name)} or tables
    is_parted = not columns.run and all(split_name(name) in _PARTS and type(tables[name]) is list for name in tables)
    if tables and is_parted:
        return [_in_part(row, name) for name, rows in tables.items() for row in cast(list, rows)]
    if len(tables) > 1:
        raise InputError(f"{where}: any of {some([excerpt(name) for name in tables])} could be meant. Keep one.")
    if is_coco(document) and "annotations" in tables and columns.wanted:
        return _with_their_images(cast(list, tables["annotations"]), follow(document, "images"), columns.wanted)
    return next(iter(tables.values()), None)


def _in_part(row: object, part: str) -> object:
    if isinstance(row, Members) and not any(plain_name(name) in SPLIT_NAMES for name, _ in row):
        row.append(("split", part))
    return row


def is_coco(document: object) -> bool:
    return follow(document, "annotations.0.image_id") is not ABSENT


def _with_their_images(annotations: list[object], images: object, wanted: list[str]) -> list[object]:
    """COCO keeps an image's file name and other details in a list of their own."""
    by_id = {str(follow(image, "id")): image for image in images} if type(images) is list else {}
    for row in annotations:
        if isinstance(row, Members) and isinstance(image := by_id.get(str(follow(row, "image_id"))), Members):
            row += [(name, value) for name, value in image if name in wanted and name not in row.names]
    return annotations
