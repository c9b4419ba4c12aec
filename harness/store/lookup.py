"""What runs are called, and finding one by what the user calls it."""

import difflib
import re

from ..errors import InputError
from ..plugins.expression import parse, render
from .runs import Run, RunRecord, current_evaluations, list_runs, read_run
from .workspace import Workspace


def display_name(record: RunRecord) -> str:
    """What boards and messages call a run: its name, or else its label."""
    return record.name or display_label(record)


def listed_name(record: RunRecord) -> str:
    """For a list in which repeats and steps stand apart."""
    name = display_name(record)
    if record.step is not None:
        name += f" [step {record.step}]"
    return f"{name} [repeat {record.repeat}]" if record.repeat else name


def display_label(record: RunRecord) -> str:
    """The label, with the size if it is the paper's, and with α even where it is the default."""
    label = with_alpha(record.label, record.options.get("alpha"))
    return f"{label} [paper size]" if record.models == "paper" else label


def with_alpha(label: str, alpha: object) -> str:
    """The label with α spelled out, if the system has one."""
    if alpha is not None and without_alpha(label) == label:
        name, _, arguments = label.removesuffix(")").partition("(")
        listed = [f"alpha={alpha}", arguments] if re.match(r"\w+=", arguments) else [arguments, f"alpha={alpha}"]
        label = f"{name}({', '.join(filter(None, listed))})"
    return label


def without_alpha(label: str) -> str:
    """Without the system's own α. That of a system nested in it stays."""
    for match in re.finditer(r"(?<=\()alpha=[^,()]*,? ?|, ?alpha=[^,()]*", label):
        before = label[: match.start()]
        if before.count("(") - before.count(")") == 1:
            return (before + label[match.end() :]).replace("()", "")
    return label


def is_run_id(text: str) -> bool:
    """Whether the text has the form of a run's id, or of its start."""
    return bool(re.fullmatch("[0-9a-f]{6,12}", text))


def find_runs(workspace: Workspace, name: str, split: str | None = None) -> list[Run]:
    """The runs with this id, name, start of an id, label or system, on `split` if it has any.

    Anything but an id gives only the first of a system's repeats, and the last of its steps.
    """
    by_id = [folder for folder in workspace.runs.glob("[!.]*/") if len(name) >= 4 and folder.name.startswith(name)]
    runs = [] if by_id and is_run_id(name) else list_runs(workspace, quiet=bool(by_id))
    matches = _called(runs, name, split) or [read_run(folder, workspace) for folder in by_id]
    matches = matches or _labelled(runs, name, split)
    if not matches:
        names = {run.record.name for run in runs if run.record.name}
        near = "".join(f" Did you mean {each}?" for each in difflib.get_close_matches(name, names, 1))
        raise InputError(f"There is no run {name!r} in {workspace.root}.{near} `harness runs` lists them.")
    if len(matches) == 1 and split not in (None, matches[0].record.split):
        raise InputError(
            f"{name} was run on {matches[0].record.split}, not {split}. Leave out --split, or run it there."
        )
    return matches


def find_run(workspace: Workspace, name: str, split: str | None = None) -> Run:
    """The one run that `find_runs` gives."""
    return only_run(find_runs(workspace, name, split), name)


def only_run(matches: list[Run], name: str) -> Run:
    """The only match. Several are refused, and listed."""
    if len(matches) > 1:
        places = _places_of(matches)
        choices = "".join(f"\n  {run.id}  {places[run.id]}  {_name_and_label(run.record)}" for run in matches)
        remedy = "Give one's id, or --split" if len({run.record.split for run in matches}) > 1 else "Give one's id"
        raise InputError(f"{name!r} could be several runs. {remedy}:{choices}")
    return matches[0]


def _places_of(runs: list[Run]) -> dict[str, str]:
    """What each run was made on: its split, with its limit, and its dataset or gold file where those differ."""
    data = {run.id: ", ".join({each.dataset_path: None for each in run.evaluations}) for run in runs}
    places = {}
    for run in runs:
        places[run.id] = run.record.split
        if len({*data.values()}) > 1 and data[run.id]:
            places[run.id] += f" of {data[run.id]}"
        if run.record.limit:
            places[run.id] += f" (first {run.record.limit:,})"
    return places


def _name_and_label(record: RunRecord) -> str:
    return f"{record.name}: {display_label(record)}" if record.name else display_label(record)


def repeats_of(runs: list[Run], run: Run) -> list[Run]:
    """The run with its other repeats, in order."""
    others = [each for each in runs if each.record.seed_group == run.record.seed_group and each.id != run.id]
    return sorted([run, *others], key=lambda each: each.record.repeat)


def family_of(runs: list[Run], run: Run) -> list[Run]:
    """All that the run's name stands for: its repeats, or the steps of its training."""
    if run.record.step is None:
        return repeats_of(runs, run)
    steps = [each for each in runs if each.id != run.id and _training(each.record) == _training(run.record)]
    return sorted([run, *steps], key=lambda each: each.record.step or 0)


def _training(record: RunRecord) -> tuple[object, ...] | None:
    """Equal for the steps of one model on one set of images."""
    return None if record.step is None else (display_name(record), record.task, record.split, record.ids)


def runs_named(runs: list[Run], name: str, split: str | None = None) -> list[Run]:
    """Those that the user gave this name, on `split` if there are any. A superseded run only if no other has it."""
    named = [run for run in runs if run.record.name == name]
    named = [run for run in named if run.record.split == split] or named
    live = {run.id for run in live_runs(runs)} if named else set()
    return _one_a_family([run for run in named if run.id in live] or named)


def _called(runs: list[Run], name: str, split: str | None) -> list[Run]:
    """The runs with this name, and beside them any that the name would hide: those whose label it is."""
    named = runs_named(runs, name, split)
    splits = {run.record.split for run in named}
    unnamed = [run for run in live_runs(runs) if run.record.split in splits and not run.record.name] if named else []
    return named + _one_a_family([run for run in unnamed if name in (run.record.label, display_label(run.record))])


def _labelled(runs: list[Run], name: str, split: str | None) -> list[Run]:
    live = _one_a_family(live_runs(runs))
    for candidates in ([run for run in live if split in (None, run.record.split)], live):
        for called in (display_label, lambda record: record.label, lambda record: record.system):
            if found := [run for run in candidates if called(run.record).replace(" ", "") == name.replace(" ", "")]:
                return found
        if found := [run for run in candidates if _has_options(run.record, name)]:
            return found
    return []


def _has_options(record: RunRecord, name: str) -> bool:
    """Whether `name` is its system with some of its options. A label also spells out those of harness.toml."""
    try:
        call = parse(name)
    except InputError:
        return False
    stated = call.keywords.items()
    are_equal = (key in record.options and render(record.options[key]) == render(value) for key, value in stated)
    return call.name == record.system and not call.positional and all(are_equal)


def live_runs(runs: list[Run]) -> list[Run]:
    """Those that are not superseded."""
    current = {run.id for run, _ in current_evaluations(runs)}
    # Gold in another order is scored on a copy, which then stands for the run.
    scored = {_content(run.record) for run in runs if run.id in current}
    return [run for run in runs if run.id in current or not (run.evaluations or _content(run.record) in scored)]


def _content(record: RunRecord) -> tuple[object, ...]:
    return (
        record.identity,
        record.split,
        record.images,
        *(part.key for part in record.lineage[-1:]),
        record.environment.get("dataset_path"),
    )


def _one_a_family(runs: list[Run]) -> list[Run]:
    """One run for each family: its first repeat, or its last step."""

    def family(run: Run) -> object:
        return _training(run.record) or run.record.seed_group

    chosen = {family(run): run for run in sorted(runs, key=lambda run: (-run.record.repeat, run.record.step or 0))}
    return [run for run in runs if chosen[family(run)] is run]
