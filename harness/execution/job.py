"""Everything that one command works with, opened from its settings."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from types import TracebackType
from typing import Any, cast

from ..console import activity, say, warn
from ..data.dataset import BARE, open_dataset
from ..data.files.tables.columns import GoldColumns
from ..data.gold_file import GOLD, open_gold_file
from ..data.images import Images, images_digest
from ..data.split import Split
from ..errors import HarnessError, InputError
from ..plugins.given import find_task, is_held_in_memory
from ..plugins.registry import Registry
from ..plugins.system import System
from ..store.claims import Claims
from ..store.given_names import Names
from ..store.outputs import Input
from ..store.runs import Evaluation, Run
from ..store.workspace import Workspace
from ..toolkit.checkpoints.finding import quiet_model_libraries
from .leaks import stored_runs_in, trained_elsewhere
from .machine import use_huge_pages
from .planning.node import Node
from .planning.planner import Planner
from .running.runner import PartRunner
from .scoring.metric_set import MetricSet
from .scoring.run_scorer import RunScorer
from .settings import Settings


@dataclass
class Outcome:
    """What became of one run: it is stored, and perhaps scored, or it failed."""

    label: str
    run: Run | None = None
    evaluation: Evaluation | None = None
    error: HarnessError | None = None


def summaries(outcomes: Iterable[Outcome]) -> list[dict[str, Any]]:
    """The runs that succeeded, as the Python functions return them."""
    return [outcome.run.summary(outcome.evaluation) for outcome in outcomes if outcome.run and not outcome.error]


def needs_images(node: Node) -> bool:
    """Whether any of its parts looks at the pictures."""
    return any(part.cls.needs_images for part in node.lineage)


class Job:
    """The workspace, plug-ins, dataset and metrics of one command on one split. Work with it inside a `with` block."""

    def __init__(
        self,
        settings: Settings,
        classes: Sequence[type] = (),
        workspace: Workspace | None = None,
        registry: Registry | None = None,
    ) -> None:
        quiet_model_libraries()
        use_huge_pages()
        self.settings, self.classes = settings, classes
        self.workspace = workspace or Workspace(settings.home)
        self.registry = registry or Registry(settings.plugin, classes)
        self.registry.on_function = self._find_task
        if settings.split == GOLD:
            asked = GoldColumns(
                value=settings.gold_column,
                key=settings.gold_id_column,
                by_line=settings.by_line,
                group=settings.group_column,
                split=settings.gold_split,
                repeats=settings.several_references,
            )
            self.dataset = open_gold_file(settings.data, self.workspace, asked, settings.free_labels)
        else:
            self.dataset = open_dataset(settings.data, self.workspace, settings.images)
        self.planner = Planner(self.registry, self.workspace, settings, self.dataset)
        self.runner = PartRunner(self.planner, self.dataset)
        self.claims = Claims(self.workspace)
        self.names = Names(self.workspace)
        self.told: dict[str, object] = {}
        """The warnings that were given."""
        self._working = ExitStack()
        self._optional_images: dict[Split, Images] = {}
        self._metric_sets: dict[str, MetricSet] = {}
        self._run_scorers: dict[str, RunScorer] = {}

    def __enter__(self) -> "Job":
        self._working.enter_context(activity("Working"))
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        try:
            self.runner.backend.close()
            self.planner.inputs.settle()
        finally:
            self._working.close()
            self.claims.close()

    def keep_models(self, node: Node) -> None:
        """Against `cache prune`, for as long as this command runs."""
        self.claims.keep(*(self.workspace.models / part.model_name for part in node.lineage if part.model_name))

    def split(self, task: str | None) -> Split:
        """The job's split, with the images that have this task's labels."""
        return self.dataset.split(self.settings.split, task, self.settings.limit)

    def images(self, node: Node) -> Images:
        """Those that the node predicts."""
        split = self.split(node.task)
        if needs_images(node):
            return split.images
        if split not in self._optional_images:
            self._optional_images[split] = _images_if_any(split)
        return self._optional_images[split]

    def read_by(self, nodes: Iterable[Node]) -> list[Input]:
        """All that the job reads to make these runs, as far as is known, so that no output takes its place."""
        parts = [part for node in nodes for part in node.lineage]
        named = [path for part in parts for path in (*part.checkpoint_names, *part.sources)]
        opened = [file.path for part in parts for file in (*part.fit_inputs.files, *part.predict_inputs.files)]
        return [self.dataset, *self.registry.files, *named, *opened]

    def choose_default_split(self, nodes: Iterable[Node]) -> None:
        """Leave a drawn `dev` for `valid` if no split was asked for, and one of these was trained elsewhere."""
        for node in nodes:
            if part := trained_elsewhere(node):
                self._leave_drawn_dev(f"{part.label} was trained elsewhere")
            stored_splits = {run.split for run in stored_runs_in(node)}
            if "valid" in stored_splits and "dev" not in stored_splits and self._may_choose_split():
                self._move_to("valid")

    def _leave_drawn_dev(self, reason: str) -> None:
        if not self._may_choose_split() or not self.dataset.draws_dev:
            return
        danger = f"{reason}, and may have seen dev, which is drawn from train."
        if "valid" in self.dataset.split_names:
            say(f"note: {danger} So it is scored on valid.")
            self._move_to("valid")
        else:
            warn(f"{danger} There is no valid, so its row is marked.")
            self._move_to("dev")

    def _may_choose_split(self) -> bool:
        return "split" not in self.settings.model_fields_set

    def _move_to(self, split: str) -> None:
        self.settings = self.planner.settings = self.settings.model_copy(update={"split": split})

    def _find_task(self, function: type[System]) -> None:
        """By calling a function on the first batch of the split that it will be scored on."""
        self._leave_drawn_dev(f"{function.name} was trained elsewhere")
        find_task(function, self.split(None).images[: self.settings.batch_size or function.batch_size])

    def metric_task(self, name: str) -> str:
        return self.registry.get("metric", name.partition(":")[0]).task

    def metric_set_of(self, task: str) -> MetricSet:
        """The metrics of the protocol that scores this task."""
        return self.metric_set(self.settings.protocol or self.dataset.protocol(self.split(task)))

    def metric_set(self, protocol: str) -> MetricSet:
        if protocol not in self._metric_sets:
            self._metric_sets[protocol] = MetricSet(
                self.registry, self.workspace, self.settings, protocol, self.planner.device
            )
        return self._metric_sets[protocol]

    def release_metrics(self) -> None:
        """Free the metrics' models."""
        for metric_set in self._metric_sets.values():
            metric_set.release()

    def run_scorer(self, task: str) -> RunScorer:
        """What scores this task's runs. Making it finds out whether the metrics can run."""
        if task not in self._run_scorers:
            split = self.split(task)
            metric_set = self.metric_set_of(task)
            is_stated = self.settings.protocol or self.settings.metrics or self.dataset.stated_protocol(split.name)
            if self.dataset.layout.is_challenge and self.settings.split != GOLD and not is_stated:
                say(f"note: Scored as {metric_set.protocol.name}, since the data states no edition. See --protocol.")
            self._run_scorers[task] = RunScorer(
                metric_set, self.dataset, split, task, self.settings, self.runner.backend.score
            )
        return self._run_scorers[task]

    def eval_arguments(self, node: Node) -> list[str]:
        """The command that makes the node's run again. There is none for an object in memory."""
        if is_held_in_memory(node.cls):
            return []
        size = ["--models", self.settings.models] if self.settings.models != "compact" else []
        repeats = ["--seeds", str(node.repeat + 1)] if node.repeat else []
        step = [] if self.settings.step is None else ["--step", str(self.settings.step)]
        return ["eval", "--system", node.label, *size, *repeats, *step, *self.data_arguments()]

    def data_arguments(self) -> list[str]:
        """The flags that choose the same data and plug-ins again."""
        settings = self.settings
        arguments = ["--data", settings.data] if settings.data else []
        arguments += ["--images", str(settings.images)] if settings.split == BARE else ["--split", settings.split]
        arguments += ["--limit", str(settings.limit)] if settings.limit else []
        return arguments + [part for file in settings.plugin for part in ("--plugin", file)]


def _images_if_any(split: Split) -> Images:
    """The split's images, or where the dataset has only labels, their ids alone."""
    try:
        images_digest(split.images)
    except InputError:
        ids_alone = Images(split.ids, split.name, cast(Any, None))
        ids_alone.view_digests = [["absent"]] * len(split)
        return ids_alone
    return split.images
