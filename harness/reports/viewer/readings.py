"""The mistakes of whole runs. Reading a large split's captions takes a while, so it is done once, in the background."""

import json
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from ... import __version__
from ...boards.model import Row
from ...data.split import field_digest
from ...disk.writing import digest
from ...execution.settings import Settings
from ...store.workspace import Workspace
from ..errors.mistakes import Mistakes
from ..errors.printing import Json
from ..errors.reader import Reader, open_reader
from ..errors.scorecard import scorecard_of
from ..pages.examples import Examples
from .background import Advance, Task, require_finished

TABLE_ROWS = 10

Key = tuple[str, ...]
"""Names a set of images, as ("modality", "ct", "mri") or ("missed", "C0040405") does."""


class Readings:
    """Results are kept in the workspace's cache. `serving` is held while a page is made."""

    def __init__(self, workspace: Workspace, settings: Settings, serving: threading.Lock) -> None:
        self._workspace, self._settings, self._serving = workspace, settings, serving
        self._tasks: dict[str, Task[Any]] = {}
        self._read: dict[str, Mistakes] = {}

    @cached_property
    def _reader_and_signature(self) -> tuple[Reader, str]:
        return open_reader(self._workspace, self._settings)

    @property
    def reader(self) -> Reader:
        return self._reader_and_signature[0]

    def images(self, examples: Examples, rows: Sequence[Row], key: Key) -> list[int]:
        """The positions at which any of the rows makes the mistake. Raises `Unfinished` until they are known."""
        if examples.board.task == "concepts":
            return [position for row in rows for position in concept_mistakes(examples, row).get(key, ())]
        tasks = [self._reading(examples, row) for row in rows]
        require_finished(tasks)
        return [position for task in tasks for position in task.future.result().get("|".join(key), ())]

    def report(self, examples: Examples, rows: Sequence[Row]) -> Json:
        """What `harness errors` gives for one or two rows, without examples. Raises `Unfinished` until it is made."""
        readings = [self._reading(examples, row) for row in rows]
        keys = {row.run.id: self._key(examples, row) for row in rows}

        def make(_: Advance) -> Json:
            for task in readings:
                task.future.result()
            read = {run: self._read[key] for run, key in keys.items() if key in self._read}
            # A run may also have been scored against other gold than this board's.
            runs = [replace(row.run, evaluations=[row.evaluation]) for row in rows]
            return scorecard_of(self._workspace, self._settings, runs, read=read).summary(TABLE_ROWS, examples=0)

        seeds = [(seed.run.id, seed.label, seed.marks, seed.evaluation.time) for row in rows for seed in row.seeds]
        patients = examples.board.patients
        key = digest("error report", list(keys.values()), seeds, patients and patients.file.sha256)
        report = self._remembered(key, make, examples.board.images)
        require_finished([*readings, report])
        return report.future.result()

    def read_ahead(self, examples: Examples, rows: Sequence[Row]) -> None:
        """Start on these rows before their errors are asked for, unless other work is under way."""
        if all(task.future.done() for task in self._tasks.values()):
            for row in rows:
                self._reading(examples, row)

    def _reading(self, examples: Examples, row: Row) -> Task[dict[str, list[int]]]:
        """It gives the positions of each key's images, with the key's parts joined by "|"."""
        key = self._key(examples, row)

        def read(advance: Advance) -> dict[str, list[int]]:
            def give_way(steps: int) -> None:
                # A page would take twice as long beside a busy thread.
                with self._serving:
                    advance(steps)

            captions = list(map(str, examples.predictions(row)))
            mistakes = self._read[key] = Mistakes(self.reader, captions, examples.gold_captions, give_way)
            images = {"|".join(name): positions for name, positions in mistakes.images.items()}
            for sentence, *_ in mistakes.sentences(TABLE_ROWS):
                images[f"sentence|{sentence}"] = mistakes.images_with_sentence(sentence)
            return images

        return self._remembered(key, read, examples.board.images)

    def _key(self, examples: Examples, row: Row) -> str:
        """Of all that the row's mistakes depend on."""
        signature = self._reader_and_signature[1]
        concepts = [field_digest(examples.gold_captions, name) for name in ("concepts", "manual_concepts")]
        gold = row.evaluation.gold, concepts, examples.context.dataset is None
        return digest("mistakes", __version__, signature, row.run.record.predictions, gold)

    def _remembered(self, key: str, work: Callable[[Advance], Any], steps: int) -> Task[Any]:
        def from_cache_or_work(advance: Advance) -> Any:
            if (content := self._workspace.cache.get(key)) is None:
                content = json.dumps(work(advance)).encode()
                self._workspace.cache.put(key, content)
            return json.loads(content)

        if key not in self._tasks:
            self._tasks[key] = Task(from_cache_or_work, steps)
        return self._tasks[key]


def concept_mistakes(examples: Examples, row: Row) -> dict[Key, list[int]]:
    """The positions with any "wrong" or "missed" concept, and with each one."""
    images: dict[Key, list[int]] = defaultdict(list)
    for position, (said, gold) in enumerate(
        zip(examples.predictions(row), examples.context.concepts or (), strict=False)
    ):
        for kind, concepts in (("wrong", set(said).difference(gold)), ("missed", set(gold).difference(said))):
            if concepts:
                images[kind,].append(position)
            for concept in concepts:
                images[kind, concept].append(position)
    return dict(images)
