"""`harness submit`: from a stored run or a run file to the file that is sent."""

import os
from contextlib import suppress
from pathlib import Path

from ..console import say, warn
from ..data.dataset import BARE, Dataset, open_dataset
from ..data.files.labels import LabelFile, value_problem
from ..data.files.problems import counted, some
from ..data.files.submissions.editions import MEMBER, STATING_AN_EDITION, choose_edition
from ..data.files.submissions.writing import submission_bytes
from ..data.gold_file import GOLD
from ..data.run_file import Reading, match_to_split, warn_if_gold
from ..disk.writing import digest, write_output
from ..errors import InputError
from ..store.given_names import MAX_NAME
from ..store.lookup import find_runs, only_run, runs_named
from ..store.records import SubmissionForm
from ..store.runs import Run, list_runs
from ..store.workspace import Workspace
from .settings import load_settings

_SUBMITTED_SPLITS = ("test", BARE)


def submit(
    source: str,
    out: Path | None,
    data: str | None,
    split: str | None,
    images: str | None,
    protocol: str | None,
    reading: Reading,
) -> tuple[str, Run | None]:
    """Write the submission. Returns a description of it, and the stored run that it is of."""
    settings = load_settings(data=data, split=split, images=images)
    workspace = Workspace(settings.home)
    path, run, form, dataset = Path(source).expanduser(), None, None, None
    if _is_file(source, workspace):
        dataset, split = open_dataset(settings.data, workspace, settings.images), settings.split
        labels = reading.labels(path, dataset, split)
    else:
        run = _chosen_run(workspace, source, split, images)
        labels, split = _predictions(run, reading), run.record.split
        form = None if data or images else _imported_form(run)
        if form is None:
            images = images or run.record.environment.get("images_path")
            dataset = open_dataset(data or _dataset_of(run, workspace) or settings.data, workspace, images)
    if dataset:
        form = _form(dataset, split, labels.task)
        match_to_split(labels, dataset, split, form.ids, reading.allow_missing)
        warn_if_gold(source, labels.values, dataset.split(split, labels.task), labels.task)
    assert form is not None
    values = {image_id: labels.values.get(image_id, "" if labels.task == "captions" else []) for image_id in form.ids}
    missing = sum(image_id not in labels.values for image_id in form.ids)
    if missing and not reading.allow_missing:
        raise InputError(
            f"{source} has no prediction for {counted(missing, 'image')}. --allow-missing sends them empty."
        )
    edition = choose_edition(protocol, settings.protocol, form.protocol)
    out = out or Path("submission.zip" if edition.strict else MEMBER)
    _check_destination(out, [labels.path, *(dataset.layout.files if dataset else [])])
    zipped = out.suffix.lower() == ".zip"
    write_output(out, submission_bytes(values, labels.task, edition, zipped))
    if missing:
        warn(f"{counted(missing, 'image')} had no prediction and got an empty one.")
    if unlisted := [image_id for image_id in labels.values if image_id not in values]:
        warn(f"Left out, since ids.csv does not list them: {some(unlisted)}.")
    if labels.task == "concepts" and any(map(value_problem, values.values())):
        warn("Some concepts are not CUIs. The organizers take only those, and so `harness check` refuses this file.")
    if split in ("dev", "train"):
        again = "Evaluate the system" if run else "Predict the test images, and submit that file"
        warn(f"These are predictions for {split}, and the organizers expect test. {again} with --split test.")
    if zipped != edition.strict:
        wanted = f"a zip that holds only {MEMBER}" if edition.strict else "the CSV file itself"
        say(f"note: {edition.name} takes {wanted}. The ending of --out, .zip or .csv, chooses.")
    lines = [f"Wrote {out}: {labels.task} for the {counted(len(values), 'image')} of {form.title}, as {edition.name}."]
    if edition.name not in (protocol, settings.protocol, form.protocol):
        lines.append(f"The dataset states no edition, so the latest was assumed. {STATING_AN_EDITION}")
    if run and run.evaluations and all(each.protocol != edition.name for each in run.evaluations):
        lines.append(
            f"The run was scored under {run.evaluations[-1].protocol}, whose metrics are not {edition.name}'s."
        )
    return "\n".join(lines), run


def _is_file(source: str, workspace: Workspace) -> bool:
    path = Path(source).expanduser()
    if len(source) <= MAX_NAME and not path.is_file() and runs_named(list_runs(workspace, quiet=True), source):
        return False
    return os.path.exists(path) or (path.suffix[1:].isalpha() and "(" not in source)


def _chosen_run(workspace: Workspace, name: str, split: str | None, images: str | None) -> Run:
    runs = find_runs(workspace, name, BARE if images else split)
    if images:
        folder = str(Path(images).expanduser().resolve())
        runs = [run for run in runs if run.record.environment.get("images_path") == folder] or runs
    sent = [run for run in runs if run.record.split in _SUBMITTED_SPLITS]
    if len(runs) > 1 and len(sent) == 1 and not split and len({run.record.identity for run in runs}) == 1:
        say(f"note: {name} was run on several splits. Taking {sent[0].id}, on {sent[0].record.split}.")
        return sent[0]
    return only_run(runs, name)


def _form(dataset: Dataset, split: str, task: str) -> SubmissionForm:
    ids = list(dataset.order(split, task).ids)
    return SubmissionForm(ids=ids, title=dataset.title(split), protocol=dataset.stated_protocol(split))


def _imported_form(run: Run) -> SubmissionForm | None:
    if run.record.imported:
        with suppress(OSError, ValueError):
            return SubmissionForm.model_validate_json((run.folder / "submission.json").read_bytes())
    return None


def submission_form(workspace: Workspace, run: Run) -> SubmissionForm | None:
    """None where the run's dataset is gone, or has other images now."""
    record = run.record
    if record.imported:
        return _imported_form(run)
    with suppress(InputError, OSError):
        dataset = open_dataset(_dataset_of(run, workspace), workspace, record.environment.get("images_path"))
        if digest(dataset.split(record.split, record.task, record.limit).ids)[:16] == record.ids:
            return _form(dataset, record.split, record.task)
    return None


def _predictions(run: Run, reading: Reading) -> LabelFile:
    record = run.record
    if record.split == GOLD:
        raise InputError(f"{run.id} was scored with --gold, and has no dataset. Submit its run file, with --data.")
    if reading.column or reading.id_column or reading.by_line:
        raise InputError(f"{run.id} is a stored run, not a file. Leave out --column, --id-column and --by-line.")
    if reading.task not in (None, record.task):
        raise InputError(f"The run {run.id} has --task {record.task}, not {reading.task}. Choose another: harness runs")
    if not reading.allow_missing and (record.missing or record.limit == record.images):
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


def _check_destination(out: Path, inputs: list[Path]) -> None:
    if out.is_dir():
        raise InputError(f"{out} is a folder. Give --out a file name, such as submission.zip.")
    if out.exists() and any(out.samefile(path) for path in inputs):
        raise InputError(f"Writing {out} would overwrite an input. Choose another name with --out.")
