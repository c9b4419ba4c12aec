"""Messages and progress bars, all on standard error."""

import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_LOG_EVERY_SECONDS = 30
_display: Any = None


def printable(text: str) -> str:
    """Spell out the characters that a terminal would obey instead of showing."""
    return _CONTROL.sub(lambda match: ascii(match.group())[1:-1], text)


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def warn(message: str) -> None:
    say(f"warning: {message}")


@contextmanager
def progress(description: str, total: int) -> Iterator[Callable[[int], None]]:
    """Show a progress bar, and yield the function that advances it by a number of steps."""
    show = _bar if sys.stderr.isatty() else _log_lines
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
        yield Bar
    finally:
        for bar in reversed(opened):
            bar.close()


@contextmanager
def _log_lines(description: str, total: int) -> Iterator[Callable[[int], None]]:
    done, last = 0, time.monotonic()

    def advance(steps: int) -> None:
        nonlocal done, last
        done += steps
        if time.monotonic() - last > _LOG_EVERY_SECONDS:
            last = time.monotonic()
            say(f"{description}: {done}/{total}")

    yield advance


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
