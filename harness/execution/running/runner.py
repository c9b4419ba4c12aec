"""Predicting batch by batch, and saving each batch so that an interrupted command resumes."""

import shutil
import time
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import cast

from ... import launch
from ...console import progress, warn
from ...data.dataset import Dataset
from ...data.files.thinking import answer_in, has_thinking
from ...data.images import Images, batch_of, images_digest
from ...data.split import field_digest, subset
from ...disk.writing import digest
from ...errors import InputError
from ...memory import halving
from ...plugins.blame import blame
from ...plugins.callers_state import inference
from ...plugins.given import given_of, is_held_in_memory
from ...plugins.identity.built_in import is_built_in
from ...plugins.results import checked_predictions, stray_concept
from ...plugins.system import Prediction, System
from ...store.predictions import SavedPredictions
from ..planning.inputs import is_watched
from ..planning.node import Node
from ..planning.planner import Planner
from .backend import Backend, Batch, BatchResult, InProcess
from .fitting import PartFitter


class _Unsaved(SavedPredictions):
    """Predictions that stay in memory."""

    def add(self, predictions: Mapping[str, Prediction], seconds: float) -> None:
        self.by_id |= predictions
        self.seconds += seconds


class PartRunner(PartFitter):
    """Gives any node's predictions, and makes those that are not saved."""

    def __init__(self, planner: Planner, dataset: Dataset) -> None:
        super().__init__(planner, dataset)
        self.backend: Backend = InProcess(self.run_batch)
        self._saved: dict[str, SavedPredictions] = {}
        self._only_to_resume: list[Path] = []
        self._refreshed: set[Path] = set()
        self._batch_limits: dict[str, int] = {}
        self._inside_batch = False
        self._warned: set[type] = set()

    def predicts_anew(self, node: Node) -> bool:
        """Whether no earlier command's predictions may stand for its own, since its key cannot vouch for them."""
        classes = [part.cls for part in node.lineage]
        if any(is_watched(cls) or is_held_in_memory(cls) for cls in classes):
            return True
        # A user's part has a new key under --again.
        return self.planner.settings.again and all(map(is_built_in, classes))

    def finish(self) -> None:
        """The command's runs are stored, so the batches that only served to resume it can go."""
        for folder in self._only_to_resume:
            shutil.rmtree(folder, ignore_errors=True)

    def prediction_key(self, node: Node, images: Images) -> str:
        """The key of a system's predictions for these images."""
        gold = None
        if any(part.cls.oracle for part in node.lineage):
            split = subset(self.dataset.split(images.split), images.whole.ids)
            gold = [field_digest(split, field) for field in ("captions", "concepts", "manual_concepts")]
        return digest(node.key, images.split, images_digest(images.whole), gold)

    def run_key(self, node: Node, images: Images) -> str:
        """The key of its run, where it does not predict anew."""
        settings = self.planner.settings
        key = digest(self.prediction_key(node, images), node.identity, settings.limit)
        return key if settings.step is None else digest(key, settings.step)

    def saved(self, node: Node, images: Images) -> SavedPredictions:
        """Its predictions so far."""
        memo = digest(node.key, images.split, images_digest(images.whole))
        if memo not in self._saved:
            key, is_anew = self.prediction_key(node, images), self.predicts_anew(node)
            folder = self.workspace.predictions / (digest(key, "unfinished") if is_anew else key)[:24]
            # Nothing tells whether an object in memory is still the one that made an earlier batch.
            is_kept = node.predict_inputs.is_watched or not is_held_in_memory(node.cls)
            self._saved[memo] = SavedPredictions(folder) if is_kept else _Unsaved(folder)
            if is_anew:
                self._only_to_resume.append(folder)
        return self._saved[memo]

    def groups(self, nodes: Sequence[Node]) -> list[list[Node]]:
        """The nodes, with those that share work together."""
        groups: dict[Hashable, dict[str, Node]] = defaultdict(dict)
        for node in nodes:
            with blame(node.cls, "shares_work"):
                token = cast(System, self.new_instance(node)).shares_work()
            groups[(node.key,) if token is None else (None, token)][node.key] = node
        return [list(group.values()) for group in groups.values()]

    def predict(self, nodes: Sequence[Node], images: Images) -> list[list[Prediction]]:
        """Each node's predictions, in the order of the images."""
        for node in nodes:
            if node.task is None:
                raise InputError(f"{node.label} predicts nothing. It is a part for other systems to build on.")
        for group in self.groups(nodes):
            if self._inside_batch:
                # What the outer system builds on stays loaded for its next batch.
                for batch in self._missing(group, images):
                    self._save(batch, self.run_batch(*batch))
            else:
                with self.unloading():
                    self._predict_in_shares(group, images)
        return [[self.saved(node, images).by_id[image_id] for image_id in images.ids] for node in nodes]

    def batch_size(self, node: Node) -> int:
        """The user's or the class's, or less once the GPU has run out of memory."""
        return self._batch_limits.get(node.key) or self.planner.settings.batch_size or node.cls.batch_size

    def _missing(self, group: list[Node], images: Images) -> list[Batch]:
        """The batches that are left to predict, each for the nodes of the group that lack it."""
        saved = [self.saved(node, images) for node in group]
        for each in saved:
            # Not for every batch of an outer system, since each look lists all the batches so far.
            if each.folder not in self._refreshed and not all(image_id in each.by_id for image_id in images.ids):
                self._refreshed.add(each.folder)
                each.refresh()
        lacking = defaultdict(list)
        for image_id in images.ids:
            lacking[tuple(index for index, each in enumerate(saved) if image_id not in each.by_id)].append(image_id)
        lacking.pop((), None)
        size = min(map(self.batch_size, group))
        return [
            ([group[index] for index in indices], batch_of(images, ids[start : start + size]))
            for indices, ids in lacking.items()
            for start in range(0, len(ids), size)
        ]

    def _predict_in_shares(self, group: list[Node], images: Images) -> None:
        """Each process of a launch predicts its own share, and then waits for the others' or makes what they lack."""
        rank, processes = launch.rank(), launch.world_size()
        if processes == 1:
            self._predict_group(group, images)
            return
        # Before any lock, since a distributed fit needs every process.
        for node in group:
            self.fit(node)
        name = digest([node.key for node in group], images.split)[:16]
        for share in (turn % processes for turn in range(rank, rank + processes)):
            with self.workspace.lock(f"predict-{name}-{share}"):
                self._predict_group(group, batch_of(images, images.ids[share::processes]))

    def _predict_group(self, group: list[Node], images: Images) -> None:
        self._refreshed.clear()
        batches = self._missing(group, images)
        if not batches:
            return
        for node in group:
            self.fit(node)
        name = group[0].cls.name + (f" and {len(group) - 1} more" if len(group) > 1 else "")
        with progress(f"Predicting {images.split} with {name}", sum(len(batch) for _, batch in batches)) as advance:
            backend = InProcess(self.run_batch) if is_held_in_memory(group[0].cls) else self.backend
            for batch, result in backend.predict(batches):
                self._save(batch, result)
                advance(len(batch[1]))

    def _save(self, batch: Batch, result: BatchResult) -> None:
        (nodes, images), (predictions, seconds) = batch, result
        for node, each in zip(nodes, predictions, strict=True):
            self.saved(node, images).add(dict(zip(images.ids, each, strict=True)), seconds / len(nodes))

    def run_batch(self, nodes: list[Node], images: Images) -> BatchResult:
        """Predict one batch, in smaller pieces if the GPU runs out of memory."""
        started = time.monotonic()
        results: list[list[Prediction]] = [[] for _ in nodes]

        def halved(size: int) -> None:
            self._batch_limits |= {node.key: size for node in nodes}
            warn(f"Out of GPU memory: going on with batches of {size}.")

        def predict_next(size: int) -> list[list[Prediction]]:
            return self._call(nodes, images[len(results[0]) : len(results[0]) + size])

        hopeless = f"{nodes[0].label} runs out of GPU memory even on one image. Use a larger GPU, or --device cpu."
        while left := len(images) - len(results[0]):
            piece = halving(predict_next, min(left, *map(self.batch_size, nodes)), halved, hopeless)
            for result, predictions in zip(results, piece, strict=True):
                result += predictions
        return results, time.monotonic() - started

    def _call(self, nodes: list[Node], images: Images) -> list[list[Prediction]]:
        outer, self._inside_batch = self._inside_batch, True
        try:
            systems = [cast(System, self.loaded(node)) for node in nodes]
            first, given = systems[0], given_of(nodes[0].cls)
            mode = inference(given.networks) if given else nullcontext()
            with self.watching_predictions(nodes), mode, blame(nodes[0].cls, "predict"):
                results = first.predict_together(systems, images) if len(nodes) > 1 else [first.predict(images)]
                return [self._checked(node, result, images) for node, result in zip(nodes, results, strict=True)]
        finally:
            self._inside_batch = outer

    def _checked(self, node: Node, result: object, images: Images) -> list[Prediction]:
        predictions = checked_predictions(node.cls, node.task, result, images.ids, self.dataset.spelled)
        if node.task == "concepts" and (stray := stray_concept(node.cls, predictions, self.dataset)):
            self._warn_once(node, stray)
        # The built-in captioners drop thinking themselves.
        if (
            node.task == "captions"
            and not is_built_in(node.cls)
            and any(has_thinking(each.value) for each in predictions)
        ):
            self._warn_once(node, f"{node.label} returned thinking before its captions. Only the answers are kept.")
            return [replace(each, value=answer_in(each.value)) for each in predictions]
        return predictions

    def _warn_once(self, node: Node, message: str) -> None:
        if node.cls not in self._warned:
            self._warned.add(node.cls)
            warn(message)
