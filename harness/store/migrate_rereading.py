"""Part of the migration: the faults that show only when a run's files are read again, by today's readers.

Earlier releases guessed a gold column, overlooked a patient column, scored blank references, misread some CSV files and
encodings, drew some DICOM files wrongly, and ranked rows that had learned from their split. They recorded none of that.
"""

import io
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, redirect_stderr, suppress
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from ..data.dataset import Dataset
from ..data.files.values import Label
from ..data.gold_file import GOLD, reopen
from ..data.images.file_names import id_of_file
from ..data.overlap import overlap_of
from ..data.run_file import Reading
from ..data.split import Absent, Split, field_digest
from ..disk.writing import digest
from ..errors import HarnessError, InputError
from .damage import Damaged
from .gold import read_gold
from .records import Evaluation, RunRecord
from .run_folder import Run
from .workspace import Workspace

_READING_FLAGS = ("--gold-column", "--gold-id-column", "--gold-split", "--group-column")
_READING_SWITCHES = ("--by-line", "--several-references", "--free-labels")


class Rereading:
    """Opens each dataset once, in a rehearsal of the workspace, so that no `dev` is drawn there."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._held = workspace, ExitStack()
        self._datasets: dict[tuple[str, ...], Dataset] = {}
        self._overlaps: dict[tuple[str, ...], int] = {}

    def close(self) -> None:
        self._held.close()

    def differences(self, run: Run, evaluation: Evaluation) -> list[str]:
        """How today's reading differs from the one that was scored."""
        record = run.record
        gold: dict[str, Label] = {}
        with suppress(Damaged):
            gold = read_gold(self._workspace, evaluation.gold, record.images)
        # A file that is gone says nothing, and one that has changed gives a mark of its own.
        if not self._are_unchanged(evaluation.label_files):
            is_blank = _split_name(record, evaluation) == GOLD and any(value == "" for value in _plain(gold).values())
            return ["blank references were scored"] if is_blank else []
        try:
            with redirect_stderr(io.StringIO()):
                return list(self._differences(run, evaluation, gold))
        except InputError as error:
            names = [Path(path).name for path in [*evaluation.label_files, *record.sources]]
            if isinstance(error, Absent) or not any(name in str(error) for name in names):
                return []
            return [f"its files were read by a guess, which is now refused. {' '.join(str(error).split()).rstrip('.')}"]
        except (HarnessError, OSError):
            return []

    def overlap(self, record: RunRecord, evaluation: Evaluation) -> int:
        """How many of the run's images are shared with what it learned from, where its dataset is as it was."""
        if record.split == GOLD or not record.learned_from or not self._are_unchanged(evaluation.label_files):
            return 0
        key = evaluation.dataset_path, record.ids, *sorted(record.learned_from)
        if key not in self._overlaps:
            self._overlaps[key] = 0
            with suppress(HarnessError, OSError):
                with redirect_stderr(io.StringIO()):
                    dataset = self._dataset(record, evaluation)
                    split = dataset.split(record.split, record.task, record.limit)
                # Not silenced: it may have to read every image, and then shows its progress.
                if digest(split.ids)[:16] == record.ids:
                    self._overlaps[key] = overlap_of(dataset, split, record.learned_from).size
        return self._overlaps[key]

    def _differences(self, run: Run, evaluation: Evaluation, gold: dict[str, Label]) -> Iterator[str]:
        record, dataset = run.record, self._dataset(run.record, evaluation)
        split = dataset.split(_split_name(record, evaluation), record.task, record.limit)
        today = dict(zip(split.ids, getattr(split, record.task), strict=True))
        has_patients = split.groups is not None and len({*split.groups}) < len(split)
        if has_patients and evaluation.groups is None:
            yield "the column of patients was overlooked"
        elif gold.keys() & {*dataset.without_reference(split.name)} and record.task == "captions":
            yield "blank references were scored"
        elif gold and gold.keys() != today.keys():
            yield f"other images were taken for {split.name}"
        elif gold and _plain(gold) != _plain(today):
            yield "other text was taken for its gold"
        elif not record.lineage and self._was_misread(run, dataset, split):
            yield "its file of predictions was misread"
        elif record.pictures and _has_other_pictures(record, dataset, split):
            yield "some DICOM files were drawn wrongly"

    def _was_misread(self, run: Run, dataset: Dataset, split: Split) -> bool:
        record = run.record
        if not self._are_unchanged(record.sources):
            return False
        given = dict(pairwise(record.command))
        by_line = "--by-line" in record.command
        reading = Reading(
            record.task, column=given.get("--column"), id_column=given.get("--id-column"), by_line=by_line
        )
        today = _plain(reading.labels(Path(next(iter(record.sources))), dataset, split.name, record.limit).values)
        stored = _plain({row["id"]: row["value"] for row in run.predictions()})
        # A missing row was stored as empty.
        return any((today.get(image_id) or None) != (value or None) for image_id, value in stored.items())

    def _dataset(self, record: RunRecord, evaluation: Evaluation) -> Dataset:
        words = [*evaluation.arguments, *record.command]
        flags = [word for pair in pairwise(words) if pair[0] in _READING_FLAGS for word in pair]
        flags += [word for word in _READING_SWITCHES if word in words]
        kind = GOLD if _split_name(record, evaluation) == GOLD else ""
        key = evaluation.dataset_path, kind, *flags
        if key not in self._datasets:
            self._datasets[key] = reopen(evaluation.dataset_path, kind, flags, self._scratch)
        return self._datasets[key]

    def _are_unchanged(self, files: dict[str, str]) -> bool:
        with suppress(OSError, ValueError):
            if files and all(Path(path).is_file() for path in files):
                return self._scratch.fingerprints.of(list(files)) == list(files.values())
        return False

    @cached_property
    def _scratch(self) -> Workspace:
        scratch = self._held.enter_context(self._workspace.rehearsal())
        scratch.fingerprints = self._workspace.fingerprints
        return scratch


def _split_name(record: RunRecord, evaluation: Evaluation) -> str:
    """A stored run that was scored against a gold file keeps the name of its own split."""
    return GOLD if evaluation.gold_columns is not None else record.split


def _plain(labels: Mapping[str, Label]) -> dict[str, object]:
    """Without the spacing and order that no metric sees."""
    return {key: " ".join(value.split()) if isinstance(value, str) else {*value} for key, value in labels.items()}


def _has_other_pictures(record: RunRecord, dataset: Dataset, split: Split) -> bool:
    """Only DICOM is looked at, so that no large dataset of JPEG files is read for nothing."""
    if all(map(id_of_file, dataset.image_source(dataset.stored_in(split.name)).names.values())):
        return False
    if field_digest(split, "images") != record.pictures:
        return True
    learned = {name: record.learned_from.get(f"{name}.images") for name in dataset.split_names}
    return any(then and field_digest(dataset.split(name), "images") != then for name, then in learned.items())
