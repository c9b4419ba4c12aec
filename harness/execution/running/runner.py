"""Fitting what is missing, and predicting batch by batch."""

import copy
import time
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar, cast

from ... import launch
from ...console import activity, progress, say, warn
from ...data.dataset import Dataset
from ...data.images import Images, batch_of, check_images, images_digest
from ...data.split import Split, Training, field_digest, subset
from ...disk.writing import digest
from ...errors import InputError
from ...memory import free_device_memory, halving, if_out_of_memory
from ...plugins.blame import blame, place_of
from ...plugins.results import checked_predictions, stray_concept
from ...plugins.system import Dependency, Part, Prediction, System, give_gold
from ...store.models import FittedModel
from ...store.predictions import SavedPredictions
from ...toolkit.checkpoints.finding import revisions
from ..machine import threads
from ..planning.node import Declared, Node
from ..planning.planner import Planner
from .backend import Backend, Batch, BatchResult, InProcess

P = TypeVar("P", bound=Part)


class Fitted(Declared):
    """A fitted part, as the systems that build on it see it."""

    def __init__(self, node: Node, runner: "PartRunner") -> None:
        super().__init__(node)
        self._node, self._runner = node, runner

    @property
    def model(self) -> Any:
        return self._runner.loaded(self._node)

    def model_as(self, kind: type[P]) -> P:
        if not issubclass(self.plugin, kind):
            raise TypeError(f"{self._node.label} is no {kind.__name__}")
        return self.model

    def predict(self, images: Images, *others: Dependency) -> list[Prediction]:
        nodes = [self._node, *(cast(Fitted, other)._node for other in others)]
        return copy.deepcopy(self._runner.predict(nodes, images)[0])


class PartRunner:
    def __init__(self, planner: Planner, dataset: Dataset) -> None:
        self.planner, self.dataset, self.workspace = planner, dataset, planner.workspace
        self.backend: Backend = InProcess(self.run_batch)
        self._fitted: set[str] = set()
        self._loaded: dict[str, Part] = {}
        self._saved: dict[str, SavedPredictions] = {}
        self._refreshed: set[Path] = set()
        self._batch_limits: dict[str, int] = {}
        self._inside_batch = False
        self._warned: set[type] = set()

    def model_of(self, node: Node) -> FittedModel | None:
        if node.cls.is_cached:
            return FittedModel(self.workspace, node.model_key[:16], self.workspace.caches / "tables")
        return FittedModel(self.workspace, node.model_name) if node.model_name else None

    def is_fitted(self, node: Node) -> bool:
        model = self.model_of(node)
        if node.key not in self._fitted and (model is None or model.is_complete()):
            self._fitted.add(node.key)
        return node.key in self._fitted

    def check(self, node: Node) -> None:
        """Find out now what would otherwise stop the work halfway."""
        for part in node.lineage:
            part.check()
        for part in node.lineage:
            for field in [] if self.is_fitted(part) else part.fields:
                name, _, kind = field.partition(".")
                if kind == "images" and part.data[field] != "absent":
                    check_images(part.training_split(name).images)

    def fit(self, node: Node) -> None:
        for part in node.lineage:
            model = self.model_of(part)
            if model is None or self.is_fitted(part):
                continue
            if part.cls.distributed and launch.rank() > 0:
                self._help_to_fit(part, model)
                continue
            with self.workspace.lock(f"fit-{part.model_key[:16]}", f"fitting {part.cls.name}"):
                if not self.is_fitted(part):
                    self._fit_alone(part, model)

    def _run_fit(self, node: Node) -> object:
        data = Training(node.training_split, lambda: dict(self.dataset.concept_names), node.fields)
        too_large = f"Fitting {node.label} runs out of GPU memory. Use a smaller model, a larger GPU, or --device cpu."
        with (
            activity(f"Fitting {node.cls.name}"),
            self.unloading(),
            if_out_of_memory(too_large),
            blame(node.cls, "fit"),
        ):
            return self._instance(node, to_fit=True).fit(data)

    def _fit_alone(self, node: Node, model: FittedModel) -> None:
        if node.has_model:
            say(f"Fitting {node.title}")
            self._explain_fewer_images(node)
        model.begin()
        started = time.monotonic()
        try:
            state = self._run_fit(node)
        except OSError as error:
            error.filename = error.filename or str(model.folder)
            raise
        about: dict[str, object] = {
            "system": node.cls.name,
            "key": node.model_key,
            "options": node.for_fit(node.shown_options),
        }
        about |= {"learned_from": node.data, "revisions": revisions(node.checkpoint_names), "threads": threads()}
        try:
            model.finish(state, about | {"seconds": round(time.monotonic() - started, 3)})
        except (TypeError, ValueError) as error:
            raise InputError(
                f"{place_of(node.cls, 'fit')}: in what fit returned, {error}. Return JSON values and numpy arrays, "
                "and write anything else into self.folder."
            ) from None
        self._fitted.add(node.key)

    def _explain_fewer_images(self, node: Node) -> None:
        if len(node.label_tasks) > 1 and any(field.startswith("train.") for field in node.fields):
            both, every = len(node.training_split("train")), len(self.dataset.split("train"))
            if both < every:
                warn(f"{node.cls.name} learns from the {both:,} of {every:,} training images with both kinds of label.")

    def _help_to_fit(self, node: Node, model: FittedModel) -> None:
        """The other processes of a distributed launch train too, while the first holds the lock and stores."""
        self._run_fit(node)
        # If the first process fails, the launcher stops this one.
        while not model.is_complete():
            time.sleep(1)

    def _instance(self, node: Node, to_fit: bool = False) -> Part:
        part = node.declared if node.stored else node.instantiate(to_fit)
        parts = node.for_fit(node.parts) if to_fit else node.parts
        part.parts = {name: Fitted(each, self) for name, each in parts.items()}
        part.key = node.model_key if to_fit else node.key
        part.checkpoint_digests = node.checkpoint_digests
        part.source_digest = node.code.digest
        give_gold(part, lambda images: self._gold(node, images))
        if model := self.model_of(node):
            part.folder, part.scratch = model.files, model.scratch
        return part

    def _gold(self, node: Node, images: Images) -> Split:
        if not node.cls.oracle:
            raise InputError(f"{place_of(node.cls)}: {node.cls.name} asks for gold labels. Set oracle = True.")
        return subset(self.dataset.split(images.split), images.ids)

    def loaded(self, node: Node) -> Part:
        if node.key not in self._loaded:
            self.fit(node)
            part, model = self._instance(node), self.model_of(node)
            part.state = model.state() if model else None
            with activity(f"Loading {node.cls.name}"), blame(node.cls, "load"):
                part.load()
            self._loaded[node.key] = part
        return self._loaded[node.key]

    def keep_only(self, nodes: Sequence[Node]) -> None:
        self._unload({part.key for node in nodes for part in node.lineage})

    @contextmanager
    def unloading(self) -> Iterator[None]:
        """Free the models that were loaded inside this block."""
        before = set(self._loaded)
        try:
            yield
        finally:
            self._unload(before)

    def _unload(self, keep: set[str]) -> None:
        if self._loaded.keys() - keep:
            self._loaded = {key: part for key, part in self._loaded.items() if key in keep}
            if self.planner.device.chosen:
                free_device_memory()

    def prediction_key(self, node: Node, images: Images) -> str:
        """The key of a system's predictions for these images."""
        gold = None
        if any(part.cls.oracle for part in node.lineage):
            split = subset(self.dataset.split(images.split), images.whole.ids)
            gold = [field_digest(split, field) for field in ("captions", "concepts", "manual_concepts")]
        return digest(node.key, images.split, images_digest(images.whole), gold)

    def run_key(self, node: Node, images: Images) -> str:
        return digest(self.prediction_key(node, images), node.identity, self.planner.settings.limit)

    def saved(self, node: Node, images: Images) -> SavedPredictions:
        memo = digest(node.key, images.split, images_digest(images.whole))
        if memo not in self._saved:
            self._saved[memo] = SavedPredictions(self.workspace.predictions / self.prediction_key(node, images)[:24])
        return self._saved[memo]

    def groups(self, nodes: Sequence[Node]) -> list[list[Node]]:
        """The nodes, with those that share work together."""
        groups: dict[Hashable, dict[str, Node]] = defaultdict(dict)
        for node in nodes:
            with blame(node.cls, "shares_work"):
                token = cast(System, self._instance(node)).shares_work()
            groups[(node.key,) if token is None else (None, token)][node.key] = node
        return [list(group.values()) for group in groups.values()]

    def predict(self, nodes: Sequence[Node], images: Images) -> list[list[Prediction]]:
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
        return self._batch_limits.get(node.key) or self.planner.settings.batch_size or node.cls.batch_size

    def _missing(self, group: list[Node], images: Images) -> list[Batch]:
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
            for batch, result in self.backend.predict(batches):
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
            with blame(nodes[0].cls, "predict"):
                first = systems[0]
                results = first.predict_together(systems, images) if len(nodes) > 1 else [first.predict(images)]
                return [self._checked(node, result, images) for node, result in zip(nodes, results, strict=True)]
        finally:
            self._inside_batch = outer

    def _checked(self, node: Node, result: object, images: Images) -> list[Prediction]:
        predictions = checked_predictions(node.cls, node.task, result, images.ids, self.dataset.spelled)
        stray = stray_concept(node.cls, predictions, self.dataset) if node.task == "concepts" else None
        if stray and node.cls not in self._warned:
            self._warned.add(node.cls)
            warn(stray)
        return predictions
