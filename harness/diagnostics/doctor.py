"""`harness doctor`: which metrics and systems can run here, and how to fix the rest."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from ..errors import HarnessError, Unavailable
from ..execution.planning.planner import Planner
from ..execution.scoring.metric_set import MetricSet
from ..execution.settings import Settings
from ..plugins.base import Plugin
from ..plugins.options import checkpoints_of
from ..plugins.registry import Registry
from ..store.workspace import Workspace
from ..toolkit.checkpoints.finding import download_for_offline_use, locate, quiet_model_libraries


@dataclass(frozen=True)
class Finding:
    """Whether one metric, system or speed-up works here."""

    kind: str
    name: str
    ready: bool
    problem: str | None
    """With its remedy."""


class Doctor:
    """With `download`, checking something also fetches its models."""

    def __init__(self, settings: Settings, download: bool) -> None:
        quiet_model_libraries()
        self._settings, self._download = settings, download
        self._workspace, self._registry = Workspace(settings.home), Registry(settings.plugin)
        self._planner = Planner(self._registry, self._workspace, settings)
        self._planner.download = download

    def everything(self) -> Iterator[Finding]:
        for problem in self._registry.broken:
            yield Finding("plug-in", "installed", False, problem)
        if self._settings.protocol or self._settings.metrics:
            yield from self.chosen_metrics()
        else:
            yield from self._all_metrics()
        classes = self._registry.systems.items()
        yield from self.systems([name for name, cls in classes if cls.task and _has_defaults(cls)])
        yield _finding("speed-up", "packed linear layers", _check_packing)

    def chosen_metrics(self) -> Iterator[Finding]:
        """Those of `--metrics`, or else of the protocol."""
        metric_set = self._metric_set(self._settings.protocol or "clef2024")
        for name in self._settings.metrics or [*metric_set.protocol.captions, *metric_set.protocol.concepts]:
            yield _finding("metric", name, partial(metric_set.ready, name, download=self._download))

    def systems(self, expressions: Sequence[str]) -> Iterator[Finding]:
        for expression in expressions:
            yield _finding("system", expression, partial(self._check_system, expression))

    def _all_metrics(self) -> Iterator[Finding]:
        """Each metric once, or once for each model that the protocols give it."""
        scorers = [self._metric_set(name) for name in self._registry.protocols]
        for name, cls in self._registry.metrics.items():
            if not _has_defaults(cls):
                continue
            variants: dict[str, list[MetricSet]] = {}
            for metric_set in scorers:
                if name in (*metric_set.protocol.captions, *metric_set.protocol.concepts):
                    variants.setdefault(repr(checkpoints_of(metric_set.instance(name).options)), []).append(metric_set)
            for users in variants.values() or [scorers]:
                label = f"{name} ({', '.join(each.protocol.name for each in users)})" if len(variants) > 1 else name
                yield _finding("metric", label, partial(users[-1].ready, name, download=self._download))

    def _metric_set(self, protocol: str) -> MetricSet:
        return MetricSet(self._registry, self._workspace, self._settings, protocol, self._planner.device)

    def _check_system(self, expression: str) -> None:
        for part in self._planner.resolve(expression).lineage:
            for name in part.checkpoint_names:
                if self._download:
                    download_for_offline_use(name)
                locate(name, download=False)
            part.check()


def _check_packing() -> None:
    import torch

    from ..toolkit.packing import can_pack

    if not can_pack():
        raise Unavailable(
            f"They need an x86-64 processor and oneDNN's operators, and did not work in torch {torch.__version__}. "
            "Everything runs without them, with the same results. On an AMD processor with AVX-512, training, "
            "encoding and scoring are then slower: try another release of torch."
        )


def _has_defaults(cls: type[Plugin]) -> bool:
    """An ensemble without members, or `hf` without a name, is nothing to check."""
    return not any(field.is_required() for field in cls.Options.model_fields.values())


def _finding(kind: str, name: str, check: Callable[[], object]) -> Finding:
    try:
        check()
    except HarnessError as error:
        return Finding(kind, name, False, str(error))
    return Finding(kind, name, True, None)
