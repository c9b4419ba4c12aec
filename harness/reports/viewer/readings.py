"""The mistakes of whole runs. Reading many thousands of captions takes seconds, so it happens in the background."""

import threading
from collections import defaultdict
from concurrent.futures import Future
from functools import cached_property

from ...boards.model import Row
from ...execution.settings import Settings
from ...store.workspace import Workspace
from ..errors.mistakes import Mistakes
from ..errors.reader import Reader, open_reader
from ..pages.examples import Examples

Key = tuple[str, ...]
"""Names a set of images, as ("modality", "ct", "mri") or ("missed", "C0040405") does."""


class StillReading(Exception):
    """The page needs captions that are not read yet."""

    def __init__(self, readings: list["Reading"]) -> None:
        self.readings = readings

    @property
    def share_done(self) -> float:
        return sum(each.done for each in self.readings) / sum(each.total for each in self.readings)


class Reading:
    """One run's captions, as far as they are read."""

    def __init__(self, reader: Reader, examples: Examples, row: Row, serving: threading.Lock) -> None:
        self.mistakes: Future[Mistakes] = Future()
        self.done, self.total = 0, examples.board.images
        captions, gold = list(map(str, examples.predictions(row))), examples.context.gold_captions()

        def advance(steps: int) -> None:
            # Waits while a page is made, which would otherwise take twice as long.
            with serving:
                self.done += steps

        def read() -> None:
            try:
                self.mistakes.set_result(Mistakes(reader, captions, gold, advance))
            except Exception as error:
                self.mistakes.set_exception(error)

        # A daemon, so that Ctrl-C need not wait for it.
        threading.Thread(target=read, daemon=True).start()


class Readings:
    """`serving` is held while a page is made."""

    def __init__(self, workspace: Workspace, settings: Settings, serving: threading.Lock) -> None:
        self._workspace, self._settings, self._serving = workspace, settings, serving
        self._readings: dict[tuple[str, str], Reading] = {}

    @cached_property
    def reader(self) -> Reader:
        return open_reader(self._workspace, self._settings)[0]

    def start(self, examples: Examples, row: Row) -> Reading:
        key = row.run.record.predictions, row.evaluation.gold
        if key not in self._readings:
            self._readings[key] = Reading(self.reader, examples, row, self._serving)
        return self._readings[key]

    def of(self, examples: Examples, rows: list[Row]) -> dict[str, Mistakes]:
        """By run id. Raises `StillReading` until they are all there."""
        readings = {row.run.id: self.start(examples, row) for row in rows}
        if not all(each.mistakes.done() for each in readings.values()):
            raise StillReading(list(readings.values()))
        return {run: each.mistakes.result() for run, each in readings.items()}

    def images(self, examples: Examples, rows: list[Row], key: Key) -> list[int]:
        """The positions at which any of the rows makes the mistake."""
        if examples.board.task == "concepts":
            return [position for row in rows for position in concept_mistakes(examples, row).get(key, ())]
        return [
            position
            for mistakes in self.of(examples, rows).values()
            for position in (
                mistakes.images_with_sentence(key[-1]) if key[0] == "sentence" else mistakes.images.get(key, ())
            )
        ]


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
