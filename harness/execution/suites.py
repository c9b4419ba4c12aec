"""Suites: lists of runs in a TOML file."""

from dataclasses import dataclass, field
from importlib import resources
from pathlib import Path
from typing import Any

from ..console import say
from ..data.files.text import read_text
from ..data.files.toml import read_toml
from ..errors import HarnessError, InputError, suggest
from ..plugins.options import validate_options
from .evaluating import Asked
from .job import Job, Outcome
from .planning.asking import asked_runs
from .planning.node import Node
from .settings import Settings, load_settings


@dataclass
class Entry:
    """One [[run]] table of a suite. It may be a sweep."""

    system: str
    options: dict[str, Any]
    id: str | None
    paper: str | None
    """The system to use instead under `--models paper`."""
    place: str
    """The file and line, for messages."""
    name: object = None
    seeds: object = None
    error: HarnessError | None = None


@dataclass
class Suite:
    """A suite's file: its entries, and the settings that they share."""

    path: Path
    defaults: dict[str, Any]
    entries: list[Entry]
    paper: dict[str, dict[str, Any]]
    """Options by system that hold only under `--models paper`."""
    ids: dict[Node, str | None] = field(default_factory=dict)
    """Each planned run's id in the suite."""

    @property
    def failures(self) -> list[Outcome]:
        return [Outcome(entry.system, error=entry.error) for entry in self.entries if entry.error]

    def layers(self, models: str | None) -> list[tuple[str, dict[str, Any]]]:
        """Its settings, to lay over harness.toml. Those for paper size give way to the user's own."""
        shared = str(self.path), self.defaults
        if not self.paper or load_settings(shared, models=models).models != "paper":
            return [shared]
        users_options = load_settings().systems
        systems = {
            system: {name: value for name, value in options.items() if name not in users_options.get(system, {})}
            for system, options in self.paper.items()
        }
        return [shared, (str(self.path), {"systems": systems})]


def load_suite(name: str) -> Suite:
    """The suite in this file, or else the built-in one of this name."""
    folder = Path(str(resources.files("harness.leaderboards")))
    built_in = {path.stem: path for path in folder.glob("*.toml")}
    path = Path(name) if Path(name).is_file() else built_in.get(name)
    if path is None:
        raise InputError(f"There is no suite or file {name!r}. {suggest(name, built_in)}")
    defaults = read_toml(path)
    defaults.pop("description", None)
    runs, at_paper_size = defaults.pop("run", None), defaults.pop("paper", {})
    if not isinstance(at_paper_size, dict) or at_paper_size.keys() - {"systems"}:
        raise InputError(f"{path}: `paper` holds only tables of options, such as [paper.systems.instructblip].")
    paper_systems = dict(validate_options(Settings, at_paper_size, f"{path}, [paper]"))["systems"]
    if not runs or not isinstance(runs, list) or not all(isinstance(run, dict) for run in runs):
        raise InputError(f'{path} lists no runs. Add a [[run]] table for each, with a line such as system = "knn".')
    if "plugin" in defaults:
        files = defaults["plugin"]
        defaults["plugin"] = [path.parent / str(file) for file in (files if isinstance(files, list) else [files])]
    lines = read_text(path).split("\n")
    starts = [number for number, line in enumerate(lines, 1) if line.replace(" ", "").startswith("[[run]]")]
    entries = []
    for index, run in enumerate(runs):
        place = f"{path}:{starts[index]}" if len(starts) == len(runs) else f"{path}, run {index + 1}"
        if not isinstance(run.get("system"), str):
            raise InputError(f'{place}: this run names no system. Add a line such as system = "knn".')
        run_id = run.pop("id", None)
        system, paper = run.pop("system"), run.pop("paper", None)
        name_and_seeds = run.pop("name", None), run.pop("seeds", None)
        entries.append(Entry(system, run, run_id and str(run_id), paper and str(paper), place, *name_and_seeds))
    return Suite(path, defaults, entries, paper_systems)


def sweeps_of(job: Job, suite: Suite) -> list[Asked]:
    """The runs of each entry. One that names no valid system has none, and its failure is kept with it."""
    sweeps: list[Asked] = []
    for entry in suite.entries:
        system = entry.paper if entry.paper and job.settings.models == "paper" else entry.system
        try:
            sweeps.append(
                {} if entry.error else asked_runs(job.planner, system, entry.options, entry.name, entry.seeds)
            )
        except HarnessError as error:
            say(f"error: {entry.place}: {error}")
            entry.error = error
            sweeps.append({})
        for node in sweeps[-1]:
            suite.ids.setdefault(node, entry.id)
    return sweeps
