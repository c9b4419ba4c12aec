"""Fitting the parts that are not stored yet, and loading them."""

import copy
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, TypeVar, cast

from ... import launch
from ...console import activity, say, warn
from ...data.dataset import Dataset
from ...data.images import Images, check_images
from ...data.split import Split, Training, subset
from ...errors import InputError
from ...memory import free_device_memory, if_out_of_memory
from ...plugins.blame import blame, place_of
from ...plugins.system import Dependency, Part, Prediction, give_gold
from ...store.models import FittedModel
from ...toolkit.checkpoints.finding import revisions
from ..machine import threads
from ..planning.inputs import is_watched, watching
from ..planning.node import Declared, Node
from ..planning.planner import Planner

P = TypeVar("P", bound=Part)


class Fitted(Declared):
    """A fitted part, as the systems that build on it see it."""

    def __init__(self, node: Node, runner: "PartFitter") -> None:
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


class PartFitter(ABC):
    """Gives the loaded instance of any node, and fits it first if the workspace lacks its model."""

    def __init__(self, planner: Planner, dataset: Dataset) -> None:
        self.planner, self.dataset, self.workspace = planner, dataset, planner.workspace
        self._fitted: set[str] = set()
        self._loaded: dict[str, Part] = {}

    @abstractmethod
    def predict(self, nodes: Sequence[Node], images: Images) -> list[list[Prediction]]:
        """Each node's predictions, which a part may ask for while it is fitted."""

    def model_of(self, node: Node) -> FittedModel | None:
        """Where what its `fit` makes is kept, whether it is there yet or not. None without a `fit`."""
        if node.cls.is_cached:
            return FittedModel(self.workspace, node.model_key[:16], self.workspace.caches / "tables")
        return FittedModel(self.workspace, node.model_name) if node.model_name else None

    def is_fitted(self, node: Node) -> bool:
        """Whether its model is stored and whole, or it needs none."""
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
        """Fit whatever is missing of the node and of the parts that it builds on."""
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
            watching([node.fit_inputs]) if node.fit_inputs.is_watched else self.watching_predictions([node]),
            blame(node.cls, "fit"),
        ):
            return self.new_instance(node, to_fit=True).fit(data)

    def _fit_alone(self, node: Node, model: FittedModel) -> None:
        if node.has_model:
            change = node.fit_inputs.change
            say(f"Fitting {node.title} again, because {change}" if change else f"Fitting {node.title}")
            self._explain_fewer_images(node)
        model.begin()
        started = time.monotonic()
        try:
            state = self._run_fit(node)
        except OSError as error:
            error.filename = error.filename or str(model.folder)
            raise
        about = {
            "system": node.cls.name,
            "key": node.model_key,
            "options": node.for_fit(node.shown_options),
            "learned_from": node.data,
            "revisions": revisions(node.checkpoint_names),
            "threads": threads(),
            "seconds": round(time.monotonic() - started, 3),
        }
        node.fit_inputs.fit_has_ended(state, model.files)
        try:
            model.finish(state, about)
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

    def watching_predictions(self, nodes: Sequence[Node]) -> AbstractContextManager[None]:
        """Around a call into these nodes. What is opened under a built-in is opened by the user's parts below it."""
        readers = [part for node in nodes for part in ([node] if is_watched(node.cls) else node.lineage)]
        return watching([part.predict_inputs for part in readers])

    def new_instance(self, node: Node, to_fit: bool = False) -> Part:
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
        """The instance that is ready to predict."""
        if node.key not in self._loaded:
            self.fit(node)
            with activity(f"Loading {node.cls.name}"), self.watching_predictions([node]):
                part, model = self.new_instance(node), self.model_of(node)
                part.state = model.state() if model else None
                with blame(node.cls, "load"):
                    part.load()
            self._loaded[node.key] = part
        return self._loaded[node.key]

    def keep_only(self, nodes: Sequence[Node]) -> None:
        """Free every loaded model that these nodes do not build on."""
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
