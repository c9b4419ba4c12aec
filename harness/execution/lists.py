"""Scoring lists that are in memory, with no dataset, workspace or files."""

import os
import threading
from collections import OrderedDict
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, cast

from ..console import warn
from ..data.files.labels import references_problem, value_problem, words_problem
from ..data.files.suspicions import has_special_token
from ..data.files.values import Label, concepts_in
from ..data.split import Absent, Split
from ..disk.cache import Cache
from ..disk.fingerprints import Fingerprints
from ..disk.writing import digest, digest_bytes
from ..errors import InputError, Unavailable
from ..memory import free_device_memory
from ..plugins.identity.source import with_imports
from ..plugins.metric import Scores
from ..plugins.registry import Registry
from ..store.workspace import Workspace
from .machine import Device
from .scoring.metric_set import MetricSet, ReadyMetric, total_of, warn_of_notes
from .settings import Settings

_CACHE_BYTES = 1_500_000_000
_one_call_at_a_time = threading.RLock()


class MemoryCache(Cache):
    def __init__(self, cap: int) -> None:
        # Nothing is written to the folder. Only the replies of a served model, which are paid for, reach the disk.
        super().__init__(Workspace().caches / "values", cap, Workspace().replies)
        self._held = 0
        self._contents: OrderedDict[str, bytes] = OrderedDict()

    def get(self, key: str) -> bytes | None:
        if key in self._contents:
            self._contents.move_to_end(key)
        return self._contents.get(key)

    def put(self, key: str, content: bytes) -> None:
        self._held += len(content) - len(self._contents.pop(key, b""))
        self._contents[key] = content
        self.prune(self.cap)

    def prune(self, keep: int) -> None:
        while self._held > keep:
            self._held -= len(self._contents.popitem(last=False)[1])


class _Stamps(Fingerprints):
    """No key outlives the process, so a checkpoint need not be read to be told from others."""

    def in_folder(self, folder: str, names: Sequence[str]) -> list[str]:
        paths = [os.path.join(folder, name) for name in names]
        return [f"{path} {os.path.getsize(path)} {os.path.getmtime(path)}" for path in paths]


@dataclass
class _Memory:
    """What is kept between calls."""

    cache: Cache
    fingerprints: Fingerprints
    scorers: dict[tuple[str, tuple[type, ...]], tuple[str, MetricSet]]
    """Each with the digest of the plug-in files that it was made from."""
    shared_by_device: dict[str, dict[Any, Any]]


@cache
def _memory() -> _Memory:
    return _Memory(MemoryCache(_CACHE_BYTES), _Stamps(Path()), {}, {})


def score_lists(
    task: str, lists: Mapping[str, object], settings: Settings, classes: Sequence[type], keep_models: bool
) -> dict[str, float]:
    """`lists` holds the candidates, the references and any manual concepts, each under its argument's name."""
    _refuse_other_orders(lists)
    candidates, *gold = checked = [_labels(task, name, given) for name, given in lists.items()]
    if len(set(map(len, checked))) > 1:
        counts = " and ".join(f"{len(labels):,} {name}" for name, labels in zip(lists, checked, strict=True))
        raise InputError(f"There are {counts}. Give one of each for every image, in the same order.")
    if not candidates:
        raise InputError("There is nothing to score. Give at least one candidate and its reference.")
    fields = dict(zip([task, "manual_concepts"], gold, strict=False))
    if task == "captions":
        candidates = [caption for [caption] in candidates]
        fields = {"captions": [references[0] for references in gold[0]], "references": gold[0]}
        if marked := [index for index, caption in enumerate(candidates) if has_special_token(caption)]:
            warn(f"candidates[{marked[0]}] holds a model's special token, such as <pad>. The text is used as it is.")
    split = as_split(fields, len(candidates))
    with _one_call_at_a_time:
        try:
            return _score(_metric_set(settings, tuple(classes)), task, candidates, split)
        finally:
            if not keep_models:
                _memory.cache_clear()
                free_device_memory()


def _metric_set(settings: Settings, classes: tuple[type, ...]) -> MetricSet:
    memory, key = _memory(), (repr(settings), classes)
    paths = [Path(file).expanduser().resolve() for file in settings.plugin]
    files = sorted(with_imports([path for path in paths if path.is_file()]))
    code = digest([(str(file), digest_bytes(file.read_bytes())) for file in files])
    if key in memory.scorers and memory.scorers[key][0] != code:
        # What the old code left for later calls goes with it.
        memory.scorers.clear()
        memory.shared_by_device.clear()
    if key not in memory.scorers:
        shared = memory.shared_by_device.setdefault(settings.device, {})
        registry, protocol = Registry(settings.plugin, classes), settings.protocol or "clef2024"
        memory.scorers[key] = code, MetricSet(registry, memory, settings, protocol, Device(settings.device), shared)
    return memory.scorers[key][1]


def _score(metric_set: MetricSet, task: str, candidates: list[Label], split: Split) -> dict[str, float]:
    chosen, unavailable = metric_set.choose(task, split)
    for name, reason in unavailable.items():
        warn(f"{name} is left out. {reason}")
    if not chosen:
        raise Unavailable("No metric of the protocol can run. Follow the remedies above, or choose metrics.")
    found: dict[str, Scores] = {}
    notes: dict[str, list[str]] = {}

    def compute(ready: ReadyMetric) -> Scores:
        if ready.name not in found:
            parts = {part.name: compute(part) for part in ready.parts}
            # Concept lists are copied, so that one metric's edits cannot reach the next.
            found[ready.name] = (
                ready.combine(parts, len(split)) if parts else ready.score([each[:] for each in candidates], split)
            )
            notes[ready.name] = [ready.metric.caveat, *found[ready.name].notes]
        return found[ready.name]

    totals = {ready.name: total_of(compute(ready)) for ready in chosen}
    warn_of_notes(notes)
    return {name: total for name, total in totals.items() if total is not None}


def as_split(fields: dict[str, list[Label]], count: int) -> Split:
    def read(field: str, ids: Sequence[str]) -> list[Label]:
        if field not in fields:
            raise Absent(f"Two lists have no {field}. Use harness.score with a dataset.")
        return fields[field]

    return Split("lists", [f"item {index}" for index in range(count)], read)


def _refuse_other_orders(lists: Mapping[str, object]) -> None:
    """pandas pairs two series by their index, and lists are paired by position."""
    indices = [list(index) for each in lists.values() if isinstance(index := getattr(each, "index", None), Iterable)]
    if any(index != indices[0] and set(index) == set(indices[0]) for index in indices[1:]):
        raise InputError(
            "The candidates and the references have one index in two orders. Give references[candidates.index]."
        )


def _labels(task: str, name: str, given: object) -> list[Any]:
    """For each image, a list of its concepts or of its captions."""
    if hasattr(given, "columns") or hasattr(given, "column_names"):
        raise InputError(f'{name} is a {type(given).__name__}. Give one of its columns, such as table["Caption"].')
    if isinstance(given, str | bytes | Mapping | Set) or not isinstance(given, Iterable):
        raise InputError(f"{name} is a {type(given).__name__}. Give a list with one entry an image.")
    labels = []
    for index, entry in enumerate(given):
        label = _captions(entry, several=name == "references") if task == "captions" else _concepts(entry)
        if label is None:
            wanted = "one string an image" if task == "captions" else 'a list of CUIs an image, such as ["C0040405"]'
            wanted += ", or a list of them" if (task, name) == ("captions", "references") else ""
            raise InputError(f"{name}[{index}] is {repr(entry)[:60]}. Give {wanted}.")
        if problem := references_problem(label) if task == "captions" else value_problem(label):
            raise InputError(f"{name}[{index}]: {problem}")
        labels.append(label)
    if task == "captions" and (problem := words_problem(labels)):
        raise InputError(f"{name}: {problem}")
    return labels


def _captions(entry: object, several: bool) -> list[str] | None:
    is_list = isinstance(entry, Iterable) and not isinstance(entry, str | Mapping | Set)
    members = list(cast(Iterable[object], entry)) if is_list else [entry]
    if not members or not all(isinstance(member, str) for member in members) or (len(members) > 1 and not several):
        return None
    # Lists of one length are often padded with empty texts.
    return [text for text in map(str, members) if text.strip()] or [str(members[0])]


def _concepts(entry: object) -> list[str] | None:
    members = list(entry) if isinstance(entry, Iterable) and not isinstance(entry, str | Mapping) else [entry]
    texts = [member for member in members if isinstance(member, str)]
    return list(dict.fromkeys(concepts_in(";".join(texts)))) if len(texts) == len(members) else None
