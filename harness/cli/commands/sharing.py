"""The commands that move runs between workspaces."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ...console import say, warn
from ...errors import InputError
from ..output import print_wrapped
from ..standing import marks_by_run, open_workspace

if TYPE_CHECKING:
    from ...store.records import RunRecord

commands = typer.Typer()

_NO_GOLD = "Leave out the gold labels, the metrics' details, which can quote them, and oracle runs."


@commands.command()
def export(
    out: Annotated[Path, typer.Option("--out", metavar="FILE", help="The zip file to write.")],
    names: Annotated[list[str] | None, typer.Argument(metavar="RUN...", help="Run ids, names or labels.")] = None,
    every: Annotated[bool, typer.Option("--all", help="Every run that is not superseded.")] = False,
    split: Annotated[str | None, typer.Option("--split", metavar="NAME", help="Only the runs on this split.")] = None,
    models: Annotated[bool, typer.Option("--models", help="Also the fitted models that they were made with.")] = False,
    no_gold: Annotated[bool, typer.Option("--no-gold", help=_NO_GOLD)] = False,
) -> None:
    """Pack runs, with their repeats and scores, for another workspace."""
    from ...data.files.problems import counted
    from ...execution.submitting import submission_form
    from ...store.lookup import find_runs, listed_name, live_runs, repeats_of
    from ...store.records import SubmissionForm
    from ...store.runs import list_runs
    from ...store.sharing.exporting import Shared, export_runs, may_repeat_gold

    if bool(names) == every:
        raise InputError("Name the runs to export, or give --all. `harness runs` lists them.")
    workspace, out = open_workspace(), out.expanduser()
    stored = list_runs(workspace, quiet=not every)
    asked = [run for name in names for run in find_runs(workspace, name, split)] if names else live_runs(stored)
    runs = {each.id: each for run in asked if split in (None, run.record.split) for each in repeats_of(stored, run)}
    for run in [run for run in runs.values() if no_gold and may_repeat_gold(run.record)]:
        warn(f"{listed_name(run.record)} ({run.id}) saw the gold labels and may repeat them, so it is left out.")
        del runs[run.id]
    if not runs:
        raise InputError(f"There is no run to export{f' on {split}' * bool(split)}. `harness runs` lists them.")
    marks, shared = marks_by_run(workspace, runs.values()), {}
    forms: dict[tuple, SubmissionForm | None] = {}
    for run in runs.values():
        images = run.record.task, run.record.split, run.record.ids, run.record.environment.get("dataset_path")
        forms[images] = forms.get(images) or submission_form(workspace, run)
        shared[run.id] = Shared(submission=forms[images], stale=marks[run.id].get("stale"))
        if stale := shared[run.id].stale:
            warn(f"{listed_name(run.record)} ({run.id}) is stale, and stays marked: {stale}.")
    files = export_runs(workspace, shared, out, models, with_gold=not no_gold).files
    fitted = sum(name.startswith("models/") and name.split("/", 2)[2] == "model.json" for name in files)
    held = counted(len(runs), "run") + f" and {counted(fitted, 'fitted model')}" * models
    print_wrapped(f"Wrote {out}: {held}, {out.stat().st_size / 1e6:,.1f} MB.")
    scored = [(run, each) for run in runs.values() for each in run.evaluations]
    labelled = {
        f"{each.dataset} {run.record.split}": None for run, each in scored if f"gold/{each.gold}.jsonl" in files
    }
    if labelled:
        learned = " and what was learned from train" * models
        say(f"note: It holds the gold labels of {', '.join(labelled)}{learned}. --no-gold leaves the labels out.")
    elif scored:
        learned = " The models hold what was learned from train." * models
        say(f"note: It holds no gold labels, but each image's scores, which can hint at them.{learned}")


@commands.command("import")
def import_(
    file: Annotated[Path, typer.Argument(help="A file of `harness export`.")],
    data: Annotated[
        str | None, typer.Option("--data", metavar="DIR", help="The runs' dataset here, for reports that show images.")
    ] = None,
) -> None:
    """Add exported runs to this workspace. Nothing is run or replaced."""
    from ...data.dataset import BARE, open_dataset
    from ...disk.writing import digest
    from ...store.lookup import listed_name
    from ...store.sharing.receiving import import_runs

    workspace = open_workspace()
    dataset = open_dataset(data, workspace) if data else None

    def dataset_of(record: "RunRecord") -> str | None:
        if dataset is None or record.split == BARE:
            return None
        splits = [dataset.split(record.split, record.task, record.limit)] if record.split in dataset.split_names else []
        if any(digest(split.ids)[:16] == record.ids for split in splits):
            return str(dataset.root)
        warn(f"{record.run} was made on other images than the {record.split} of {data}, so it is not tied to it.")
        return None

    received = import_runs(workspace, file.expanduser(), dataset_of)
    for run, outcome in received.runs:
        print_wrapped(f"{run.id}  {run.record.split}  {listed_name(run.record)}: {outcome}", 0, 14)
    for name, outcome in received.models.items():
        print_wrapped(f"model  {name}: {outcome}")
