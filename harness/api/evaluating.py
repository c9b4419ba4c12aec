"""`harness.evaluate`."""

from collections.abc import Sequence
from typing import Any

from ..execution.choosing import evaluate_chosen
from ..execution.job import summaries
from ..execution.opening import open_job
from ..execution.planning.asking import asked_runs
from ..execution.settings import load_settings
from .arguments import PathLike, Plugins, sort_plugins


def evaluate(
    system: str | type,
    *,
    data: PathLike | None = None,
    split: str | None = None,
    limit: int | None = None,
    models: str | None = None,
    protocol: str | None = None,
    metrics: str | Sequence[str] | None = None,
    numbers: str | None = None,
    set: dict[str, Any] | Sequence[str] | None = None,
    plugin: Plugins = None,
    device: str | None = None,
    batch_size: int | None = None,
    workers: int | None = None,
    ray_address: str | None = None,
    home: PathLike | None = None,
    seeds: int | None = None,
    name: str | None = None,
    images: PathLike | None = None,
    choose_on: str | None = None,
    choose_by: str | None = None,
    **options: object,
) -> list[dict[str, Any]]:
    """`harness eval`: fit what is missing, predict, score and store. Returns a dictionary a run, as `--json` does.

    `system` is an expression or a class. Further keywords are its options, and a list is a sweep.
    `images=FOLDER` predicts a bare folder of images in place of a split.
    `seeds=3` repeats the system with every trained part reseeded, and `name` is what boards call it.
    `choose_on="dev"` and `choose_by` are as the flags of those names.
    """
    files, classes = sort_plugins(plugin)
    if isinstance(system, type):
        classes.append(system)
    given: dict[str, Any] = {"data": data, "split": split, "limit": limit, "models": models, "protocol": protocol}
    given |= {"metrics": metrics, "numbers": numbers, "set": set, "plugin": files, "device": device}
    given |= {"batch_size": batch_size, "workers": workers, "ray_address": ray_address, "home": home}
    settings = load_settings(**given, images=images, choose_on=choose_on, choose_by=choose_by)
    expression = system if isinstance(system, str) else vars(system)["name"]
    with open_job(settings, classes) as job:
        outcomes = evaluate_chosen(job, lambda each: [asked_runs(each.planner, expression, options, name, seeds)])
        return summaries(outcomes.values())
