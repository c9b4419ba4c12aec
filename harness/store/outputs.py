"""The one guard on files that a command writes for the user: none may take the place of an input."""

import io
import os
from collections.abc import Iterable, Iterator
from contextlib import redirect_stderr, suppress
from pathlib import Path

from ..data.dataset import Dataset, open_dataset
from ..errors import InputError
from .runs import Run, list_runs
from .workspace import CONFIG_FILE, Workspace

Input = str | os.PathLike[str] | Dataset | None
"""A file, a folder with all that it holds, or a dataset. Text that names nothing on disk is passed over."""


def check_output(out: Path | None, workspace: Workspace, reads: Iterable[Input] = (), flag: str = "--out") -> None:
    """Refuse `out` if writing it would replace what this command `reads`, or anything that a stored run reads.

    harness.toml and the workspace's own files always count. Files are compared as the system knows them, so links and
    other spellings of a path make no difference.
    """
    if out is None:
        return
    out = out.expanduser()
    if out.is_dir():
        raise InputError(f"{out} is a folder. Give {flag} the name of a file.")
    # A missing folder on the way is made when writing, after which "new/../gold.csv" is gold.csv.
    target = Path(os.path.realpath(out))
    if any(_is_same(place, own) for own in workspace.own_paths for place in (target, *target.parents)):
        raise InputError(f"{out} lies among the workspace's own files. Give {flag} a file outside {workspace.root}.")
    if target.is_file() and (reader := _reader_of(target, workspace, reads)):
        raise InputError(f"{flag} would overwrite {out}, which {reader} reads. Choose another name.")


def _reader_of(file: Path, workspace: Workspace, reads: Iterable[Input]) -> str | None:
    if any(_holds(each, file) for each in [CONFIG_FILE, *reads]):
        return "this command"
    if file.stat().st_nlink > 1 and any(_holds(own, file) for own in workspace.own_paths):
        return "the workspace"
    runs = list_runs(workspace, quiet=True)
    readers = {path: run for run in runs for path in _paths_read_by(run)}
    for path, run in readers.items():
        if _holds(path, file):
            return f"the run {run.id}"
    dataset_readers = {place: run for run in runs for place in _datasets_of(run)}
    for (path, bare_images), run in dataset_readers.items():
        if _holds(_opened(path, bare_images, workspace), file):
            return f"the run {run.id}"
    return None


def _paths_read_by(run: Run) -> Iterator[str]:
    """Whatever in its records may be a path, but for its dataset."""
    record = run.record
    yield from record.sources
    for part in record.lineage:
        yield from _texts_in(part.options)
    yield from (path for evaluation in run.evaluations for path in evaluation.label_files)
    for word in [*record.command, *(word for evaluation in run.evaluations for word in evaluation.arguments)]:
        # A file that a flag names, or the value in `--set metric.model=FOLDER`.
        yield word if os.path.isfile(word) else word.partition("=")[2]


def _texts_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(item)


def _datasets_of(run: Run) -> set[tuple[str, str | None]]:
    environment = run.record.environment
    paths = {environment.get("dataset_path"), *(evaluation.dataset_path for evaluation in run.evaluations)}
    return {(path, environment.get("images_path")) for path in paths if path}


def _opened(path: str, bare_images: str | None, workspace: Workspace) -> Input:
    """The dataset. Where it no longer opens as one, all that lies there counts."""
    with suppress(InputError, OSError), redirect_stderr(io.StringIO()):
        return open_dataset(path, workspace, bare_images)
    return path


def _holds(source: Input, file: Path) -> bool:
    if not source:
        return False
    paths = source.files() if isinstance(source, Dataset) else _files_at(os.path.expanduser(source))
    wanted = file.stat()
    for path in paths:
        # An option's text may be too long for a path, or hold what no path can.
        with suppress(OSError, ValueError):
            if os.path.samestat(os.stat(path), wanted):
                return True
    return False


def _files_at(path: str) -> Iterator[str]:
    yield path
    # An option such as ending="." is no reason to guard every file of the project.
    if os.path.isdir(path) and not Path.cwd().is_relative_to(os.path.realpath(path)):
        for folder, _, names in os.walk(path):
            yield from (os.path.join(folder, name) for name in names)


def _is_same(first: Path, second: Path) -> bool:
    try:
        return first.samefile(second)
    except OSError:
        return first == Path(os.path.realpath(second))
