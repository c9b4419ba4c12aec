"""`--dry-run`: what a command would fit, predict, download and request, without doing any of it."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from ..data.split import has
from ..disk.writing import read_json
from ..errors import Unavailable
from ..plugins.options import Options, checkpoint_names
from ..store.damage import MALFORMED
from ..store.runs import intact_run, list_runs
from ..toolkit.checkpoints.finding import download_size
from ..toolkit.endpoint import EndpointOptions
from .choosing import Sweeps, is_choosing, merged, methods_of, rivals
from .evaluating import check_askable
from .job import Job
from .opening import open_on_split
from .planning.node import Node

Step = dict[str, Any]


def forecast(job: Job, sweeps: Sweeps) -> list[Step]:
    """A step for each model and each run. `seconds` is None unless the workspace has measured a like step."""
    asked, seen = sweeps(job), set[str]()
    if not is_choosing(job):
        return _Forecast(job, seen).steps(list(merged(asked)))
    with open_on_split(job, str(job.settings.choose_on)) as other:
        tried = list(rivals(sweeps(other)))
        steps = _Forecast(other, seen).steps(tried)
    methods = [method for sweep in asked for method in methods_of(sweep)]
    here = _Forecast(job, seen)
    steps += here.steps([node for method in methods if len(method) == 1 for node in method[0]])
    for method in (method for method in methods if len(method) > 1):
        for node in method[0]:
            title = f"the best of {len(method)} settings of {node.cls.name}" + node.title.removeprefix(node.label)
            steps.append(here.run(node, is_stored=False) | {"state": "to choose", "label": title})
    return steps


class _Forecast:
    """The steps of one job. `seen` holds the models and downloads that were listed already."""

    def __init__(self, job: Job, seen: set[str]) -> None:
        job.planner.download = False
        self._job, self._seen = job, seen
        self._runs = list_runs(job.workspace, quiet=True)

    def steps(self, nodes: Sequence[Node]) -> list[Step]:
        for node in nodes:
            check_askable(self._job, node)
        parts = [part for node in nodes for part in node.lineage if part.has_model and self._is_new(part.identity)]
        stored = {node: self._is_stored(node) for node in nodes}
        needed = {part.identity for node in nodes if not stored[node] for part in node.lineage}
        parts = [
            part for part in parts if part.identity in needed or _if_here(partial(self._job.runner.is_fitted, part))
        ]
        return [*map(self._model, parts), *(self.run(node, stored[node]) for node in nodes)]

    def _is_new(self, name: str) -> bool:
        is_new = name not in self._seen
        self._seen.add(name)
        return is_new

    def _is_stored(self, node: Node) -> bool:
        job = self._job
        if job.runner.predicts_anew(node):
            return False
        return bool(_if_here(lambda: intact_run(job.workspace, job.runner.run_key(node, job.images(node))[:12])))

    def _model(self, part: Node) -> Step:
        is_fitted = _if_here(lambda: self._job.runner.is_fitted(part))
        state = {True: "cached", False: "to fit", None: "to fit, after a download"}[is_fitted]
        step = self._step("model", state, part, [part.options])
        if is_fitted:
            return step
        served = [each for each in part.lineage[:-1] if _is_served(each.options)]
        splits = {field.partition(".")[0] for field in part.fields} & {*self._job.dataset.split_names}
        requests = len(served) * sum(len(part.training_split(name)) for name in splits) if served else 0
        return step | {"seconds": self._time_to_fit(part), "requests": requests}

    def run(self, node: Node, is_stored: bool) -> Step:
        job, task = self._job, str(node.task)
        images = job.images(node)
        metrics = job.metric_set_of(task).options_needed(task) if has(job.split(task), task) else []
        step = self._step(
            "run", "cached" if is_stored else "to predict", node, [p.options for p in node.lineage] + metrics
        )
        if is_stored:
            return step
        served = [
            part for part in node.lineage if _is_served(part.options) and self._is_new(part.identity + images.split)
        ]
        answered = sum(_if_here(partial(self._saved_count, part)) or 0 for part in served)
        requests = len(images) * (len(served) + sum(map(_is_served, metrics))) - answered
        return step | {"seconds": self._time_to_predict(node, len(images)), "requests": requests}

    def _saved_count(self, part: Node) -> int:
        saved = self._job.runner.saved(part, self._job.images(part))
        saved.refresh()
        return len(saved.by_id)

    def _step(self, kind: str, state: str, node: Node, options: Iterable[Options]) -> Step:
        names = [name for each in options for name in checkpoint_names(each) if self._is_new(name)]
        downloads = [{"name": name, "bytes": size} for name in names if (size := download_size(name)) != 0]
        split = self._job.settings.split if kind == "run" else None
        step = {"kind": kind, "state": state, "system": node.cls.name, "label": node.title, "split": split}
        return step | {"downloads": downloads, "requests": 0, "seconds": None}

    def _time_to_fit(self, part: Node) -> float | None:
        """That of the same options, but for the seed, on the same data."""
        wanted = part.for_fit(part.shown_options) | {"seed": None}
        for path in self._job.workspace.models.glob(f"{part.cls.name}-*/model.json"):
            with suppress(OSError, *MALFORMED):
                fit = read_json(path)
                if fit["options"] | {"seed": None} == wanted and fit["learned_from"] == part.data:
                    return fit["seconds"]
        return None

    def _time_to_predict(self, node: Node, images: int) -> float | None:
        """By the slowest run of the same systems and checkpoints. The runs of a sweep record only their shares."""
        systems, checkpoints = [p.cls.name for p in node.lineage], {n for p in node.lineage for n in p.checkpoint_names}
        rates = [
            record.seconds["predict"] / record.images
            for record in (run.record for run in self._runs if not run.record.imported)
            if [part.system for part in record.lineage] == systems and "predict" in record.seconds
            if checkpoints <= {value for part in record.lineage for value in map(str, part.options.values())}
        ]
        return round(max(rates) * images, 3) if rates else None


def _is_served(options: Options) -> bool:
    return isinstance(options, EndpointOptions) or bool(getattr(options, "url", None))


def _if_here(work: Callable[[], Any]) -> Any:
    """None where a key needs a checkpoint that is not downloaded."""
    try:
        return work()
    except Unavailable:
        return None
