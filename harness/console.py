"""Messages and progress bars, all on standard error."""

import html
import re
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
LOG_EVERY_SECONDS = 30.0
REDRAW_EVERY_SECONDS = 0.5
_display: Any = None
_tasks: list["_Task"] = []


def printable(text: str) -> str:
    """Spell out the characters that a terminal would obey instead of showing."""
    return _CONTROL.sub(lambda match: ascii(match.group())[1:-1], text)


def say(message: str) -> None:
    """Print a line on standard error, clear of the results."""
    print(printable(message), file=sys.stderr, flush=True)


def warn(message: str) -> None:
    """Tell the user, on standard error, of something that may make a result other than they expect."""
    say(f"warning: {message}")


def warn_once(message: str, told: dict[str, object]) -> None:
    """`told` remembers the warnings that were given. Threads may share it, since setdefault is atomic."""
    mine = object()
    if told.setdefault(message, mine) is mine:
        warn(message)


@contextmanager
def progress(description: str, total: int) -> Iterator[Callable[[int], None]]:
    """Show a progress bar, and yield the function that advances it by a number of steps."""
    show = _bar if sys.stderr.isatty() else _reported
    with show(printable(description), total) as advance:
        yield advance


@contextmanager
def library_bars(wanted: bool) -> Iterator[type]:
    """A tqdm class for a library to draw with: only on a terminal, and cleared even if the library leaves it open."""
    from tqdm import tqdm

    opened: list[tqdm] = []

    class Bar(tqdm):
        def __init__(self, *arguments: Any, **keywords: Any) -> None:
            keywords.update(leave=False, disable=not (wanted and sys.stderr.isatty()))
            super().__init__(*arguments, **keywords)
            opened.append(self)

    try:
        with activity("Downloading") if wanted else nullcontext():
            yield Bar
    finally:
        for bar in reversed(opened):
            bar.close()


@contextmanager
def activity(description: str) -> Iterator[None]:
    """Work without steps to count. A log hears of it when it lasts."""
    with nullcontext() if sys.stderr.isatty() else _reported(description, None):
        yield


@dataclass(eq=False)
class _Task:
    """A piece of work in progress. Without a `total` it has no steps to count."""

    description: str
    total: int | None
    started: float
    done: int = 0
    first_step: tuple[float, int] | None = None
    last_step = 0.0

    def advance(self, steps: int) -> None:
        self.done, self.last_step = self.done + steps, time.monotonic()
        self.first_step = self.first_step or (self.last_step, self.done)

    def __str__(self) -> str:
        count = "" if self.total is None else f"{self.done}/{self.total} after "
        return f"{self.description}: {count}{_clock(time.monotonic() - self.started)}{self._left()}"

    def _left(self) -> str:
        """By the pace since the first step, which also paid for loading and warming up."""
        then, done_then = self.first_step or (0.0, self.done)
        if not self.total or self.done <= done_then:
            return ""
        return f", about {_clock((self.last_step - then) * (self.total - self.done) / (self.done - done_then))} left"


def _clock(seconds: float) -> timedelta:
    return timedelta(seconds=max(0, round(seconds)))


@contextmanager
def _reported(description: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Where there is no terminal, a thread reports on the work, since one step may take many minutes."""
    task, ended = _Task(description, total, time.monotonic()), threading.Event()
    report = _draw_in_notebook if _is_in_notebook() else _write_log_lines
    reporter = None if _tasks else threading.Thread(target=report, args=[ended], daemon=True)
    _tasks.append(task)
    try:
        if reporter:
            reporter.start()
        yield task.advance
    finally:
        _tasks.remove(task)
        ended.set()
        if reporter and reporter.is_alive():
            reporter.join()


def _is_in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return bool(ipython) and hasattr(ipython.get_ipython(), "kernel")  # type: ignore[union-attr]


def _draw_in_notebook(ended: threading.Event) -> None:
    """Plain HTML, which needs no widget library. It appears when the work lasts, and is erased when it ends."""
    output = None
    while not ended.wait(REDRAW_EVERY_SECONDS):
        tasks = _tasks[:]
        if shown := [task for task in tasks[1:] or tasks if task.total is not None or task is tasks[-1]]:
            bars = {"text/html": "".join(map(_html_bar, shown))}
            if output is None:
                output = sys.modules["IPython"].display.display(bars, raw=True, display_id=True)
            else:
                output.update(bars, raw=True)
    if output is not None:
        output.update({"text/plain": ""}, raw=True)


def _html_bar(task: _Task) -> str:
    count = "" if task.total is None else f' value="{task.done}" max="{task.total}"'
    return f"<div><progress{count}></progress> {html.escape(str(task))}</div>"


def _write_log_lines(ended: threading.Event) -> None:
    while not ended.wait(LOG_EVERY_SECONDS):
        tasks = _tasks[:]
        # The command's present stage, its outermost count, and what takes the time just now.
        shown = dict.fromkeys([*tasks[1:2], *[task for task in tasks if task.total is not None][:1], *tasks[-1:]])
        with suppress(OSError, ValueError):
            if shown:
                say("; ".join(map(str, shown)))


@contextmanager
def _bar(description: str, total: int) -> Iterator[Callable[[int], None]]:
    from rich import progress as bars
    from rich.console import Console
    from rich.table import Column

    global _display
    outermost = _display is None
    if outermost:
        _display = bars.Progress(
            bars.TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True, max_width=44)),
            bars.BarColumn(),
            bars.MofNCompleteColumn(),
            bars.TimeRemainingColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        _display.start()
    display = _display
    task = display.add_task(description, total=total)
    try:
        yield lambda steps: display.advance(task, steps)
    finally:
        display.remove_task(task)
        if outermost:
            display.stop()
            _display = None
