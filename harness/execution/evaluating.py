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
from ..disk.writing import digest
from ..errors import HarnessError, InputError
from ..plugins.system import Prediction
from ..store.predictions import to_row
from ..store.runs import Run, amend, intact_run, save_run, watch_code
from .job import Job, Outcome
from .planning.node import Node
from .running.describing import data_paths, describe_run, guiding_tags

Asked = Mapping[Node, str | None]
"""Each run, with the name that the user gave it."""


def evaluate(job: Job, asked: Asked, keep_going: bool = False) -> dict[Node, Outcome]:
    """With `keep_going`, a run's failure is recorded in its outcome and the others go on."""
    outcomes = _Outcomes(asked, keep_going)
    planned = outcomes.each(asked, partial(_plan, job, asked))
    missing = [node for node in planned if not outcomes[node].run]
    _score(job, outcomes, [node for node in planned if outcomes[node].run])
    for group in _sharing_work(job, missing):
        fitted = outcomes.each(group, job.runner.fit)
        outcomes.together(fitted, partial(_predict, job))
        stored = outcomes.each(fitted, partial(_store, job, asked))
        _score(job, outcomes, stored)
    return outcomes


class _Outcomes(dict[Node, Outcome]):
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
    if node.task is None:
        raise InputError(f"{node.label} predicts nothing. It is a part; `harness systems` lists the systems.")
    learns_from_dev = any(field.startswith("dev.") for part in node.lineage for field in part.fields)
    if learns_from_dev and job.images(node).split not in ("test", BARE):
        raise InputError(f"{node.label} learns from dev, so it may predict only test. Use --split test.")


def _plan(job: Job, asked: Asked, node: Node) -> Run | None:
    """The stored run. If there is none, whatever would stop the work halfway is found out now."""
    check_askable(job, node)
    images, name = job.images(node), asked[node]
    if _is_labelled(job, node):
        job.run_scorer(str(node.task))
    if name:
        job.names.reserve(name, node.repeated(0).identity[:16], str(node.task), images.split, digest(images.ids)[:16])
    run_id = job.runner.run_key(node, images)[:12]
    job.keep_models(node)
    job.claims.keep(job.workspace.runs / run_id, job.runner.saved(node, images).folder)
    run = intact_run(job.workspace, run_id)
    if run is None:
        job.runner.check(node)
        check_images(images)
        return None
    watch_code(job.workspace, run, node.sources, node.versions)
    if run.record.imported:
        # Its key has just been worked out from the code and the data here.
        place = run.record.environment | data_paths(job.dataset, images)
        own = job.eval_arguments(node)
        amend(job.workspace, run, imported=False, stale_when_exported=None, command=own, environment=place)
    if name:
        job.names.give(run, name)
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


def _store(job: Job, asked: Asked, node: Node) -> Run:
    images, [predictions] = job.images(node), _predict(job, [node])
    rows = [to_row(*entry) for entry in zip(images.ids, predictions, strict=True)]
    record = describe_run(job.runner, node, images, predictions, job.eval_arguments(node))
    run = save_run(job.workspace, record, rows, guiding_tags(job.runner, node, images))
    job.names.give(run, asked[node])
    captions = [(row["id"], text) for row in rows if isinstance(text := row["value"], str)]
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
