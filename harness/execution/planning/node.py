"""One part of a planned system, and the keys that its model and its runs are stored under."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Protocol, TypeVar, cast

from ...data.dataset import Dataset
from ...data.files.labels import TASKS
from ...data.split import Split, expand_fields, field_digest
from ...disk.writing import digest
from ...errors import InputError
from ...plugins.base import bind
from ...plugins.blame import blame
from ...plugins.expression import Expression, render_call
from ...plugins.identity.built_in import is_built_in
from ...plugins.identity.versions import Code, code_of, declared_version, unkeyed_options
from ...plugins.options import Options, checkpoint_names, checkpoints_of, keyed_value, map_values, predict_only, role_of
from ...plugins.system import Dependency, Part, has_fit
from ...store.pins import Pins
from ...store.records import OWN_PENALTY, SAMPLE_SEED, SEED_STEP, SEEDS, RunRecord
from ...store.workspace import Workspace
from ...toolkit.search.captioners import Guided
from ..machine import Device
from .inputs import Inputs, StageInputs
from .labels import label_of
from .stored import Stored

Value = TypeVar("Value")
Selection = Callable[[Mapping[str, Any]], dict[str, Any]]
"""Picks the options, or the parts, that a key holds."""


class Planning(Protocol):
    """What a node asks of the planner that made it."""

    workspace: Workspace
    dataset: Dataset | None
    device: Device
    pins: Pins
    inputs: Inputs

    def resolve(self, expression: str, *, depth: int, repeat: int) -> "Node": ...
    def node(self, cls: type[Part], options: Options, depth: int, repeat: int) -> "Node": ...
    def reference(self, text: str, task: str, depth: int, repeat: int) -> "Node": ...
    def defaults_of(self, cls: type[Part]) -> dict[str, object]: ...
    def code(self, cls: type[Part]) -> Code: ...
    def checkpoint(self, name: str) -> str: ...


class Node:
    """A system or a part of one, with every option resolved and nothing fitted yet.

    The nodes of a command form a graph: `tuples_dmm` builds on a tagger and a captioner, and those build on their
    networks. A node has three kinds of name. Its `label` is for people. Its `identity` stays the same when its code or
    data change, so that a new run supersedes the old. Its `key` changes then, and says whether stored work can be used.

    Under `--seeds`, each repeat has nodes of its own, whose `options` are the `requested_options` with other seeds.
    """

    def __init__(self, planner: Planning, cls: type[Part], options: Options, depth: int, repeat: int) -> None:
        self.planner, self.cls, self.requested_options, self.options = planner, cls, options, options
        reference = partial(planner.reference, depth=depth + 1, repeat=repeat)
        self._named_systems = {
            name: map_values(getattr(options, name), partial(reference, task=role))
            for name, field in cls.Options.model_fields.items()
            if (role := role_of(field)) in TASKS
        }
        self.declared = self.instantiate()
        """An instance that is never fitted, and is only asked what the part needs."""
        with blame(cls, "builds_on"):
            needed = dict(self.declared.builds_on())
        with blame(cls, "learns_from"):
            self.fields = expand_fields(self.declared.learns_from())
            """The data that `fit` reads, such as "train.captions"."""
        with blame(cls, "uses_seed"):
            self.seeded = type(getattr(options, "seed", None)) is int and bool(self.declared.uses_seed())
        # Each part moves its own seed, so one that is handed down must be handed down unmoved.
        self.parts = {name: planner.resolve(text, depth=depth + 1, repeat=repeat) for name, text in needed.items()}
        """What it builds on."""
        self.varies: bool = bool(self._seed_options) or any(part.varies for part in self.parts.values())
        """Whether another repeat would give other results."""
        self.repeat = repeat if self.varies else 0
        if self._seed_options and repeat:
            moved = {name: (getattr(options, name) + SEED_STEP * repeat) % SEEDS for name in self._seed_options}
            self.options = self.declared.options = options.model_copy(update=moved)
        self.stored = self.declared if isinstance(self.declared, Stored) else None
        """Set where stored runs or run files stand in for a system."""
        if self.stored:
            self.stored.open(planner.workspace, planner.dataset)
        self.task = self.stored.found_task if self.stored else cls.task

    @cached_property
    def _seed_options(self) -> list[str]:
        names = ["seed"] if self.seeded else []
        options = dict(self.options)
        if type(options.get(SAMPLE_SEED)) is int and options.get("temperature"):
            names.append(SAMPLE_SEED)
        return names

    def repeated(self, repeat: int) -> "Node":
        """The same system in another repeat."""
        return self.planner.node(self.cls, self.requested_options, 0, repeat)

    @cached_property
    def lineage(self) -> list["Node"]:
        """Everything that it builds on, each before its dependents, and then itself."""
        ancestors = {node.identity: node for part in self.parts.values() for node in part.lineage}
        return [*ancestors.values(), self]

    def instantiate(self, to_fit: bool = False) -> Part:
        """A new instance of the class."""
        options = self.options
        if to_fit:
            # Predict-only options get their defaults, or a model would depend on which of its runs came first.
            fields = {name: self.cls.Options.model_fields[name] for name in predict_only(self.cls.Options)}
            optional = {name: field for name, field in fields.items() if not field.is_required()}
            defaults = {name: field.get_default(call_default_factory=True) for name, field in optional.items()}
            options = options.model_copy(update=defaults)
        with blame(self.cls, "__init__"):
            return bind(self.cls, options, self.planner.workspace.cache, self.planner.device)

    def for_fit(self, named: Mapping[str, Value]) -> dict[str, Value]:
        """Options or parts, without those that only predicting depends on."""
        left_out = predict_only(self.cls.Options)
        return {name: value for name, value in named.items() if name.partition(".")[0] not in left_out}

    def check(self) -> None:
        """Raise if this part alone cannot run."""
        self.declared.parts = {name: cast(Dependency, Declared(part)) for name, part in self.parts.items()}
        with blame(self.cls, "check"):
            self.declared.check()

    # What it is called

    @cached_property
    def label(self) -> Expression:
        """The shortest expression for it, which all its repeats share."""
        part_labels = self._systems_as(lambda node: node.label)
        return label_of(self.cls, self.requested_options, part_labels, self.planner.defaults_of(self.cls))

    @property
    def title(self) -> str:
        """The label, for a message that must tell the repeats apart."""
        return f"{self.label} [repeat {self.repeat}]" if self.repeat else self.label

    @property
    def expression(self) -> Expression:
        """An expression with every option spelled out, so that no default can change its meaning."""
        options = self.requested_options.model_dump(mode="json") | self._systems_as(lambda node: node.expression)
        return render_call(self.cls.name, [], options)

    @cached_property
    def shown_options(self) -> dict[str, object]:
        """Every option as a run records it."""
        return self.options.model_dump(mode="json") | self._systems_as(lambda node: node.label)

    def _systems_as(self, describe: Callable[["Node"], str]) -> dict[str, object]:
        """The options that name other systems, with each system described."""
        return {name: map_values(nodes, describe) for name, nodes in self._named_systems.items()}

    # Its keys. Stored work depends on their exact form.

    @cached_property
    def identity(self) -> str:
        """The digest of its name, options and repeat alone."""
        options = self._keyed_options(self._systems_as(lambda node: node.identity))
        return digest(self.cls.name, options, self.repeat) if self.repeat else digest(self.cls.name, options)

    @cached_property
    def key(self) -> str:
        """Changes exactly when its predictions may change."""
        return self.predict_inputs.key

    @cached_property
    def model_key(self) -> str:
        """Changes exactly when what `fit` makes may change."""
        return self.fit_inputs.key

    @cached_property
    def fit_inputs(self) -> StageInputs:
        """What a user's `fit` reads besides the dataset. When that changes, so do both keys."""
        return self.planner.inputs.of(self.declared, self.code, "fit", self._key_with(self.code.digest, self.for_fit))

    @cached_property
    def predict_inputs(self) -> StageInputs:
        """The same for the rest of its methods."""
        key = self._key_with(self.stored.content if self.stored else self.code.digest)
        return self.planner.inputs.of(self.declared, self.code, "predict", self.fit_inputs.renewed(key))

    def _key_with(self, code_digest: str, select: Selection = dict) -> str:
        return digest(*self._key_fields(code_digest, select), *self.corrections)

    def _key_fields(self, code_digest: str, select: Selection = dict) -> list[object]:
        options = self._keyed_options(self._systems_as(lambda node: node.key) | self.checkpoint_digests)
        parts = {name: part.key for name, part in self.parts.items() if name not in self.cls.stats_parts}
        return [self.cls.name, code_digest, select(options), select(parts), self.data]

    def _keyed_options(self, replacements: dict[str, object]) -> dict[str, object]:
        options = self.options.model_dump(mode="json") | replacements
        fields = self.cls.Options.model_fields
        return {name: keyed_value(fields[name], value) for name, value in options.items() if name not in self.unkeyed}

    @cached_property
    def unkeyed(self) -> list[str]:
        """The options that were added to its version, and have the value at which they change nothing."""
        return unkeyed_options(self.cls, self.options)

    @cached_property
    def corrections(self) -> list[str]:
        """The mended faults that would have spoiled it. They are in its key, so that no spoiled run matches."""
        with blame(self.cls, "corrections"):
            names = [*self.declared.corrections()]
        captioner = self.parts.get("captioner") if issubclass(self.cls, Guided) else None
        if self.repeat and captioner and not captioner.varies and not self.seeded:
            names.append(OWN_PENALTY)
        if self.repeat and SAMPLE_SEED in self._seed_options:
            names.append(SAMPLE_SEED)
        pinned = self.planner.pins.correction(digest(*self._key_fields(self.code.digest)))
        if pinned and pinned not in names:
            names.append(pinned)
        return sorted(names)

    @cached_property
    def code(self) -> Code:
        """Its class's code. Where a declared version has work stored under the source's digest, that digest stays."""
        code, pins = self.planner.code(self.cls), self.planner.pins
        if declared_version(self.cls) is None or is_built_in(self.cls):
            return code
        if not pins.source_digest(code.digest):
            source_digest = code_of(self.cls, by_source=True).digest
            if pins.has_work(self.cls.name, digest(*self._key_fields(source_digest))):
                pins.pin(code.digest, source_digest)
        return replace(code, digest=pins.source_digest(code.digest) or code.digest)

    @property
    def checkpoint_names(self) -> list[str]:
        return checkpoint_names(self.options)

    @cached_property
    def checkpoint_digests(self) -> dict[str, object]:
        """The options that name checkpoints, with the digest of each checkpoint's content."""
        named = checkpoints_of(self.options)
        return {name: map_values(value, self.planner.checkpoint) for name, value in named.items()}

    @property
    def has_model(self) -> bool:
        """Whether what its `fit` makes is stored among the workspace's models."""
        return has_fit(self.cls) and not self.cls.is_cached

    @property
    def model_name(self) -> str | None:
        """Its folder among those models."""
        return f"{self.cls.name}-{self.model_key[:16]}" if self.has_model else None

    # The data that it learns from

    @cached_property
    def label_tasks(self) -> frozenset[str]:
        """The tasks whose labels it learns from."""
        return _tasks_of(*self.fields)

    @cached_property
    def data(self) -> dict[str, str]:
        """The digest of each of its `fields`."""
        return {field: self._data_digest(field, self.label_tasks) for field in self.fields}

    def training_split(self, name: str) -> Split:
        """The images of a split that have all the labels that it learns from."""
        return self._labelled(name, self.label_tasks)

    def _labelled(self, name: str, tasks: frozenset[str]) -> Split:
        assert self.planner.dataset is not None
        split = self.planner.dataset.labelled_for(name, tasks)
        if not split.ids:
            raise InputError(
                f"{self.cls.name} learns from captions and concepts, and no image of {name} has both. "
                "Use a system of one task; in a plug-in, learns_from names the labels that it needs."
            )
        return split

    def _data_digest(self, field: str, tasks: frozenset[str]) -> str:
        dataset = self.planner.dataset
        assert dataset is not None
        if field == "names":
            return digest(dataset.concept_names)
        split, _, kind = field.partition(".")
        return field_digest(self._labelled(split, tasks), kind) if split in dataset.split_names else "absent"

    # What a run records of the whole lineage

    @property
    def oracle(self) -> bool:
        """Whether any part sees the gold labels of the images that it predicts."""
        return any(node.cls.oracle for node in self.lineage) or any(run.oracle for run in self._stored_runs)

    @property
    def learned_from(self) -> dict[str, str]:
        """The digest of each whole field, whichever of its images a part saw, so that boards can compare runs."""
        of_stored_runs = {field: value for run in self._stored_runs for field, value in run.learned_from.items()}
        fields = [field for node in self.lineage for field in node.fields]
        return of_stored_runs | {field: self._data_digest(field, _tasks_of(field)) for field in fields}

    @property
    def sources(self) -> dict[str, str]:
        """The SHA-256 of each of the user's source files and run files, by path."""
        paths = sorted({path for node in self.lineage for path in node.code.files})
        found = dict(zip(map(str, paths), self.planner.workspace.fingerprints.of(paths), strict=True))
        return found | {path: sha for node in self.lineage if node.stored for path, sha in node.stored.files.items()}

    @property
    def versions(self) -> dict[str, str]:
        return {name: version for node in self.lineage for name, version in node.code.versions.items()}

    @property
    def _stored_runs(self) -> list[RunRecord]:
        return [run for node in self.lineage if node.stored for run in node.stored.runs]


def _tasks_of(*fields: str) -> frozenset[str]:
    return frozenset(field.partition(".")[2] for field in fields) & {*TASKS}


class Declared:
    """What a system may know of a part that it builds on, before that part is fitted."""

    def __init__(self, node: Node) -> None:
        self._declared = node

    @property
    def key(self) -> str:
        return self._declared.key

    @property
    def plugin(self) -> type[Part]:
        return self._declared.cls
