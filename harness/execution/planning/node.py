"""From an expression to the graph of parts behind it, each with the key that identifies it."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar, cast

from ..checkpoints.finding import checkpoint_digest
from ..data.dataset import Dataset
from ..data.split import Split, expand_fields, field_digest
from ..disk import digest
from ..errors import InputError
from ..files.labels import TASKS
from ..plugins.base import bind
from ..plugins.blame import blame
from ..plugins.built_in import is_built_in
from ..plugins.defaults import earlier_defaults, label_of
from ..plugins.expression import Call, Expression, parse, render_call, spec
from ..plugins.hints import owner_hint
from ..plugins.options import (
    Options,
    checkpoint_names,
    checkpoints_of,
    map_values,
    predict_only,
    role_of,
    takes_list,
    validate_options,
)
from ..plugins.registry import Registry
from ..plugins.system import Dependency, Part, has_fit
from ..plugins.versions import Code, code_of, declared_version, unkeyed_options
from ..settings import Settings
from ..store.naming import find_run, is_run_id, runs_named
from ..store.pins import Pins
from ..store.records import SEED_STEP, SEEDS, RunRecord
from ..store.runs import Run, list_runs
from ..workspace.home import Workspace
from .machine import Device
from .stored import Stored

Value = TypeVar("Value")

_MAX_DEPTH = 40
_KINDS = {"concepts": "a tagger", "captions": "a captioner", None: "a part that predicts nothing"}


class Node:
    """A part with every option resolved. In a later repeat, `options` is `asked` with another seed."""

    def __init__(self, planner: "Planner", cls: type[Part], options: Options, depth: int, repeat: int) -> None:
        self.planner, self.cls, self.asked, self.options = planner, cls, options, options
        self.request: tuple[str, Mapping[str, object]] | None = None
        """The expression and the options by which the user asked for it."""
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
        seed: Any = getattr(options, "seed", None)
        with blame(cls, "uses_seed"):
            self.seeded = type(seed) is int and bool(self.declared.uses_seed())
        # Each part moves its own seed, so one that is handed down must be handed down unmoved.
        self.parts = {name: planner.resolve(text, depth=depth + 1, repeat=repeat) for name, text in needed.items()}
        self.varies: bool = self.seeded or any(part.varies for part in self.parts.values())
        self.repeat = repeat if self.varies else 0
        if self.seeded and repeat:
            self.options = options.model_copy(update={"seed": (seed + SEED_STEP * repeat) % SEEDS})
            self.declared.options = self.options
        self.stored = self.declared if isinstance(self.declared, Stored) else None
        if self.stored:
            self.stored.open(planner.workspace)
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
        """Those that differ from the defaults under the same `--models`."""
        changed, shown = {}, self._options_with(lambda node: node.label, as_asked=True)
        for name, field in self.cls.Options.model_fields.items():
            default = self.planner.size_defaults(self.cls).get(name, field.get_default(call_default_factory=True))
            if (shown[name] if name in self.references else getattr(self.asked, name)) != default:
                changed[name] = shown[name]
        return changed

    @cached_property
    def label(self) -> Expression:
        """The shortest expression for it."""
        return label_of(self.cls, self.changed_options)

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
        options = self._keyed(self._options_with(lambda node: node.key) | self.checkpoint_digests)
        parts = {name: part.key for name, part in self.parts.items()}
        return digest(self.cls.name, code, chosen(options), chosen(parts), self.data)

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
        return f"{self.cls.name}-{self.model_key[:16]}" if has_fit(self.cls) else None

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


class Planner:
    """With `earlier`, an option that is not given has the default that it had before."""

    def __init__(
        self,
        registry: Registry,
        workspace: Workspace,
        settings: Settings,
        dataset: Dataset | None = None,
        earlier: bool = False,
    ) -> None:
        self._earlier = earlier
        self.registry, self.workspace, self.settings, self.dataset = registry, workspace, settings, dataset
        self.device = Device(settings.device)
        self.download = True
        self.pins = Pins(workspace)
        self._nodes: dict[str, Node] = {}
        self._code: dict[type, Code] = {}
        self._checkpoints: dict[str, str] = {}
        registry.add(Stored)
        for name in settings.systems:
            registry.get("system", name)

    def resolve(
        self, expression: str, overrides: Mapping[str, object] | None = None, depth: int = 0, repeat: int = 0
    ) -> Node:
        if depth > _MAX_DEPTH:
            raise InputError(f"{expression} builds on itself. Check its builds_on and its default options.")
        call = self.parse(expression)
        cls = self.registry.get("system", call.name)
        defaults = {**self.size_defaults(cls), **(earlier_defaults(cls, self.settings.models) if self._earlier else {})}
        given = defaults | self.settings.systems.get(call.name, {})
        given |= named_options(cls, call) | dict(overrides or {})
        for name, value in given.items():
            if name not in cls.Options.model_fields and (hint := owner_hint(self.registry, cls, name, value)):
                raise InputError(f"{call.name} has no option {name!r}. {hint}")
            if takes_list(cls.Options, name) and not isinstance(value, list | tuple):
                given[name] = [] if value is None else [value]
        if cls is Stored and "sources" in given:
            given["sources"] = map_values(given["sources"], lambda source: self._id_of(source) or source)
        return self.node(cls, validate_options(cls.Options, given, call.name), depth, repeat)

    def node(self, cls: type[Part], options: Options, depth: int, repeat: int) -> Node:
        memo = digest(cls.name, options.model_dump(mode="json"), repeat)
        if memo not in self._nodes:
            self._nodes[memo] = Node(self, cls, options, depth, repeat)
        return self._nodes[memo]

    def reference(self, text: str, task: str, depth: int, repeat: int) -> Node:
        node = self.resolve(text, depth=depth, repeat=repeat)
        if node.task != task:
            raise InputError(f"{node.label} is {_KINDS[node.task]}, and {_KINDS[task]} is needed in its place.")
        return node

    def parse(self, text: str) -> Call:
        """A run file's path, or a run's id or name, is short for `stored(…)`."""
        systems = self.registry.systems
        if text not in systems and (
            _is_run_file(text) or is_run_id(text) or (text.partition("(")[0] not in systems and self._id_of(text))
        ):
            text = spec(Stored.name, sources=[text])
        return parse(text)

    def _id_of(self, name: object) -> str | None:
        """Of the run with this name. The id takes its place, so that renaming a run changes no other."""
        if not isinstance(name, str) or is_run_id(name) or _is_run_file(name):
            return None
        named = runs_named(self._stored_runs, name, self.settings.split)
        return (named[0] if len(named) == 1 else find_run(self.workspace, name)).id if named else None

    @cached_property
    def _stored_runs(self) -> list[Run]:
        return list_runs(self.workspace, quiet=True)

    def size_defaults(self, cls: type[Part]) -> Mapping[str, object]:
        return cls.paper if self.settings.models == "paper" else {}

    def code(self, cls: type[Part]) -> Code:
        if cls not in self._code:
            self._code[cls] = code_of(cls)
        return self._code[cls]

    def checkpoint(self, name: str) -> str:
        if name not in self._checkpoints:
            self._checkpoints[name] = checkpoint_digest(name, self.workspace.fingerprints, self.download)
        return self._checkpoints[name]


def _is_run_file(text: str) -> bool:
    try:
        return Path(text).expanduser().is_file() or bool(re.fullmatch(r"[^()]+\.(csv|tsv|txt|zip|jsonl?)", text))
    except (OSError, RuntimeError):
        return False


def named_options(cls: type[Part], call: Call) -> dict[str, object]:
    """Values without a name go to the first option."""
    if not call.positional:
        return call.keywords
    first = next(iter(cls.Options.model_fields), None)
    if first is None or first in call.keywords or (len(call.positional) > 1 and not takes_list(cls.Options, first)):
        raise InputError(f"{call.name} cannot take these values without names. Write them as option=value.")
    return {first: call.positional if len(call.positional) > 1 else call.positional[0], **call.keywords}
