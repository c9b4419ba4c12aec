"""A page's address, which holds all of its state."""

from collections.abc import Iterable, Sequence
from urllib.parse import urlencode

_KEPT_BETWEEN_PAGES = ("token", "board", "metric", "system", "pick")


class Address:
    """A path and its query. A field with an empty value is the same as none."""

    def __init__(self, path: str, fields: Iterable[tuple[str, str]]) -> None:
        self.path = path
        self.fields = [(name, value) for name, value in fields if value]

    def __str__(self) -> str:
        return f"{self.path}?{urlencode(self.fields, errors='backslashreplace')}"

    def all(self, name: str) -> list[str]:
        return list(dict.fromkeys(value for field, value in self.fields if field == name))

    def get(self, name: str) -> str:
        return next(iter(self.all(name)), "")

    def but(self, **changes: str | int | Sequence[str] | None) -> "Address":
        """The same page with other values. None takes a field out."""
        fields = [field for field in self.fields if field[0] not in changes]
        for name, values in changes.items():
            fields += [(name, str(each)) for each in ([values] if isinstance(values, str | int) else values or ())]
        return Address(self.path, fields)

    def to(self, path: str, **changes: str | int | Sequence[str] | None) -> "Address":
        """Another page, of the same board and systems."""
        return Address(path, [field for field in self.fields if field[0] in _KEPT_BETWEEN_PAGES]).but(**changes)

    def bare(self, path: str, **changes: str | int | Sequence[str] | None) -> "Address":
        """One that keeps only the token."""
        return Address(path, [("token", self.get("token"))]).but(**changes)

    def toggled(self, name: str, value: str) -> "Address":
        values = self.all(name)
        return self.but(**{name: [each for each in values if each != value] if value in values else [*values, value]})
