"""Predictions saved batch by batch, so that an interrupted run resumes."""

import contextlib
import json
import uuid
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import NotRequired, TypedDict, cast

from ..data.files.values import Label
from ..disk.cache import seal, unseal
from ..disk.writing import write_atomically
from ..plugins.system import Prediction

_EXTRAS = [field.name for field in fields(Prediction) if field.name != "value"]


class PredictionRow(TypedDict):
    """A line of predictions.jsonl."""

    id: str
    value: Label
    confidence: NotRequired[dict[str, float]]
    alternatives: NotRequired[list[str]]
    stats: NotRequired[dict[str, float]]


def to_row(image_id: str, prediction: Prediction) -> PredictionRow:
    """A prediction as it is stored, without the extras that it lacks."""
    extras = {name: value for name in _EXTRAS if (value := getattr(prediction, name))}
    return cast(PredictionRow, {"id": image_id, "value": prediction.value, **extras})


def from_row(row: PredictionRow) -> Prediction:
    """The prediction that a stored line holds."""
    return Prediction(row["value"], row.get("confidence", {}), row.get("alternatives", ()), row.get("stats", {}))


class _Batch(TypedDict):
    seconds: float
    rows: list[PredictionRow]


class SavedPredictions:
    """One system's predictions for one set of images, as far as they have got."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.by_id: dict[str, Prediction] = {}
        self.seconds = 0.0
        self._read: set[str] = set()

    def refresh(self) -> None:
        """Take in the batches that other processes have saved. A damaged one is simply predicted again."""
        for path in sorted(self.folder.glob("*.batch")):
            if path.name not in self._read:
                self._read.add(path.name)
                with contextlib.suppress(OSError):
                    if content := unseal(path.read_bytes()):
                        self._take(json.loads(content))

    def add(self, predictions: Mapping[str, Prediction], seconds: float) -> None:
        batch: _Batch = {"seconds": seconds, "rows": [to_row(*entry) for entry in predictions.items()]}
        name = f"{uuid.uuid4().hex}.batch"
        write_atomically(self.folder / name, seal(json.dumps(batch).encode()))
        self._read.add(name)
        self._take(batch)

    def _take(self, batch: _Batch) -> None:
        self.seconds += batch["seconds"]
        for row in batch["rows"]:
            self.by_id.setdefault(row["id"], from_row(row))
