"""What is stored with a run's predictions: its record, and the tags that guided it."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from ...data.dataset import BARE, Dataset
from ...data.images import Images, images_digest
from ...disk.writing import digest
from ...plugins.system import Prediction
from ...store.records import Ancestor, RunRecord
from ...store.runs import now
from ...toolkit.checkpoints.finding import revisions
from ..machine import describe_machine
from ..planning.node import Node
from .runner import PartRunner


def describe_run(
    runner: PartRunner, node: Node, images: Images, predictions: Sequence[Prediction], key: str, **facts: Any
) -> RunRecord:
    """The record of a run that was just predicted. `facts` are the fields that the runner cannot know."""
    settings, saved = runner.planner.settings, runner.saved(node, images)
    fits = {part: model.about for part in node.lineage if (model := runner.model_of(part))}
    return RunRecord(
        run=key[:12],
        key=key,
        system=node.cls.name,
        label=node.label,
        repeat=node.repeat,
        step=settings.step,
        options=node.shown_options,
        task=str(node.task),
        split=images.split,
        images=len(images),
        ids=digest(images.ids)[:16],
        limit=settings.limit,
        models=settings.models,
        lineage=[_ancestor(part, fits.get(part, {}).get("threads")) for part in node.lineage],
        oracle=node.oracle,
        learned_from=node.learned_from,
        pictures=images_digest(images),
        unkeyed=node.unkeyed,
        stats=_mean_stats(predictions),
        created=now(),
        seconds={"fit": round(sum(fit["seconds"] for fit in fits.values()), 3), "predict": round(saved.seconds, 3)},
        environment=describe_machine(runner.backend.device or runner.planner.device.chosen)
        | {"batch_size": runner.batch_size(node), "workers": settings.workers}
        | data_paths(runner.dataset, images),
        batches=None if runner.predicts_anew(node) else saved.folder.name,
        **facts,
    )


def _ancestor(part: Node, threads: int | None) -> Ancestor:
    return Ancestor(
        system=part.cls.name,
        label=part.label,
        key=part.key,
        options=part.shown_options,
        model=part.model_name,
        revisions=revisions(part.checkpoint_names),
        seeded=part.seeded,
        corrections=part.corrections,
        threads=threads,
    )


def _mean_stats(predictions: Sequence[Prediction]) -> dict[str, float]:
    stats = defaultdict(list)
    for prediction in predictions:
        value = prediction.value
        size = {"words": len(value.split())} if isinstance(value, str) else {"concepts": len(value)}
        for name, number in {**size, **prediction.stats}.items():
            stats[name].append(number)
    return {name: fmean(numbers) for name, numbers in stats.items()}


def data_paths(dataset: Dataset, images: Images) -> dict[str, str]:
    """Where the predicted images lie on this machine."""
    bare = {"images_path": str(dataset.bare_images)} if images.split == BARE else {}
    return {"dataset_path": str(dataset.root)} | bare


def guiding_tags(runner: PartRunner, node: Node, images: Images) -> list[list[str]] | None:
    """Of the outermost captioner that takes tags, if they were predicted on the way."""
    guided = [part for part in node.lineage if part.task == node.task == "captions" and "tags" in part.parts]
    if not guided or (tagger := guided[-1].parts["tags"]).task != "concepts":
        return None
    saved = runner.saved(tagger, images)
    saved.refresh()
    return [saved.by_id[each].value for each in images.ids] if saved.by_id.keys() >= set(images.ids) else None
