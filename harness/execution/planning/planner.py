"""From an expression to the graph of parts behind it."""

import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from ...data.dataset import Dataset
from ...disk.writing import digest
from ...errors import InputError
from ...plugins.expression import Call, parse, spec
from ...plugins.identity.versions import Code, code_of
from ...plugins.options import (
    Options,
    map_values,
    takes_list,
    validate_options,
)
from ...plugins.registry import Registry
from ...plugins.system import Part
from ...store.lookup import find_run, is_run_id, runs_named
from ...store.pins import Pins
from ...store.runs import Run, list_runs
from ...store.workspace import Workspace
from ...toolkit.checkpoints.finding import checkpoint_digest
from ..machine import Device
from ..settings import Settings
from .hints import owner_hint
from .inputs import Inputs
from .node import Node
from .stored import Stored

_MAX_DEPTH = 40
_KINDS = {"concepts": "a tagger", "captions": "a captioner", None: "a part that predicts nothing"}


class Planner:
    """Turns expressions such as `knn(k=5)` into nodes. Equal parts get one node, and so are fitted once."""

    def __init__(
        self,
        registry: Registry,
        workspace: Workspace,
        settings: Settings,
        dataset: Dataset | None = None,
    ) -> None:
        self.registry, self.workspace, self.settings, self.dataset = registry, workspace, settings, dataset
        self.device = Device(settings.device)
        self.download = True
        """Whether a checkpoint may be downloaded to work out a key."""
        self.pins = Pins(workspace)
        self.inputs = Inputs(workspace, settings.again)
        self._nodes: dict[str, Node] = {}
        self._code: dict[type, Code] = {}
        self._checkpoints: dict[str, str] = {}
        registry.add(Stored)
        for name in settings.systems:
            registry.get("system", name)

    def resolve(
        self, expression: str, overrides: Mapping[str, object] | None = None, depth: int = 0, repeat: int = 0
    ) -> Node:
        """The node of an expression. Its options go over harness.toml's, and `overrides` over both."""
        if depth > _MAX_DEPTH:
            raise InputError(f"{expression} builds on itself. Check its builds_on and its default options.")
        call = self.parse(expression)
        cls = self.registry.get("system", call.name)
        given = self.defaults_of(cls) | self.settings.systems.get(call.name, {})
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
        """The one node of this class, options and repeat."""
        memo = digest(cls.name, options.model_dump(mode="json"), repeat)
        if memo not in self._nodes:
            self._nodes[memo] = Node(self, cls, options, depth, repeat)
        return self._nodes[memo]

    def reference(self, text: str, task: str, depth: int, repeat: int) -> Node:
        """The node of a system that an option names, which must do `task`."""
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

    def defaults_of(self, cls: type[Part]) -> dict[str, object]:
        """The options that `--models paper` sets in place of the declared defaults."""
        return dict(cls.paper) if self.settings.models == "paper" else {}

    def code(self, cls: type[Part]) -> Code:
        """What stands for the class's code in keys."""
        if cls not in self._code:
            self._code[cls] = code_of(cls)
        return self._code[cls]

    def checkpoint(self, name: str) -> str:
        """The digest of a checkpoint's content."""
        if name not in self._checkpoints:
            whole = self.pins.keeps_whole(name)
            self._checkpoints[name] = checkpoint_digest(name, self.workspace.fingerprints, self.download, whole)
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
