"""Work that takes too long for a page to wait, such as reading many thousands of captions."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from typing import Any, Generic, TypeVar

T = TypeVar("T")
Advance = Callable[[int], None]


class Task(Generic[T]):
    """Starts `work` at once in a thread, and gives it a function to report its steps to."""

    def __init__(self, work: Callable[[Advance], T], steps: int = 1) -> None:
        self.future: Future[T] = Future()
        self.steps, self.steps_done = steps, 0
        # A daemon, so that Ctrl-C need not wait for it.
        threading.Thread(target=self._run, args=[work], daemon=True).start()

    def _run(self, work: Callable[[Advance], T]) -> None:
        try:
            self.future.set_result(work(self._advance))
        except Exception as error:
            self.future.set_exception(error)

    def _advance(self, steps: int) -> None:
        self.steps_done += steps


class Unfinished(Exception):
    """A page needs tasks that are still at work."""

    def __init__(self, tasks: Sequence[Task[Any]]) -> None:
        self.tasks = tasks

    @property
    def share_done(self) -> float:
        return sum(task.steps_done for task in self.tasks) / sum(task.steps for task in self.tasks)


def require_finished(tasks: Sequence[Task[Any]]) -> None:
    if not all(task.future.done() for task in tasks):
        raise Unfinished(tasks)


def wait_a_moment(tasks: Sequence[Task[Any]], seconds: float = 0.25) -> None:
    """Long enough for a small split, which then shows no progress bar."""
    wait([task.future for task in tasks], seconds)
