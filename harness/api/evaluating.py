"""`harness.evaluate`, `harness.suite` and `harness.fit`, and the forecast of what they would do."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from ..errors import HarnessError, InputError
from ..execution import forecast as forecasting
from ..execution.choosing import Sweeps, evaluate_chosen, merged
from ..execution.evaluating import Asked
from ..execution.job import Job, Outcome, summaries
from ..execution.opening import open_job, open_rehearsal
from ..execution.per_image import write_per_image
from ..execution.planning.asking import asked_runs
from ..execution.planning.flag_words import read_flags
from ..execution.settings import Settings, load_settings
from ..execution.suites import Suite, load_suite, sweeps_of
from ..plugins.callers_state import restoring_state
from ..plugins.given import FunctionFailed, options_of
from ..plugins.system import Part
from ..store.outputs import check_output
from .arguments import PathLike, Plugins, sort_plugins
from .results import Runs

System = str | type[Part] | Part | Callable[..., Any]
Result = TypeVar("Result")


class SuiteFailed(HarnessError):
    """Some runs of a suite failed. `runs` holds the others."""

    def __init__(self, labels: Sequence[str], exit_status: int, runs: Runs) -> None:
        super().__init__(f"{len(labels)} of the suite's runs failed: {'; '.join(labels)}")
        self.exit_status, self.runs = exit_status, runs


def evaluate(
    system: System | None = None,
    *,
    data: PathLike | None = None,
    split: str | None = None,
    name: str | None = None,
    step: int | None = None,
    images: PathLike | None = None,
    limit: int | None = None,
    seeds: int | None = None,
    again: bool | None = None,
    models: str | None = None,
    choose_on: str | None = None,
    choose_by: str | None = None,
    protocol: str | None = None,
    metrics: str | Sequence[str] | None = None,
    numbers: str | None = None,
    set: dict[str, Any] | Sequence[str] | None = None,
    per_image: PathLike | None = None,
    plugin: Plugins = None,
    device: str | None = None,
    batch_size: int | None = None,
    workers: int | None = None,
    ray_address: str | None = None,
    home: PathLike | None = None,
    keep_models: bool = True,
    flags: Sequence[str] = (),
    **options: object,
) -> Runs:
    """Fit what is missing, predict, score and store, as `harness eval` does. Returns a dictionary a run.

    >>> harness.evaluate(lambda images: ["A chest X-ray."] * len(images), name="ours")
    >>> harness.evaluate("knn", k=[1, 5], data="rocov2", split="valid")

    system: An expression such as "union(knn, ours)", a plug-in class or an instance of one, a transformers
        image-text-to-text pipeline, or any callable that takes a list of Pillow images. A callable returns, for each
        image, a caption, a list of concepts, or a dictionary of their probabilities. It is always called anew,
        without gradients and with its torch modules in evaluation mode.
    data: A dataset's folder or table, or what `harness.dataset` returned. By default a synthetic demo.
    split: By default `dev`; but `valid` for a model that was trained elsewhere, if `dev` is drawn from `train`.
    name: What boards and expressions call the run.
    step: The step of a training. A board shows one row for all the steps of a name.
    images: A bare folder of images, in place of a split.
    limit: Only the split's first images.
    seeds: How many times to run, with every trained part reseeded.
    again: Predict anew and fit your own parts anew, though nothing is known to have changed.
    choose_on, choose_by: The split and the metric by which a sweep's best setting is chosen.
    protocol, metrics, numbers, set: Which metrics score it, and their options.
    per_image: A CSV file to write each image's scores to.
    plugin: Files or classes of further systems and metrics.
    keep_models: Whether the metrics' models stay loaded for the next call.
    flags: The system's options as words of a command line, such as ["--k", "1,5"].
    options: The system's options. A list is a sweep.

    Your random state, threads, precision settings and models' modes are left as they were.
    """
    keywords: dict[str, Any] = {word: value for word, value in locals().items() if word != "options"} | options
    request = _system_request(**keywords)
    out = None if per_image is None else Path(per_image).expanduser()

    def work(job: Job) -> list[Outcome]:
        sweeps = request.plan(job)
        if out:
            check_output(out, job.workspace, job.read_by(merged(sweeps(job))), "--per-image")
        outcomes = list(evaluate_chosen(job, sweeps).values())
        if out:
            # Only now is it known which files the user's code opens.
            check_output(out, job.workspace, job.read_by(merged(sweeps(job))), "--per-image")
            write_per_image(out, outcomes)
        return outcomes

    return Runs(summaries(request.run(work)))


def suite(name: PathLike, **settings: Any) -> Runs:
    """Evaluate every run of a built-in suite or of a TOML file, as `harness suite` does.

    Further keywords are those of `evaluate`, such as `data` and `split`. Each dictionary also has the run's `id` in
    the suite. A run that fails stops no other: `SuiteFailed` is raised at the end, and holds the others as `runs`.
    """
    chosen = load_suite(str(name))
    request = _suite_request(chosen, settings)
    outcomes = request.run(lambda job: evaluate_chosen(job, request.plan(job), keep_going=True))
    runs = Runs(row | {"id": chosen.ids[node]} for node, each in outcomes.items() for row in summaries([each]))
    _raise_for_failures([*chosen.failures, *outcomes.values()], runs)
    return runs


def fit(system: System | None = None, **keywords: Any) -> list[Path]:
    """Only fit a system's models, as `harness fit` does, and return their folders. Keywords are as for `evaluate`."""
    request = _system_request(system, **keywords)

    def work(job: Job) -> list[Path]:
        nodes = list(merged(request.sweeps(job)))
        for node in nodes:
            job.keep_models(node)
            job.runner.check(node)
        for node in nodes:
            job.runner.fit(node)
        models = [job.runner.model_of(part) for node in nodes for part in node.lineage]
        return list(dict.fromkeys(model.folder for model in models if model))

    return request.run(work)


def forecast(system: System | None = None, *, suite: PathLike | None = None, **keywords: Any) -> list[dict[str, Any]]:
    """What `evaluate`, or a suite, would fit, predict, download and request: a dictionary a step. Nothing is stored."""
    chosen = None if suite is None else load_suite(str(suite))
    request = _suite_request(chosen, keywords) if chosen else _system_request(system, **keywords)
    with open_rehearsal(request.settings, request.classes) as job:
        steps = forecasting.forecast(job, request.plan(job))
    _raise_for_failures(chosen.failures if chosen else [], Runs())
    return steps


@dataclass
class _Request:
    """The arguments of a call, read: its settings, and how a job turns it into runs."""

    settings: Settings
    classes: list[type]
    sweeps: Sweeps
    is_given_a_function: bool = False

    def run(self, work: Callable[[Job], Result]) -> Result:
        """Do the work in a job, and leave the caller's state as it was."""
        try:
            with restoring_state(), open_job(self.settings, self.classes) as job:
                return work(job)
        except FunctionFailed as failure:
            if not self.is_given_a_function or failure.__cause__ is None:
                raise
            users_error = failure.__cause__
        # Outside the handler, so that it shows alone, with the function's own traceback.
        raise users_error

    def plan(self, job: Job) -> Sweeps:
        """The runs, once the job is on the split that suits them."""
        job.choose_default_split(merged(self.sweeps(job)))
        return self.sweeps


def _system_request(system: System | None, **keywords: Any) -> _Request:
    general = {word: keywords.pop(word) for word in inspect.signature(evaluate).parameters.keys() & keywords.keys()}
    name, seeds, flags = general.pop("name", None), general.pop("seeds", None), general.pop("flags", ())
    general.pop("per_image", None)
    files, classes = sort_plugins(general.pop("plugin", None))
    settings = load_settings(plugin=files, **general)
    system = settings.system if system is None else system
    if system is None:
        raise InputError("Name a system, as in --system tuples_dmm. `harness systems` lists them.")
    if isinstance(system, type):
        classes.append(system)
    expression = system if isinstance(system, str) else None

    @cache
    def sweeps(job: Job) -> list[Asked]:
        nonlocal expression, name
        if isinstance(system, type):
            expression = vars(system)["name"]
        elif expression is None:
            expression = job.registry.add_object(system, name).name
            if name is None and not (keywords or flags or options_of(system)):
                # So that an expression can name its run.
                name = expression
        options = {**options_of(system), **read_flags(job.planner, str(expression), flags), **keywords}
        return [asked_runs(job.planner, str(expression), options, name, seeds)]

    return _Request(settings, classes, sweeps, is_given_a_function=not isinstance(system, str))


def _suite_request(chosen: Suite, settings: dict[str, Any]) -> _Request:
    files, classes = sort_plugins(settings.pop("plugin", None))
    loaded = load_settings(*chosen.layers(settings.get("models")), plugin=files, **{"keep_models": True} | settings)
    return _Request(loaded, classes, cache(lambda job: sweeps_of(job, chosen)))


def _raise_for_failures(outcomes: Sequence[Outcome], runs: Runs) -> None:
    if failures := [outcome for outcome in outcomes if outcome.error]:
        exit_status = min(failure.error.exit_status for failure in failures if failure.error)
        raise SuiteFailed([failure.label for failure in failures], exit_status, runs)
