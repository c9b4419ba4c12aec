"""The metrics' models that this process holds in memory, and when each is freed."""

import copy
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from ...memory import free_device_memory
from ...plugins.metric import Metric
from ...plugins.options import checkpoint_names
from ...toolkit.checkpoints.finding import locate

KEPT_BYTES = 4 * 10**9
"""How much may stay loaded while idle, by the size of the checkpoints. The challenge's BERTScore model takes 3 GB."""


@dataclass
class _Model:
    """What one metric added to memory while it scored."""

    checkpoints: set[str]
    size: int
    shared: dict[Any, Any] = field(default_factory=dict)
    """Its entries of `Metric.shared`."""
    attributes: dict[str, Any] = field(default_factory=dict)
    gold: str = ""
    """The digest of the labels that it last saw."""
    user: "LoadedModels | None" = None


_models: dict[Hashable, _Model] = {}
"""From the least recently used."""


class LoadedModels:
    """One command's access to the loaded models. Without `keep`, a model is freed as soon as another is needed."""

    def __init__(self, keep: bool) -> None:
        self._room = KEPT_BYTES if keep else 0

    @contextmanager
    def using(self, metric: Metric, key: Hashable, gold: Callable[[], str]) -> Iterator[Metric]:
        """A copy of the metric that has its models back. `key` names all that those depend on.

        `gold` gives the digest of the labels that it is about to see.
        """
        checkpoints = set(checkpoint_names(metric.options))
        self.trim(needed=checkpoints)
        if not checkpoints:
            yield metric
            return
        model = _models.pop(key) if key in _models else _Model(checkpoints, sum(map(_size_of, checkpoints)))
        _models[key] = model
        if model.user is not self and model.gold != gold():
            # A plug-in may remember the references in an attribute, as an instance serves only one command.
            model.attributes = {}
        model.user, model.gold = self, gold()
        twin, before = copy.copy(metric), set(metric.shared)
        vars(twin).update(model.attributes)
        for other in _models.values():
            if other.user is self and not checkpoints.isdisjoint(other.checkpoints):
                metric.shared.update(other.shared)
        try:
            yield twin
        finally:
            model.shared = {name: metric.shared.pop(name) for name in set(metric.shared) - before}
            model.attributes = {name: each for name, each in vars(twin).items() if vars(metric).get(name) is not each}

    def trim(self, needed: set[str] | None = None) -> None:
        """Free what does not fit, but for the `needed` checkpoints.

        This command's first models have the first claim. Otherwise a protocol that is too large to keep would push out
        each model just before its next turn.
        """
        ours = [key for key, model in _models.items() if model.user is self]
        others = [key for key in reversed(_models) if key not in ours]
        count, room = len(_models), self._room
        for key in [*ours, *others]:
            if _models[key].checkpoints & (needed or set()):
                continue
            if _models[key].size < room:
                room -= _models[key].size
            else:
                del _models[key]
        if len(_models) < count:
            free_device_memory()


def _size_of(checkpoint: str) -> int:
    path = locate(checkpoint, download=False)
    return sum(file.stat().st_size for file in [path, *path.rglob("*")] if file.is_file())
