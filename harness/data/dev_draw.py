"""The tenth of train that stands in for a dev split."""

from collections.abc import Iterable, Mapping, Sequence

from ..disk.formats import FORMAT, check_format
from ..disk.writing import digest, read_json, write_json
from ..errors import InputError
from .split import numbered
from .storage import Storage
from .stratify import stratify

DEV_SHARE = 0.1


class DevDraw:
    """Recorded when first drawn, so that correcting a label cannot move images between train and dev."""

    def __init__(self, workspace: Storage, ids: Iterable[str], groups: Mapping[str, str]) -> None:
        self._ids = sorted(ids)
        self._groups = numbered(groups.get(each, each) for each in self._ids) if groups else None
        self.path = workspace.splits / f"dev-{digest(self._ids, *filter(None, [self._groups]))[:16]}.json"

    def record(self, dataset: str, concepts: Mapping[str, Sequence[str]]) -> None:
        rows = [concepts.get(image_id, []) for image_id in self._ids]
        parts = stratify(rows, [1 - DEV_SHARE, DEV_SHARE], groups=self._groups)
        chosen = [image_id for image_id, part in zip(self._ids, parts, strict=True) if part]
        write_json(self.path, {"format": FORMAT, "dataset": dataset, "dev": chosen})

    def read(self) -> tuple[str | None, frozenset[str]]:
        """The name of the dataset that it was drawn for, and the ids."""
        try:
            record = read_json(self.path)
            check_format(record, self.path)
            return record.get("dataset"), frozenset(record["dev"])
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{self.path} is damaged. Restore it, or delete it to draw dev again.") from None
