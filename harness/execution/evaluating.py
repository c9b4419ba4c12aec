"""`harness eval` and `harness suite`: plan, fit, predict, store and score a list of systems."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import partial

from ..console import say, warn
from ..data.dataset import BARE
from ..data.files.problems import some
from ..data.files.suspicions import suspicions
from ..data.images import check_images
from ..data.split import has
from ..errors import HarnessError, InputError
from ..plugins.system import Prediction
from ..store.runs import Run
from .job import Job, Outcome, needs_images
from .planning.node import Node
from .storing import PlannedRun

Asked = Mapping[Node, str | None]
"""Each run, with the name that the user gave it."""


def evaluate(job: Job, asked: Asked, keep_going: bool = False) -> dict[Node, Outcome]:
    """Make and score each run that is not stored. With `keep_going`, a run's failure is only noted in its outcome."""
    outcomes, runs = _Outcomes(asked, keep_going), _planned_runs(job, asked)
    planned = outcomes.each(asked, lambda node: _plan(job, runs[node]))
    missing = [node for node in planned if not outcomes[node].run]
    _score(job, outcomes, [node for node in planned if outcomes[node].run])
    for group in _sharing_work(job, missing):
        fitted = outcomes.each(group, job.runner.fit)
        outcomes.together(fitted, partial(_predict, job))
        stored = outcomes.each(fitted, lambda node: _store(job, runs[node]))
        _score(job, outcomes, stored)
    job.runner.finish()
    return outcomes


def _planned_runs(job: Job, asked: Asked) -> dict[Node, PlannedRun]:
    runs: dict[Node, PlannedRun] = {}
    for node, name in asked.items():
        runs[node] = PlannedRun(job, node, name, runs.get(node.repeated(0)) if node.repeat else None)
    return runs


class _Outcomes(dict[Node, Outcome]):
    """What has become of each run, as the steps of `evaluate` are taken."""

    def __init__(self, nodes: Iterable[Node], keep_going: bool) -> None:
        super().__init__({node: Outcome(node.title) for node in nodes})
        self._keep_going = keep_going

    def each(self, nodes: Iterable[Node], step: Callable[[Node], Run | None]) -> list[Node]:
        """The nodes for which the step succeeds. A run that it gives is the node's."""
        for node in (nodes := list(nodes)):
            try:
                self[node].run = step(node) or self[node].run
            except HarnessError as error:
                self.fail(node, error)
        return [node for node in nodes if not self[node].error]

    def together(self, nodes: list[Node], step: Callable[[list[Node]], object]) -> None:
        try:
            if nodes[1:]:
                step(nodes)
        except HarnessError:
            # The next step tries each alone, which tells the one that failed from the others.
            if not self._keep_going:
                raise

    def fail(self, node: Node, error: HarnessError) -> None:
        if not self._keep_going:
            raise error
        self[node].error = error
        say(f"error: {node.title}: {error}")


def check_askable(job: Job, node: Node) -> None:
    """Raise if the node is no system, or may not predict the job's split."""
    if node.task is None:
        raise InputError(f"{node.label} predicts nothing. It is a part; `harness systems` lists the systems.")
    learns_from_dev = any(field.startswith("dev.") for part in node.lineage for field in part.fields)
    if learns_from_dev and job.images(node).split not in ("test", BARE):
        raise InputError(f"{node.label} learns from dev, so it may predict only test. Use --split test.")


def _plan(job: Job, planned: PlannedRun) -> Run | None:
    """The stored run. If there is none, whatever would stop the work halfway is found out now."""
    node = planned.node
    check_askable(job, node)
    if _is_labelled(job, node):
        job.run_scorer(str(node.task))
    run = planned.find()
    if run is None:
        job.runner.check(node)
        if needs_images(node):
            check_images(job.images(node))
    return run


def _sharing_work(job: Job, nodes: list[Node]) -> list[list[Node]]:
    """Runs that are predicted together, such as a sweep of α. Two spellings of one run stay together."""
    by_key = defaultdict(list)
    for node in nodes:
        by_key[node.key].append(node)
    tasks = dict.fromkeys(node.task for node in nodes)
    groups = (group for task in tasks for group in job.runner.groups([node for node in nodes if node.task == task]))
    return [[node for member in group for node in by_key[member.key]] for group in groups]


def _predict(job: Job, nodes: list[Node]) -> list[list[Prediction]]:
    images = job.images(nodes[0])
    with job.claims.alone({job.runner.prediction_key(node, images) for node in nodes}, "making the same predictions"):
        return job.runner.predict(nodes, images)


def _store(job: Job, planned: PlannedRun) -> Run:
    node = planned.node
    [predictions] = _predict(job, [node])
    run = planned.store(predictions)
    rows = zip(job.images(node).ids, predictions, strict=True)
    captions = [(image_id, each.value) for image_id, each in rows if isinstance(each.value, str)]
    for what, ids in suspicions(captions, from_file=False).items():
        warn(f"{node.label}, {some(ids, 3)}: {what}.")
    return run


def _is_labelled(job: Job, node: Node) -> bool:
    return has(job.split(node.task), str(node.task))


def _score(job: Job, outcomes: _Outcomes, nodes: list[Node]) -> None:
    by_task: dict[str, dict[Node, Run]] = defaultdict(dict)
    for node, run in ((node, run) for node in nodes if (run := outcomes[node].run)):
        if _is_labelled(job, node):
            by_task[str(node.task)][node] = run
        else:
            say(f"The split has no gold {node.task} to score against. Next: harness submit {run.id}")
    for task, runs in by_task.items():
        for node, result in zip(runs, job.run_scorer(task).record(list(runs.values())), strict=True):
            if isinstance(result, HarnessError):
                outcomes.fail(node, result)
            else:
                outcomes[node].evaluation = result
