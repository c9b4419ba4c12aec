"""`harness.submit` and `harness.check`."""

import os
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..boards.finding import find_shown_run, run_marks
from ..boards.ranking import marked_boards
from ..console import warn
from ..data.dataset import BARE
from ..data.run_file import Reading, is_held
from ..errors import InputError
from ..execution.settings import load_settings
from ..execution.submitting import Destination, Submission, checked_submission, find_submitted_run, write_submission
from ..store.given_names import MAX_NAME
from ..store.lookup import runs_named
from ..store.runs import Run, list_runs
from ..store.workspace import Workspace
from .arguments import PathLike
from .results import RunName, run_name


def submit(
    run: RunName | PathLike | Any,
    out: PathLike | None = None,
    *,
    data: PathLike | None = None,
    split: str | None = None,
    images: PathLike | None = None,
    protocol: str | None = None,
    task: str | None = None,
    column: str | None = None,
    id_column: str | None = None,
    by_line: bool = False,
    allow_missing: bool = False,
    keep_thinking: bool = False,
    threshold: float | None = None,
    home: PathLike | None = None,
) -> Submission:
    """Write predictions as the file that the organizers ask for, as `harness submit` does.

    >>> harness.submit(harness.evaluate(predict, data="rocov2", split="test"), out="submission.zip")

    run: What `evaluate` or `score` returned, a stored run's name or id, a run file, or predictions in memory.
    out: By default submission.zip from 2025, and submission.csv before. Its ending chooses the form.
    data, split, images: Whose ids the file must hold. A stored run knows its own.
    protocol: The edition. By default the dataset's, or else the latest.
    allow_missing: Write an image without a prediction as empty.

    The other keywords say how to read the predictions, as for `score`. The result serves as the file's path.
    """
    destination = Destination(_as_text(data), split, _as_text(images), protocol, _as_text(home))
    reading = Reading(task, allow_missing, column, id_column, by_line, keep_thinking, threshold)
    source = _source(run, destination, by_line)
    return write_submission(source, None if out is None else Path(out).expanduser(), destination, reading)


def check(
    file: PathLike | RunName,
    *,
    data: PathLike | None = None,
    split: str | None = None,
    images: PathLike | None = None,
    protocol: str | None = None,
    task: str | None = None,
    home: PathLike | None = None,
) -> Submission:
    """Hold a submission against the organizers' rules, as `harness check` does. `InputError` lists what breaks them.

    >>> harness.check("submission.zip", data="rocov2", split="test")

    file: A zip or CSV file. What `submit` returned brings its own data, split and edition. For what `evaluate` or
        `score` returned, the file that `submit` would write is checked.
    data, split, images: Whose ids the file must hold.
    protocol: The edition. By default the dataset's, or else the latest.
    """
    given = Destination(_as_text(data), split, _as_text(images), protocol, _as_text(home))
    if isinstance(file, Submission):
        asked = {name: value for name, value in vars(given).items() if value is not None}
        return checked_submission(file.path, replace(file.destination, **asked), task or file.task)
    if isinstance(file, str | os.PathLike):
        return checked_submission(Path(file).expanduser(), given, task)
    with tempfile.TemporaryDirectory() as folder:
        written = write_submission(_source(file, given, by_line=False), None, given, Reading(task), Path(folder))
        checked = checked_submission(written.path, written.destination, written.task)
    return replace(checked, description=checked.description.replace(str(written.path), "Its file"))


def _source(given: object, destination: Destination, by_line: bool) -> object:
    """A stored run, a run file's `Path`, or the predictions themselves."""
    if is_held(given, by_line):
        return given
    if isinstance(given, list | tuple) and len(given) == 1:
        [given] = given
    if isinstance(given, os.PathLike):
        return Path(given).expanduser()
    workspace, name = Workspace(load_settings(home=destination.home).home), run_name(given)  # type: ignore[arg-type]
    if isinstance(given, str) and _is_file(name, workspace):
        return Path(name).expanduser()
    run = find_submitted_run(workspace, name, BARE if destination.images else destination.split, destination.images)
    if run.record.step is not None and not run.id.startswith(name):
        run = find_shown_run(workspace, name, run.record.split)
    _check_standing(workspace, run, name)
    return run


def _is_file(text: str, workspace: Workspace) -> bool:
    path = Path(text).expanduser()
    if len(text) <= MAX_NAME and not path.is_file() and runs_named(list_runs(workspace, quiet=True), text):
        return False
    return os.path.exists(path) or (path.suffix[1:].isalpha() and "(" not in text)


def _check_standing(workspace: Workspace, run: Run, name: str) -> None:
    """A name stands for the system as it is now, and an id for those very predictions."""
    marks = run_marks(workspace, marked_boards(workspace), run)
    if "superseded" in marks:
        warn(f"{name} is superseded: {marks['superseded']}. `harness runs` shows the current one.")
    elif "stale" in marks:
        problem = f"{name} is stale: {marks['stale']}. Make it again, and submit that: harness runs refresh"
        if not run.id.startswith(name):
            raise InputError(f"{problem}\nTo send the stored predictions as they are, give their id: {run.id}")
        warn(problem)


def _as_text(path: PathLike | None) -> str | None:
    return None if path is None else os.fspath(path)
