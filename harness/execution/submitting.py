"""From predictions to the file that is sent to the organizers, and checking such a file."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ..console import printable, say, warn
from ..data.dataset import BARE, Dataset, open_dataset
from ..data.files.labels import LabelFile, check_task, value_problem
from ..data.files.problems import counted, some
from ..data.files.submissions.checking import check_submission
from ..data.files.submissions.editions import MEMBER, STATING_AN_EDITION, choose_edition
from ..data.files.submissions.writing import submission_bytes
from ..data.files.thinking import answer_in, has_thinking
from ..data.gold_file import GOLD
from ..data.run_file import Reading, match_to_split, warn_if_gold
from ..disk.writing import digest, write_output
from ..errors import InputError
from ..store.lookup import find_runs, only_run
from ..store.outputs import check_output
from ..store.records import SubmissionForm
from ..store.runs import Run
from ..store.workspace import Workspace
from .settings import Settings, load_settings

_SUBMITTED_SPLITS = ("test", BARE)


@dataclass(frozen=True)
class Destination:
    """What a submission is for, as far as the user said it."""

    data: str | None = None
    split: str | None = None
    images: str | None = None
    protocol: str | None = None
    home: str | None = None

    @property
    def settings(self) -> Settings:
        return load_settings(data=self.data, split=self.split, images=self.images, home=self.home)


@dataclass(frozen=True)
class Submission:
    """A file for the organizers. It serves wherever a path does."""

    path: Path
    task: str
    images: int
    """How many it has a row for."""
    destination: Destination
    description: str

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        return printable(self.description)


def write_submission(
    source: object, out: Path | None, destination: Destination, reading: Reading, folder: Path = Path()
) -> Submission:
    """`source` is a stored run, a run file's `Path`, or predictions in memory. Without `out`, it goes to `folder`."""
    settings = destination.settings
    workspace, run = Workspace(settings.home), source if isinstance(source, Run) else None
    data, split, images, form = settings.data, settings.split, settings.images, None
    if run:
        split, images = run.record.split, destination.images or run.record.environment.get("images_path")
        labels = _predictions(run, reading)
        form = None if destination.data or destination.images else _imported_form(run)
        data = None if form else destination.data or _dataset_of(run, workspace) or data
    dataset = None
    if form is None:
        dataset = open_dataset(data, workspace, images)
        labels = labels if run else reading.labels(source, dataset, split)
        form = _form(dataset, split, labels.task)
        missing = match_to_split(labels, dataset, split, form.ids, reading.allow_missing).missing
        warn_if_gold(run.id if run else str(labels.path), labels.values, dataset.split(split, labels.task), labels.task)
    elif (missing := len(set(form.ids) - labels.values.keys())) and not reading.allow_missing:
        raise InputError(f"The run lacks {counted(missing, 'prediction')}. --allow-missing sends them empty.")
    values = {image_id: labels.values.get(image_id, "" if labels.task == "captions" else []) for image_id in form.ids}
    edition = choose_edition(destination.protocol, settings.protocol, form.protocol)
    out = out or folder / ("submission.zip" if edition.strict else MEMBER)
    check_output(out, workspace, [labels.path, dataset])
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
    if edition.name not in (destination.protocol, settings.protocol, form.protocol):
        lines.append(f"The dataset states no edition, so the latest was assumed. {STATING_AN_EDITION}")
    if run and run.evaluations and all(each.protocol != edition.name for each in run.evaluations):
        scored_under = run.evaluations[-1].protocol
        lines.append(f"The run was scored under {scored_under}, whose metrics are not {edition.name}'s.")
    settled = Destination(data, split, images if split == BARE else None, edition.name, destination.home)
    return Submission(out, labels.task, len(values), settled, "\n".join(lines))


def checked_submission(path: Path, destination: Destination, task: str | None) -> Submission:
    """Raises `InputError` with all that breaks the organizers' rules."""
    check_task(task)
    settings = destination.settings
    dataset = open_dataset(settings.data, Workspace(settings.home), settings.images)
    edition = choose_edition(destination.protocol, settings.protocol, dataset.stated_protocol(settings.split))
    verdict = check_submission(path, edition, task, lambda found: dataset.order(settings.split, found))
    target = dataset.title(settings.split)
    if verdict.problems:
        lines = [f"{path}, line {line}: {what}" if line else f"{path}: {what}" for line, what in verdict.summary()]
        heading = f"{counted(len(verdict.problems), 'problem')} as a {edition.name} submission for {target}."
        remedy = "`harness submit` rewrites any readable run file in the right form."
        raise InputError("\n".join([heading, *lines, remedy]))
    if not edition.strict:
        say(f"note: {edition.name} needs neither a header nor an order. --protocol clef2026 checks those too.")
    elif not edition.ordered:
        say(f"note: {edition.name} needs no order. --protocol clef2026 checks {verdict.order} too.")
    if edition.strict and not verdict.zipped:
        say(f"note: {edition.name} takes it as {MEMBER}, alone in a zip.")
    order = f", in {verdict.order}" if edition.ordered else ""
    rows = f"{verdict.task} for {verdict.rows:,} images of {target}{order}"
    description = f"{path} is a valid {edition.name} submission: {rows}."
    return Submission(path, verdict.task, verdict.rows, replace(destination, protocol=edition.name), description)


def find_submitted_run(workspace: Workspace, name: str, split: str | None, images: str | None) -> Run:
    """Of one system's runs on several splits, the one that the organizers expect."""
    runs = find_runs(workspace, name, split)
    if images:
        folder = str(Path(images).expanduser().resolve())
        runs = [run for run in runs if run.record.environment.get("images_path") == folder] or runs
    sent = [run for run in runs if run.record.split in _SUBMITTED_SPLITS]
    systems = {run.record.identity if run.record.step is None else name for run in runs}
    if len(runs) > 1 and len(sent) == 1 and not split and len(systems) == 1:
        say(f"note: {name} was run on several splits. Taking the run on {sent[0].record.split}.")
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
    if reading.column or reading.id_column or reading.by_line or reading.threshold:
        raise InputError(f"{run.id} is a stored run. Leave out --column, --id-column, --by-line and --threshold.")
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
    values = {row["id"]: row["value"] for row in rows}
    if record.task == "captions" and not (reading.keep_thinking or record.options.get("keep_thinking")):
        answers = {image_id: answer_in(str(text)) for image_id, text in values.items() if has_thinking(str(text))}
        if answers:
            say(f"note: The thinking was dropped from {counted(len(answers), 'caption')}. --keep-thinking keeps it.")
        # A reply that is all thinking is no prediction.
        values = {image_id: text for image_id, text in (values | answers).items() if text or image_id not in answers}
    return LabelFile(run.folder / "predictions.jsonl", record.task, values, lines)


def _dataset_of(run: Run, workspace: Workspace) -> str | None:
    path = run.evaluations[-1].dataset_path if run.evaluations else run.record.environment.get("dataset_path")
    if path and not Path(path).is_dir():
        if Path(path).parent.name == workspace.demo.name:
            return None
        raise InputError(f"The run {run.id} was made on {path}, which is gone. Give the dataset's folder with --data.")
    return path
