"""Choosing the metrics of a command, checking that they can run, and signing their scores."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from ...console import warn
from ...data.files.values import Label
from ...data.split import Split, field_digest, has, has_several_references
from ...disk.writing import digest
from ...errors import InputError, Unavailable
from ...plugins.base import bind
from ...plugins.blame import blame, place_of
from ...plugins.identity.versions import code_of, signed_version, unkeyed_options
from ...plugins.metric import Metric, Scores
from ...plugins.options import Options, checkpoints_of, map_values, validate_options
from ...plugins.registry import Registry
from ...store.pins import Pins
from ...store.workspace import Workspace
from ...toolkit.checkpoints.finding import checkpoint_digest
from ..settings import Settings
from .loaded import LoadedModels


@dataclass
class ReadyMetric:
    """A metric with its options, which was checked and can run."""

    name: str
    metric: Metric
    signature: str
    """Its settings, for people to read."""
    signature_id: str
    """Equal exactly where two scores may be compared."""
    parts: list["ReadyMetric"] = field(default_factory=list)
    """The metrics that it combines."""

    @property
    def code(self) -> str:
        """Stored scores are reused only while this is unchanged."""
        unsigned = [getattr(self.metric.options, name) for name in self.metric.unsigned]
        return digest(self.signature_id, self.metric.source_digest, [part.code for part in self.parts], *unsigned)

    @property
    def leaves(self) -> list["ReadyMetric"]:
        """The metrics that really score, where this one combines others."""
        return [leaf for part in self.parts for leaf in part.leaves] or [self]

    @property
    def steps(self) -> list["ReadyMetric"]:
        """All that must be computed for it, each after its parts."""
        return [*(step for part in self.parts for step in part.steps), self]

    @property
    def needs_images(self) -> bool:
        return self.metric.needs_images or any(part.needs_images for part in self.parts)


class MetricSet:
    """The metrics of one protocol, with the user's settings."""

    def __init__(
        self,
        registry: Registry,
        workspace: Workspace,
        settings: Settings,
        protocol: str,
        device: Callable[[], str],
    ) -> None:
        self.protocol = registry.get("protocol", protocol)
        self._registry, self.workspace, self._settings, self._device = registry, workspace, settings, device
        self._ready: dict[str, ReadyMetric] = {}
        self._shared: dict[Any, Any] = {}
        self._models = LoadedModels(settings.keep_models)
        self._has_warned = False
        for name in [*settings.set, *(settings.metrics or [])]:
            self.instance(name)

    def instance(self, name: str) -> Metric:
        """The metric with its options, not yet checked. In `family:text`, the text sets one option of the family."""
        family, colon, argument = name.partition(":")
        cls = self._registry.get("metric", family)
        given = dict(self.protocol.settings.get(name, {}))
        if self._settings.numbers and "numbers" in cls.Options.model_fields:
            given["numbers"] = self._settings.numbers
        for donor in reversed(option_donors(self._registry, family)):
            inherited = self._settings.set.get(donor, {})
            given |= {option: value for option, value in inherited.items() if option in cls.Options.model_fields}
        given |= self._settings.set.get(family, {}) | self._settings.set.get(name, {})
        if colon:
            if cls.option_after_colon not in cls.Options.model_fields:
                raise InputError(f"There is no metric named {name!r}. {family} takes nothing after a colon.")
            given[cls.option_after_colon] = argument
        options = validate_options(cls.Options, given, name)
        with blame(cls, "__init__"):
            metric = bind(cls, options, self.workspace.cache, self._device)
        metric.shared = self._shared
        return metric

    def choose(self, task: str, split: Split, names: Sequence[str] = ()) -> tuple[list[ReadyMetric], dict[str, str]]:
        """The metrics that will run, and why the protocol's others cannot. One that was asked for by name must run."""
        named = names or self._settings.metrics
        chosen, unavailable = [], {}
        for name in names or self.names(task):
            try:
                ready = self.ready(name, has(split, "images"))
                for leaf in ready.leaves:
                    _check_gold(leaf.metric, split)
                chosen.append(ready)
            except Unavailable as error:
                if named or name == self._settings.choose_by:
                    raise Unavailable(f"{name} cannot run: {error}") from error
                unavailable[name] = str(error)
        self._warn_of_mixed_tokenizers(chosen)
        return chosen, unavailable

    def names(self, task: str) -> list[str]:
        """The metrics that the command asks for: the named ones of this task, or else the protocol's."""
        named, choose_by = self._settings.metrics, self._settings.choose_by
        names = [name for name in named or getattr(self.protocol, task) if self.instance(name).task == task]
        if named and not names:
            raise InputError(
                f"None of --metrics {','.join(named)} scores {task}. `harness metrics` lists those that do."
            )
        return list(
            dict.fromkeys([*names, *([choose_by] if choose_by and self.instance(choose_by).task == task else [])])
        )

    def options_needed(self, task: str) -> list[Options]:
        """Those of every metric that would be tried, without checking or loading any."""
        names = self.names(task)
        for name in names:
            names += [part for part in self.instance(name).combines() if part not in names]
        return [self.instance(name).options for name in names]

    def _warn_of_mixed_tokenizers(self, chosen: list[ReadyMetric]) -> None:
        """In a table, bleu1 beside bleu4 would pass for the same kind of score."""
        kinds = {ready.name: getattr(ready.metric.options, "tokenizer", None) for ready in chosen}
        clef = [name for name in kinds if kinds[name] == "clef" and "tokenizer" not in self._settings.set.get(name, {})]
        if clef and "coco" in kinds.values() and not self._has_warned:
            self._has_warned = True
            warn(
                f"The protocol {self.protocol.name} computes {', '.join(clef)} as ImageCLEFmedical does. "
                "For the COCO caption toolkit's values throughout, choose the protocol rocov2."
            )

    def ready(self, name: str, has_images: bool = True, download: bool = True) -> ReadyMetric:
        """The checked and signed metric. Raises `Unavailable`."""
        metric = self.instance(name)
        cls = type(metric)
        if metric.needs_images and not has_images:
            raise Unavailable("It needs the images, and this split has none. Add them to the dataset's folder.")
        parts = []
        for part in metric.combines():
            try:
                parts.append(self.ready(part, has_images, download))
            except Unavailable as error:
                raise Unavailable(f"It needs {part}. {error}") from error
        if name in self._ready:
            return self._ready[name]
        with blame(cls, "check"):
            metric.check()
        metric.source_digest = code_of(cls).digest
        metric.checkpoint_digests = {
            option: map_values(value, partial(self._checkpoint_digest, download=download))
            for option, value in checkpoints_of(metric.options).items()
        }
        options = metric.options.model_dump(mode="json", exclude={*unkeyed_options(cls, metric.options), *cls.unsigned})
        version = signed_version(cls) or metric.source_digest[:8]
        shown = [
            f"{option}:{_on_one_line(value)}" + (f"@{content[:8]}" if isinstance(content, str) else "")
            for option, value in options.items()
            for content in [metric.checkpoint_digests.get(option)]
        ]
        # A checkpoint counts by content, so a hub name and a copy in a folder give comparable scores.
        direction = [] if cls.higher_is_better else ["lower is better"]
        identity = digest(
            cls.name,
            version,
            {name: metric.checkpoint_digests.get(name, value) for name, value in options.items()},
            [part.signature_id for part in parts],
            *direction,
        )
        self._ready[name] = ReadyMetric(name, metric, "|".join([name, *shown, f"v:{version}"]), identity[:16], parts)
        return self._ready[name]

    def _checkpoint_digest(self, name: str, download: bool) -> str:
        whole = Pins(self.workspace).keeps_whole(name)
        return checkpoint_digest(name, self.workspace.fingerprints, download, whole=whole)

    def compute(self, ready: ReadyMetric, candidates: Sequence[Label], references: Split) -> Scores:
        """Run one metric in this process. `Scorer` calls it, and is the way to score predictions."""
        key = ready.code, self._settings.device, self.workspace.root, type(self.workspace.cache).__name__
        gold = partial(field_digest, references, ready.metric.task)
        with self._models.using(ready.metric, key, gold) as metric, blame(type(metric), "score"):
            result = metric.score(candidates, references)
        return as_scores(ready.metric, result, len(references))

    def release(self) -> None:
        """Free the models, but for those that `keep_models` has room for."""
        self._models.trim()


def option_donors(registry: Registry, name: str) -> list[str]:
    """The metrics whose `--set` options reach this one through `options_from`, from the nearest."""
    chain = [name]
    while (donor := getattr(registry.metrics.get(chain[-1]), "options_from", None)) and donor not in chain:
        chain.append(donor)
    return chain[1:]


def _check_gold(metric: Metric, split: Split) -> None:
    if metric.task == "captions" and not _takes_several(metric) and has_several_references(split):
        raise Unavailable(
            "It takes one reference an image, and the gold has several. Give gold with one; in a metric "
            "of your own, read references.references and set several_references = True."
        )
    with blame(type(metric), "check_gold"):
        metric.check_gold(split)


def _takes_several(metric: Metric) -> bool:
    """A subclass with a `score` of its own must say so again, or it would read only the first in silence."""
    deciding = next(cls for cls in type(metric).__mro__ if {"score", "several_references"} & vars(cls).keys())
    return "several_references" in vars(deciding) and metric.several_references


def warn_of_notes(notes: Mapping[str, Sequence[str]]) -> None:
    """Each note once, with the metrics that have it."""
    for note in dict.fromkeys(note for each in notes.values() for note in each if note):
        warn(f"{', '.join(name for name, each in notes.items() if note in each)}: {note}")


def _on_one_line(value: object) -> object:
    """A text of several lines, such as a prompt, shows as its digest."""
    return f"@{digest(value)[:8]}" if isinstance(value, str) and "\n" in value else value


def total_of(scores: Scores) -> float | None:
    """None if every image is left out."""
    if scores.total is not None:
        return scores.total
    counted = [value for value in scores.per_image if not math.isnan(value)]
    return math.fsum(counted) / len(counted) if counted else None


def as_scores(metric: Metric, result: Sequence[float] | Scores, count: int) -> Scores:
    """A metric's result, checked."""
    cls = type(metric)
    scores = result if isinstance(result, Scores) else Scores(result)
    try:
        values = [float(value) for value in scores.per_image]
        total = None if scores.total is None else float(scores.total)
    except (TypeError, ValueError):
        raise InputError(f"{place_of(cls, 'score')}: {cls.name} must return one number an image.") from None
    if len(values) != count:
        raise InputError(f"{place_of(cls, 'score')}: {cls.name} returned {len(values)} scores for {count} images.")
    if any(map(math.isinf, values)) or not math.isfinite(total or 0):
        raise InputError(f"{place_of(cls, 'score')}: {cls.name} returned a score that is not finite.")
    for name, rows in (("statistics", scores.statistics), ("details", scores.details)):
        if rows is not None and len(rows) != count:
            raise InputError(f"{place_of(cls, 'score')}: {cls.name} returned {len(rows)} {name} for {count} images.")
    if scores.statistics is not None and (scores.pooling is None or total is None):
        raise InputError(f"{place_of(cls, 'score')}: {cls.name} must return statistics with harness.Scores.pooled.")
    return replace(scores, per_image=values, total=total, notes=list(scores.notes))
