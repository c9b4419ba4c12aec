"""The mistakes of whole runs. Reading many thousands of captions takes seconds, so it happens in the background."""

import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from weakref import WeakKeyDictionary

from ...boards.model import Row
from ...execution.settings import Settings
from ...store.workspace import Workspace
from ..errors.mistakes import Mistakes
from ..errors.printing import Json
from ..errors.reader import Reader, open_reader
from ..errors.scorecard import scorecard_of
from ..pages.examples import Examples
from .background import Task, require_finished

TABLE_ROWS = 10
Key = tuple[str, ...]
"""Names a set of images, as ("modality", "ct", "mri") or ("missed", "C0040405") does."""


class Readings:
    """`serving` is held while a page is made."""

    def __init__(self, workspace: Workspace, settings: Settings, serving: threading.Lock) -> None:
        self._workspace, self._settings, self._serving = workspace, settings, serving
        self._mistakes: dict[tuple[str, ...], Task[Mistakes]] = {}
        self._reports: WeakKeyDictionary[Examples, dict[tuple[Row, ...], Task[Json]]] = WeakKeyDictionary()

    @cached_property
    def reader(self) -> Reader:
        return open_reader(self._workspace, self._settings)[0]

    def start(self, examples: Examples, row: Row) -> Task[Mistakes]:
        """The reading of the row's captions, which outlasts a change to the board."""
        key = row.run.record.predictions, row.evaluation.gold, row.evaluation.dataset_path
        if key not in self._mistakes:
            reader, gold, captions = self.reader, examples.gold_captions, list(map(str, examples.predictions(row)))

            def read(advance: Callable[[int], None]) -> Mistakes:
                def give_way(steps: int) -> None:
                    # A page would take twice as long beside a busy thread.
                    with self._serving:
                        advance(steps)

                return Mistakes(reader, captions, gold, give_way)

            self._mistakes[key] = Task(read, len(captions))
        return self._mistakes[key]

    def report(self, examples: Examples, rows: Sequence[Row]) -> Json:
        """What `harness errors` gives for one or two rows, without its examples. Raises `Unfinished` until then."""
        readings = {row.run.id: self.start(examples, row) for row in rows}

        def make(_: object) -> Json:
            read = {run: task.future.result() for run, task in readings.items()}
            # A run may also have been scored against other gold than this board's.
            runs = [replace(row.run, evaluations=[row.evaluation]) for row in rows]
            return scorecard_of(self._workspace, self._settings, runs, read=read).summary(TABLE_ROWS, examples=0)

        reports, key = self._reports.setdefault(examples, {}), tuple(rows)
        if key not in reports:
            reports[key] = Task(make, examples.board.images)
        require_finished([*readings.values(), reports[key]])
        return reports[key].future.result()

    def images(self, examples: Examples, rows: list[Row], key: Key) -> list[int]:
        """The positions at which any of the rows makes the mistake."""
        if examples.board.task == "concepts":
            return [position for row in rows for position in concept_mistakes(examples, row).get(key, ())]
        tasks = [self.start(examples, row) for row in rows]
        require_finished(tasks)
        positions: list[int] = []
        for mistakes in (task.future.result() for task in tasks):
            positions += (
                mistakes.images_with_sentence(key[-1]) if key[0] == "sentence" else mistakes.images.get(key, ())
            )
        return positions


def concept_mistakes(examples: Examples, row: Row) -> dict[Key, list[int]]:
    """The positions with any "wrong" or "missed" concept, and with each one."""
    images = defaultdict(list)
    for position, (said, gold) in enumerate(
        zip(examples.predictions(row), examples.context.concepts or (), strict=False)
    ):
        for kind, concepts in (("wrong", set(said).difference(gold)), ("missed", set(gold).difference(said))):
            if concepts:
                images[kind,].append(position)
            for concept in concepts:
                images[kind, concept].append(position)
    return dict(images)
