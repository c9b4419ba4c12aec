"""`harness submit`: from a stored run or a run file to the file that is sent."""

from pathlib import Path

from ..console import say, warn
from ..data.dataset import Dataset, open_dataset
from ..data.layouts import edition_of_id
from ..errors import InputError
from ..settings import load_settings
from ..store.disk import write_atomically
from ..store.naming import find_run
from ..store.runs import Run
from ..store.workspace import Workspace
from .editions import MEMBER, choose_edition
from .labels import LabelFile, read_labels
from .problems import counted
from .run_file import match_to_split
from .writing import submission_bytes


def submit(
    source: str,
    out: Path | None,
    data: str | None,
    split: str | None,
    protocol: str | None,
    task: str | None,
    allow_missing: bool,
) -> str:
    """Write the submission, and return a line that describes it."""
    settings = load_settings(data=data, split=split)
    workspace = Workspace(settings.home)
    path = Path(source).expanduser()
    if path.exists() or (path.suffix[1:].isalpha() and "(" not in source):
        labels, split = read_labels(path, task), settings.split
        dataset = open_dataset(settings.data, workspace)
    else:
        run = find_run(workspace, source, split)
        labels, split = _predictions(run, task, allow_missing), run.record.split
        dataset = open_dataset(data or _dataset_of(run, workspace) or settings.data, workspace)
    matched = match_to_split(labels, dataset, split, None, allow_missing)
    images = dataset.split(split, labels.task)
    edition = choose_edition(protocol, settings.protocol, stated_protocol(dataset, split))
    out = out or Path("submission.zip" if edition.strict else MEMBER)
    _check_destination(out, labels.path, dataset)
    zipped = out.suffix.lower() == ".zip"
    values = dict(zip(images.ids, matched.values, strict=True))
    write_atomically(out, submission_bytes(values, labels.task, edition, zipped))
    if matched.missing:
        warn(f"{counted(matched.missing, 'image')} had no prediction and got an empty one.")
    if zipped != edition.strict:
        wanted = f"a zip that holds only {MEMBER}" if edition.strict else "the CSV file itself"
        say(f"note: {edition.name} takes {wanted}. The ending of --out, .zip or .csv, chooses.")
    name = dataset.name + " (synthetic)" * dataset.synthetic
    return f"Wrote {out}: {labels.task} for the {counted(len(images), 'image')} of {name} {split}, as {edition.name}."


def stated_protocol(dataset: Dataset, split: str) -> str | None:
    """None where neither the dataset's description, its ids nor its file names tell."""
    return dataset._about.get("protocol") or edition_of_id(dataset.split(split).ids[0]) or dataset.layout.edition


def _predictions(run: Run, task: str | None, allow_missing: bool) -> LabelFile:
    record = run.record
    if task not in (None, record.task):
        raise InputError(f"The run {run.id} has --task {record.task}, not {task}. Choose another: harness runs")
    if not allow_missing and (record.missing or record.limit == record.images):
        cause = "lacks some predictions" if record.missing else f"was made with --limit {record.limit}"
        raise InputError(f"The run {run.id} {cause}. Run it in full, or pass --allow-missing to send the gaps empty.")
    if record.missing:
        warn(f"{counted(record.missing, 'image')} had no prediction when the run was scored, and stay empty.")
    if record.oracle:
        warn(f"The run {run.id} is an oracle: it used the gold labels of {record.split}, so it is not a fair entry.")
    rows = run.predictions()
    lines = {row["id"]: line for line, row in enumerate(rows, 1)}
    return LabelFile(run.folder / "predictions.jsonl", record.task, {row["id"]: row["value"] for row in rows}, lines)


def _dataset_of(run: Run, workspace: Workspace) -> str | None:
    path = run.evaluations[-1].dataset_path if run.evaluations else run.record.environment.get("dataset_path")
    if path and not Path(path).is_dir():
        if Path(path).parent.name == workspace.demo.name:
            return None
        raise InputError(f"The run {run.id} was made on {path}, which is gone. Give the dataset's folder with --data.")
    return path


def _check_destination(out: Path, source: Path, dataset: Dataset) -> None:
    if out.is_dir():
        raise InputError(f"{out} is a folder. Give --out a file name, such as submission.zip.")
    if out.exists() and any(out.samefile(path) for path in [source, *dataset.layout.files]):
        raise InputError(f"Writing {out} would overwrite an input. Choose another name with --out.")
