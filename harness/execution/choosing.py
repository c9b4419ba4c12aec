"""`--choose-on`: every setting of a method runs on one split, and only the best on the split that is reported."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean

from ..console import say
from ..errors import InputError
from ..store.records import Choice
from ..store.runs import amend
from .evaluating import Asked, evaluate
from .job import Job, Outcome
from .opening import open_on_split
from .ordering import choose
from .planning.node import Node

Sweeps = Callable[[Job], Sequence[Asked]]
"""The runs of each sweep that was asked for, as a job plans them."""


def evaluate_chosen(job: Job, sweeps: Sweeps, keep_going: bool = False) -> dict[Node, Outcome]:
    """`evaluate`, of only each method's best setting if the job has a split to choose on."""
    asked = sweeps(job)
    if not is_choosing(job):
        return evaluate(job, merged(asked), keep_going)
    methods = [method for sweep in asked for method in methods_of(sweep)]
    with open_on_split(job, str(job.settings.choose_on)) as other:
        tried = evaluate(other, rivals(sweeps(other)), keep_going)
    by_identity = {node.identity: outcome for node, outcome in tried.items()}
    winners: list[Asked] = []
    choices: dict[Node, Choice] = {}
    failures: dict[Node, Outcome] = {}
    for method in methods:
        trials = {node: by_identity[node.identity] for runs in method for node in runs} if len(method) > 1 else {}
        # The best of the settings that happened to run would pass for the best of all.
        if failed := {node: outcome for node, outcome in trials.items() if outcome.error}:
            failures |= failed
        elif trials:
            best, choice = _best(job, method, trials)
            winners.append(best)
            choices |= dict.fromkeys(best, choice)
        else:
            winners += method
    outcomes = evaluate(job, merged(winners), keep_going)
    for node, choice in choices.items():
        if run := outcomes[node].run:
            amend(job.workspace, run, chosen=choice)
    return failures | outcomes


def is_choosing(job: Job) -> bool:
    """Whether the settings are to be tried on another split than the one that is reported."""
    settings = job.settings
    if settings.choose_by and not settings.choose_on:
        raise InputError("--choose-by names the metric of --choose-on. Add --choose-on dev.")
    if settings.choose_on == settings.split:
        say(f"note: Every setting runs on {settings.split}. To run only the best on test, add --split test.")
    return settings.choose_on not in (None, settings.split)


def merged(sweeps: Sequence[Asked]) -> Asked:
    """The runs of all the sweeps, each once, under the first name that it was given."""
    runs: dict[Node, str | None] = {}
    for node, name in (entry for sweep in sweeps for entry in sweep.items()):
        runs[node] = runs.get(node) or name
    return runs


def methods_of(sweep: Asked) -> list[list[Asked]]:
    """A sweep's settings, each with its repeats. Those that see the gold compete only with each other."""
    by_oracle: dict[bool, dict[Node, dict[Node, str | None]]] = defaultdict(lambda: defaultdict(dict))
    for node, name in sweep.items():
        by_oracle[node.oracle][node.repeated(0)][node] = name
    return [list(settings.values()) for settings in by_oracle.values()]


def rivals(sweeps: Sequence[Asked]) -> Asked:
    """The runs of the methods that have more than one setting."""
    return merged([runs for sweep in sweeps for method in methods_of(sweep) if len(method) > 1 for runs in method])


def _best(job: Job, method: list[Asked], trials: Mapping[Node, Outcome]) -> tuple[Asked, Choice]:
    """By the mean over the repeats, and the first of equals."""
    split, first = str(job.settings.choose_on), next(iter(trials))
    scores = {node: outcome.evaluation.scores if outcome.evaluation else {} for node, outcome in trials.items()}
    values = {node: {name: s.value for name, s in each.items() if s.value is not None} for node, each in scores.items()}
    usable = [name for name in values[first] if all(name in each for each in values.values())]
    # A suite may hold both tasks, and the metric is of one.
    wanted = job.settings.choose_by
    metric = wanted if wanted and job.metric_task(wanted) == first.task else next(iter(usable), None)
    if metric not in usable or metric is None:
        raise InputError(
            f"Not every setting of {first.cls.name} has a {metric or 'score'} on {split}, so none can be chosen. "
            "Choose on a split with labels, and name a metric with --choose-by."
        )
    means = [fmean(values[node][metric] for node in runs) for runs in method]
    winner = choose(dict(enumerate(means)), scores[first][metric].higher_is_better) or 0
    best, score = method[winner], means[winner]
    say(f"Chose {next(iter(best)).label}: {metric}={score:.4f} on {split}, the best of {len(method)} settings.")
    return best, Choice(count=len(method), split=split, metric=metric)
