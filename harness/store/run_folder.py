"""One stored run, and the files in its folder."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..disk.fingerprints import Fingerprints
from ..disk.writing import digest_bytes, parse_json_lines
from .damage import ABSENT, Damaged, Unreadable
from .predictions import PredictionRow
from .records import Evaluation, RunRecord, ScoreRecord, StoredFile


@dataclass
class Run:
    """A stored run: its folder, what ran, and each scoring of it. Its files are checked as they are read."""

    folder: Path
    record: RunRecord
    evaluations: list[Evaluation]

    @property
    def id(self) -> str:
        return self.record.run

    def predictions(self) -> list[PredictionRow]:
        """A row an image: "id", "value", and any of "confidence", "alternatives" and "stats"."""
        return parse_json_lines(self.read("predictions.jsonl", self.record.predictions))

    def per_image(self, score: ScoreRecord) -> list[float]:
        """The score of each image in the order of the predictions; NaN where it is left out."""
        return list(map(float, self.read(score.file, score.sha256).split()))

    def lines(self, stored: StoredFile) -> list[Any]:
        """The tags, or a score's statistics or details, in the order of the predictions."""
        return parse_json_lines(self.read(stored.file, stored.sha256))

    def files(self, evaluations: Iterable[Evaluation]) -> dict[str, str]:
        """The SHA-256 of each file that the record and these evaluations name."""
        files = {"predictions.jsonl": self.record.predictions}
        files |= {self.record.tags.file: self.record.tags.sha256} if self.record.tags else {}
        for evaluation in evaluations:
            files |= {evaluation.groups.file: evaluation.groups.sha256} if evaluation.groups else {}
            files |= {name: sha256 for score in evaluation.scores.values() for name, sha256 in score.files.items()}
        return files

    def read(self, name: str, sha256: str) -> bytes:
        try:
            content = (self.folder / name).read_bytes()
        except ABSENT as error:
            raise damaged_run(self.folder, f"{name}: {error.strerror}") from None
        except OSError as error:
            raise Unreadable(error, self.folder / name) from error
        if digest_bytes(content) != sha256:
            raise damaged_run(self.folder, f"{name} was changed")
        return content

    def verify(self, fingerprints: Fingerprints, evaluation: Evaluation) -> None:
        """As reading the predictions and the scores would, but only once while the files are unchanged."""
        files = self.files([evaluation])
        for (name, written), found in zip(files.items(), self._digests(fingerprints, files), strict=True):
            if found != written:
                raise damaged_run(self.folder, f"{name} was changed")

    def _digests(self, fingerprints: Fingerprints, names: Iterable[str]) -> list[str]:
        try:
            return fingerprints.of([self.folder / name for name in names])
        except OSError as error:
            raise Unreadable(error, self.folder) from error

    def summary(self, evaluation: Evaluation | None) -> dict[str, Any]:
        """The run as the JSON output and the Python API give it."""
        record = self.record
        scores = evaluation.scores if evaluation else {}
        return {
            "run": record.run,
            "system": record.system,
            "options": record.options,
            "task": record.task,
            "split": record.split,
            "images": record.images,
            "scores": {name: score.value for name, score in scores.items() if score.value is not None},
            "label": record.label,
            "dataset": evaluation.dataset if evaluation else None,
            "protocol": evaluation.protocol if evaluation else None,
            "synthetic": evaluation.synthetic if evaluation else False,
            "oracle": record.oracle,
            "partial": record.missing > 0,
            "stats": record.stats,
            "name": record.name,
            "repeat": record.repeat,
            "step": record.step,
            "overlap": record.overlap,
            "may_have_learned_split": record.may_have_learned_split,
            "without_reference": evaluation.without_reference if evaluation else 0,
            "seed_group": record.seed_group,
            "chosen_from": record.chosen.count if record.chosen else None,
            "covered": {name: score.covered for name, score in scores.items() if score.covered is not None},
        }


def damaged_run(folder: Path, reason: str) -> Damaged:
    """The error for a run whose files are not as they were written."""
    return Damaged(f"The run {folder} is damaged ({reason}). Run it again, or: harness runs remove {folder.name}")
