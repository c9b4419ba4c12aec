"""A part with every option resolved, and the keys that identify it."""

from collections.abc import Callable, Mapping
from contextlib import suppress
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
from ...plugins.options import (
    Options,
    checkpoint_names,
    checkpoints_of,
    map_values,
    predict_only,
    role_of,
    takes_list,
    validate_options,
)
from ...plugins.system import Dependency, Part, has_fit
from ...store.earlier.faults import MAY_THINK, OWN_PENALTY, THINKING
from ...store.earlier.pins import Pins
from ...store.records import SAMPLE_SEED, SEED_STEP, SEEDS, RunRecord
from ...store.workspace import Workspace
from ...toolkit.search.captioners import Guided
from ..machine import Device
from .stored import Stored

Value = TypeVar("Value")


class Planning(Protocol):
    """What a node asks of the planner that made it."""

    workspace: Workspace
    dataset: Dataset | None
    device: Device
    pins: Pins

    def resolve(self, expression: str, *, depth: int, repeat: int) -> "Node": ...
    def node(self, cls: type[Part], options: Options, depth: int, repeat: int) -> "Node": ...
    def reference(self, text: str, task: str, depth: int, repeat: int) -> "Node": ...
    def defaults_of(self, cls: type[Part]) -> dict[str, object]: ...
    def code(self, cls: type[Part]) -> Code: ...
    def checkpoint(self, name: str) -> str: ...


class Node:
    """In a later repeat, `options` is `asked` with other seeds."""

    def __init__(self, planner: Planning, cls: type[Part], options: Options, depth: int, repeat: int) -> None:
        self.planner, self.cls, self.asked, self.options = planner, cls, options, options
        reference = partial(planner.reference, depth=depth + 1, repeat=repeat)
        self.references = {
            name: map_values(getattr(options, name), partial(reference, task=role))
            for name, field in cls.Options.model_fields.items()
            if (role := role_of(field)) in ("concepts", "captions")
        }
        self.declared = self.instantiate()
        with blame(cls, "builds_on"):
            needed = dict(self.declared.builds_on())
        with blame(cls, "learns_from"):
            self.fields = expand_fields(self.declared.learns_from())
        with blame(cls, "uses_seed"):
            self.seeded = type(getattr(options, "seed", None)) is int and bool(self.declared.uses_seed())
        self._samples = type(getattr(options, SAMPLE_SEED, None)) is int and bool(getattr(options, "temperature", 0))
        seeds = ["seed"] * self.seeded + [SAMPLE_SEED] * self._samples
        # Each part moves its own seed, so one that is handed down must be handed down unmoved.
        self.parts = {name: planner.resolve(text, depth=depth + 1, repeat=repeat) for name, text in needed.items()}
        self.varies: bool = bool(seeds) or any(part.varies for part in self.parts.values())
        self.repeat = repeat if self.varies else 0
        if seeds and repeat:
            moved = {name: (getattr(options, name) + SEED_STEP * repeat) % SEEDS for name in seeds}
            self.options = self.declared.options = options.model_copy(update=moved)
        self.stored = self.declared if isinstance(self.declared, Stored) else None
        if self.stored:
            self.stored.open(planner.workspace, planner.dataset)
        self.task = self.stored.found_task if self.stored else cls.task

    def instantiate(self, to_fit: bool = False) -> Part:
        options = self.options.model_copy(update=self._defaults_in_fit) if to_fit else self.options
        with blame(self.cls, "__init__"):
            return bind(self.cls, options, self.planner.workspace.cache, self.planner.device)

    @property
    def _defaults_in_fit(self) -> dict[str, object]:
        """So that a model cannot depend on which of the runs that share it came first."""
        fields = [(name, self.cls.Options.model_fields[name]) for name in predict_only(self.cls.Options)]
        return {name: field.get_default(call_default_factory=True) for name, field in fields if not field.is_required()}

    def for_fit(self, named: Mapping[str, Value]) -> dict[str, Value]:
        """Options or parts, without those that only predicting depends on."""
        left_out = predict_only(self.cls.Options)
        return {name: value for name, value in named.items() if name.partition(".")[0] not in left_out}

    def repeated(self, repeat: int) -> "Node":
        return self.planner.node(self.cls, self.asked, 0, repeat)

    def _options_with(self, describe: Callable[["Node"], str], as_asked: bool = False) -> dict[str, object]:
        named = {name: map_values(nodes, describe) for name, nodes in self.references.items()}
        return (self.asked if as_asked else self.options).model_dump(mode="json") | named

    @cached_property
    def unkeyed(self) -> list[str]:
        """The options that were added later, and have the value that gives the earlier behaviour."""
        return unkeyed_options(self.cls, self.options)

    def _keyed(self, options: dict[str, object]) -> dict[str, object]:
        return {name: value for name, value in options.items() if name not in self.unkeyed}

    @cached_property
    def shown_options(self) -> dict[str, object]:
        return self._options_with(lambda node: node.label)

    @cached_property
    def changed_options(self) -> dict[str, object]:
        """Those that differ from the defaults under the same `--models` and `--defaults`."""
        changed, shown = {}, self._options_with(lambda node: node.label, as_asked=True)
        for name, field in self.cls.Options.model_fields.items():
            default = self.planner.defaults_of(self.cls).get(name, field.get_default(call_default_factory=True))
            if (shown[name] if name in self.references else getattr(self.asked, name)) != default:
                changed[name] = shown[name]
        return {name: value for name, value in changed.items() if value is not None or not self._is_implied(name)}

    def _is_implied(self, unset: str) -> bool:
        """Whether another option unsets this one, as an encoder does a tagger."""
        others = {name: value for name, value in self.asked if name != unset}
        with suppress(InputError):
            given = self.planner.defaults_of(self.cls) | others
            return getattr(validate_options(self.cls.Options, given, self.cls.name), unset) is None
        return False

    @cached_property
    def label(self) -> Expression:
        """The shortest expression for it. An ensemble's members need no name."""
        keywords, first = dict(self.changed_options), next(iter(self.cls.Options.model_fields), "")
        members = keywords.pop(first) if takes_list(self.cls.Options, first) and keywords.get(first) else []
        return render_call(self.cls.name, cast(list[object], members), keywords)

    @property
    def title(self) -> str:
        """The label, for a message that must tell the repeats apart."""
        return self.label + f" [repeat {self.repeat}]" * bool(self.repeat)

    @property
    def expression(self) -> Expression:
        """With every option spelled out, so that no default can change its meaning."""
        return render_call(self.cls.name, [], self._options_with(lambda node: node.expression, as_asked=True))

    @cached_property
    def identity(self) -> str:
        """Name and options alone: the same after an edit to the source or the data."""
        options = self._keyed(self._options_with(lambda node: node.identity))
        return digest(self.cls.name, options, *([self.repeat] if self.repeat else []))

    @cached_property
    def lineage(self) -> list["Node"]:
        """Everything that it builds on, each before its dependents, and then itself."""
        return [*{node.identity: node for part in self.parts.values() for node in part.lineage}.values(), self]

    @property
    def checkpoint_names(self) -> list[str]:
        return checkpoint_names(self.options)

    @cached_property
    def checkpoint_digests(self) -> dict[str, object]:
        return {
            name: map_values(value, self.planner.checkpoint) for name, value in checkpoints_of(self.options).items()
        }

    @cached_property
    def data(self) -> dict[str, str]:
        return {field: self._data_digest(field, self.label_tasks) for field in self.fields}

    @cached_property
    def label_tasks(self) -> frozenset[str]:
        return frozenset(field.partition(".")[2] for field in self.fields) & {*TASKS}

    def training_split(self, name: str) -> Split:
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

    @cached_property
    def key(self) -> str:
        """Changes exactly when the results may change. Stored keys depend on this form."""
        return self._key_with(self.stored.content if self.stored else self.code.digest)

    @cached_property
    def model_key(self) -> str:
        """The key of what `fit` makes."""
        return self._key_with(self.code.digest, self.for_fit) if predict_only(self.cls.Options) else self.key

    def _key_with(self, code: str, chosen: Callable[[Mapping[str, Any]], dict[str, Any]] = dict) -> str:
        return digest(*self._key_fields(code, chosen), *self.corrections)

    def _key_fields(self, code: str, chosen: Callable[[Mapping[str, Any]], dict[str, Any]] = dict) -> list[object]:
        options = self._keyed(self._options_with(lambda node: node.key) | self.checkpoint_digests)
        parts = {name: part.key for name, part in self.parts.items() if name not in self.cls.stats_parts}
        return [self.cls.name, code, chosen(options), chosen(parts), self.data]

    @cached_property
    def corrections(self) -> list[str]:
        """Those of its class, and those of `--seeds`. store/earlier/faults.py marks the older runs."""
        with blame(self.cls, "corrections"):
            names = [*self.declared.corrections()]
        captioner = self.parts.get("captioner") if issubclass(self.cls, Guided) else None
        if self.repeat and captioner and not captioner.varies and not self.seeded:
            names.append(OWN_PENALTY)
        is_in_doubt = self.cls.name in MAY_THINK and THINKING not in names
        if is_in_doubt and self.planner.pins.has_thought(digest(*self._key_fields(self.code.digest))):
            names.append(THINKING)
        return sorted(names + [SAMPLE_SEED] * bool(self.repeat and self._samples))

    @cached_property
    def code(self) -> Code:
        code, pins = self.planner.code(self.cls), self.planner.pins
        if declared_version(self.cls) is None or is_built_in(self.cls):
            return code
        by_source = code_of(self.cls, by_source=True).digest
        if not pins.get(code.digest) and pins.has_work(self.cls.name, self._key_with(by_source)):
            pins.put(code.digest, by_source)
        return replace(code, digest=pins.get(code.digest) or code.digest)

    @property
    def model_name(self) -> str | None:
        """Its folder among the workspace's models."""
        return f"{self.cls.name}-{self.model_key[:16]}" if self.has_model else None

    @property
    def has_model(self) -> bool:
        return has_fit(self.cls) and not self.cls.is_cached

    @property
    def oracle(self) -> bool:
        return any(node.cls.oracle or any(run.oracle for run in node._stand_ins) for node in self.lineage)

    @property
    def learned_from(self) -> dict[str, str]:
        """Of each whole field, whichever of its images a part saw, so that boards can compare it between runs."""
        seen = {
            field: value
            for node in self.lineage
            for run in node._stand_ins
            for field, value in run.learned_from.items()
        }
        own = (field for node in self.lineage for field in node.fields)
        return seen | {field: self._data_digest(field, frozenset(field.split(".")) & {*TASKS}) for field in own}

    @property
    def sources(self) -> dict[str, str]:
        paths = sorted({path for node in self.lineage for path in node.code.files})
        found = dict(zip(map(str, paths), self.planner.workspace.fingerprints.of(paths), strict=True))
        return found | {path: sha for node in self.lineage if node.stored for path, sha in node.stored.files.items()}

    @property
    def versions(self) -> dict[str, str]:
        return {name: version for node in self.lineage for name, version in node.code.versions.items()}

    @property
    def _stand_ins(self) -> list[RunRecord]:
        return self.stored.runs if self.stored else []

    def check(self) -> None:
        """Raise if this part alone cannot run."""
        self.declared.parts = {name: cast(Dependency, Declared(part)) for name, part in self.parts.items()}
        with blame(self.cls, "check"):
            self.declared.check()


class Declared:
    """What is known of a part before it is fitted."""

    def __init__(self, node: Node) -> None:
        self._declared = node

    @property
    def key(self) -> str:
        return self._declared.key

    @property
    def plugin(self) -> type[Part]:
        return self._declared.cls
