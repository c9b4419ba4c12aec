"""`harness runs refresh`: making stored runs again, from today's code and data."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..console import say
from ..data.gold_file import GOLD_OPTIONS
from ..data.run_file import Reading
from ..errors import HarnessError
from ..store.given_names import name_scored
from ..store.records import Evaluation
from ..store.relabelling import whole_expression
from ..store.runs import Run
from .evaluating import evaluate
from .importing import score_files
from .job import Job, Outcome
from .opening import open_job
from .planning.node import Node
from .settings import Settings, load_settings

_DEFAULTS = {name: field.default for name, field in Settings.model_fields.items()} | asdict(Reading())
_SWITCHES = [name for name, default in _DEFAULTS.items() if isinstance(default, bool)]


def refresh(stale: Sequence[tuple[Run, Evaluation]], machine: dict[str, Any]) -> list[Outcome]:
    """Runs with the same settings are made together, so that a sweep shares its search. A failure stops no other."""
    together = defaultdict(list)
    for run, evaluation in stale:
        words = _flags(run, evaluation)
        together[(*words, "") if run.record.lineage else (*words, run.id)].append(run)
    outcomes = []
    for (*words, _), runs in together.items():
        try:
            outcomes += _make_again(runs, _by_name(words), machine)
        except (HarnessError, OSError) as error:
            outcomes += [_failure(run, error) for run in runs]
    return outcomes


def _flags(run: Run, evaluation: Evaluation) -> list[str]:
    """The stored ones after the system or the file, with the dataset's full path and without `--seeds`."""
    words = run.record.command[3 if run.record.lineage else 2 :]
    if "--seeds" in words:
        del words[words.index("--seeds") : words.index("--seeds") + 2]
    if "--data" in words:
        words[words.index("--data") + 1] = evaluation.dataset_path
    return [*words, *evaluation.arguments]


def _by_name(words: list[str]) -> dict[str, Any]:
    flags: dict[str, Any] = {}
    remaining = iter(words)
    for word in remaining:
        name = word.removeprefix("--").replace("-", "_")
        if name in ("plugin", "set"):
            flags.setdefault(name, []).append(next(remaining))
        else:
            flags[name] = name in _SWITCHES or next(remaining)
    return flags


def _make_again(runs: list[Run], flags: dict[str, Any], machine: dict[str, Any]) -> list[Outcome]:
    general = {name: value for name, value in flags.items() if name in Settings.model_fields}
    # A flag that the run lacked stays unset, whatever harness.toml has gained since.
    optional = ("data", "limit", "models", "by_line", *GOLD_OPTIONS)
    unset = {name: _DEFAULTS[name] for name in optional if name not in flags}
    with open_job(load_settings(**general, **machine).model_copy(update=unset)) as job:
        if runs[0].record.lineage:
            return _evaluate(job, runs)
        reading = Reading(**{name: value for name, value in flags.items() if name not in general})
        outcomes = score_files(job, [Path(next(iter(runs[0].record.sources)))], reading)
        name_scored(job.workspace, [outcome.run for outcome in outcomes if outcome.run], [])
        return outcomes


def _evaluate(job: Job, runs: list[Run]) -> list[Outcome]:
    nodes: dict[Node, str | None] = {}
    failures = []
    for run in sorted(runs, key=lambda run: run.record.repeat):
        try:
            node = job.planner.resolve(run.record.label, repeat=run.record.repeat)
            if node.identity[:16] != run.record.identity:
                node = job.planner.resolve(whole_expression(run.record), repeat=run.record.repeat)
            nodes[node] = run.record.name
        except HarnessError as error:
            failures.append(_failure(run, error))
    return [*evaluate(job, nodes, keep_going=True).values(), *failures]


def _failure(run: Run, error: Exception) -> Outcome:
    say(f"error: {run.record.label} ({run.id}): {error}")
    return Outcome(run.record.label, error=error if isinstance(error, HarnessError) else HarnessError(str(error)))
