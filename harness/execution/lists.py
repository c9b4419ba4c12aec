"""Scoring lists that are in memory, with no dataset, workspace or files."""

import os
import threading
from collections import OrderedDict
from collections.abc import Iterable, Mapping, Sequence, Set
from functools import lru_cache
from pathlib import Path
from typing import Any, cast

from ..console import say, warn
from ..data.files.labels import references_problem, value_problem, words_problem
from ..data.files.problems import counted
from ..data.files.suspicions import has_special_token
from ..data.files.thinking import answer_in, has_thinking
from ..data.files.values import Label, concepts_in
from ..data.split import Absent, Split
from ..disk.cache import Cache
from ..disk.fingerprints import Fingerprints
from ..disk.writing import digest, digest_bytes
from ..errors import InputError, Unavailable
from ..plugins.identity.source import with_imports
from ..plugins.registry import Registry
from ..store.workspace import Workspace
from .machine import Device
from .scoring.metric_set import MetricSet, total_of, warn_of_notes
from .scoring.scorer import Scorer
from .settings import Settings

_CACHE_BYTES = 1_500_000_000
_one_call_at_a_time = threading.RLock()


class MemoryCache(Cache):
    """A cache whose values go with the process."""

    def __init__(self, workspace: Workspace, cap: int) -> None:
        super().__init__(workspace.caches / "values", cap, workspace.replies)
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
        files = {path: os.stat(path) for path in (os.path.join(folder, name) for name in names)}
        return [f"{path} {file.st_size} {file.st_mtime_ns} {file.st_ctime_ns}" for path, file in files.items()]


@lru_cache(maxsize=1)
def _memory(home: Path) -> Workspace:
    """The workspace with its caches in memory. Only a served model's replies, which are paid for, reach the disk."""
    workspace = Workspace(home)
    workspace.cache, workspace.fingerprints = MemoryCache(workspace, _CACHE_BYTES), _Stamps(Path())
    return workspace


@lru_cache(maxsize=4)
def _registry(files: tuple[str, ...], classes: tuple[type, ...], code: str) -> Registry:
    """A plug-in's file runs again only when its `code` has changed."""
    return Registry(files, classes)


def score_lists(
    task: str, lists: Mapping[str, object], settings: Settings, classes: Sequence[type], keep_thinking: bool = False
) -> dict[str, float]:
    """`lists` holds the candidates, the references and any manual concepts, each under its argument's name."""
    _refuse_other_orders(lists)
    candidates, *gold = checked = [_labels(task, name, given, settings.free_labels) for name, given in lists.items()]
    if len(set(map(len, checked))) > 1:
        counts = " and ".join(f"{len(labels):,} {name}" for name, labels in zip(lists, checked, strict=True))
        raise InputError(f"There are {counts}. Give one of each for every image, in the same order.")
    if not candidates:
        raise InputError("There is nothing to score. Give at least one candidate and its reference.")
    fields = dict(zip([task, "manual_concepts"], gold, strict=False))
    if task == "captions":
        captions = _answers([caption for [caption] in candidates], keep_thinking)
        candidates, references = _with_references(captions, gold[0])
        fields = {"captions": [each[0] for each in references], "references": references}
    with _one_call_at_a_time:
        metric_set = _metric_set(settings, classes)
        try:
            return _totals(Scorer(metric_set, task, as_split(fields, len(candidates))), candidates)
        finally:
            metric_set.release()
            if not settings.keep_models:
                _memory.cache_clear()


def _answers(captions: list[str], keep_thinking: bool) -> list[str]:
    if not keep_thinking and (thinking := sum(map(has_thinking, captions))):
        say(f"note: The thinking was dropped from {counted(thinking, 'candidate')}. keep_thinking=True keeps it.")
        captions = [answer_in(caption) if has_thinking(caption) else caption for caption in captions]
    if marked := [index for index, caption in enumerate(captions) if has_special_token(caption)]:
        warn(f"candidates[{marked[0]}] holds a model's special token, such as <pad>. The text is used as it is.")
    return captions


def _with_references(captions: list[str], references: list[list[str]]) -> tuple[list[str], list[list[str]]]:
    kept = [index for index, each in enumerate(references) if each[0].strip()]
    if not kept:
        raise InputError("Every reference is blank, so there is nothing to score against.")
    if blank := len(references) - len(kept):
        say(f"note: Left out, for having no reference: {blank:,} of the {len(references):,} candidates.")
    return [captions[index] for index in kept], [references[index] for index in kept]


def _metric_set(settings: Settings, classes: Sequence[type]) -> MetricSet:
    paths = [Path(file).expanduser().resolve() for file in settings.plugin]
    files = sorted(with_imports([path for path in paths if path.is_file()]))
    code = digest([(str(file), digest_bytes(file.read_bytes())) for file in files])
    registry, memory = _registry(tuple(map(str, paths)), tuple(classes), code), _memory(Workspace(settings.home).root)
    return MetricSet(registry, memory, settings, settings.protocol or "clef2024", Device(settings.device))


def _totals(scorer: Scorer, candidates: Sequence[Label]) -> dict[str, float]:
    for name, reason in scorer.unavailable.items():
        warn(f"{name} is left out. {reason}")
    if not scorer.metrics:
        raise Unavailable("No metric of the protocol can run. Follow the remedies above, or choose metrics.")
    scores = scorer.score(candidates)
    warn_of_notes({ready.name: [*scores[ready.name].notes, ready.metric.caveat] for ready in scorer.metrics})
    return {ready.name: total for ready in scorer.metrics if (total := total_of(scores[ready.name])) is not None}


def as_split(fields: dict[str, list[Label]], count: int) -> Split:
    """A split of labels that are in memory, by field."""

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


def _labels(task: str, name: str, given: object, free_labels: bool) -> list[Any]:
    """For each image, a list of its concepts or of its captions."""
    if hasattr(given, "columns") or hasattr(given, "column_names"):
        raise InputError(f'{name} is a {type(given).__name__}. Give one of its columns, such as table["Caption"].')
    if isinstance(given, str | bytes | Mapping | Set) or not isinstance(given, Iterable):
        raise InputError(f"{name} is a {type(given).__name__}. Give a list with one entry an image.")
    labels = []
    for index, entry in enumerate(given):
        label = _captions(entry, several=name == "references") if task == "captions" else _concepts(entry, free_labels)
        if label is None:
            wanted = "one string an image" if task == "captions" else 'a list of CUIs an image, such as ["C0040405"]'
            wanted += ", or a list of them" if (task, name) == ("captions", "references") else ""
            raise InputError(f"{name}[{index}] is {repr(entry)[:60]}. Give {wanted}.")
        if problem := references_problem(label) if task == "captions" else value_problem(label, free_labels):
            remedy = " For labels of your own, give free_labels=True." if "is not a CUI" in problem else ""
            raise InputError(f"{name}[{index}]: {problem}{remedy}")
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


def _concepts(entry: object, free_labels: bool) -> list[str] | None:
    members = list(entry) if isinstance(entry, Iterable) and not isinstance(entry, str | Mapping) else [entry]
    texts = [member for member in members if isinstance(member, str)]
    return list(dict.fromkeys(concepts_in(";".join(texts), free_labels))) if len(texts) == len(members) else None
