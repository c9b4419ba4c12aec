"""`harness eval` and `harness suite`: fit, predict, store and score a list of systems."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from statistics import fmean

from ..console import say
from ..data.images import Images, check_images
from ..errors import HarnessError, InputError
from ..plugins.system import Prediction
from ..store.disk import digest
from ..store.predictions import to_row
from ..store.runs import Ancestor, RunRecord, intact_run, move_sources, now, save_run
from .bench import Bench, Outcome
from .machine import describe_machine
from .plan import Node


class Evaluator:
    """With `keep_going`, a run's failure is recorded in its outcome and the others go on."""

    def __init__(self, bench: Bench, keep_going: bool = False) -> None:
        self._bench, self._engine, self._keep_going = bench, bench.engine, keep_going

    def evaluate(self, nodes: Sequence[Node]) -> list[Outcome]:
        outcomes = {node: Outcome(node.label) for node in nodes}
        for node, outcome in outcomes.items():
            with self._guard(outcome):
                self._prepare(node, outcome)
        pending = [node for node, outcome in outcomes.items() if not outcome.error and not outcome.run]
        for node, outcome in outcomes.items():
            if outcome.run and not outcome.error:
                self._score(node, outcome)
        for task in dict.fromkeys(node.task for node in pending):
            for group in self._engine.groups([node for node in pending if node.task == task]):
                keys = {node.key for node in group}
                self._run_group({node: outcomes[node] for node in pending if node.key in keys})
        return [outcomes[node] for node in nodes]

    def images(self, node: Node) -> Images:
        return self._bench.split(node.task).images

    def run_key(self, node: Node) -> str:
        return digest(self._engine.prediction_key(node, self.images(node)), node.identity, self._bench.settings.limit)

    @contextmanager
    def _guard(self, outcome: Outcome) -> Iterator[None]:
        try:
            yield
        except HarnessError as error:
            if not self._keep_going:
                raise
            outcome.error = error
            say(f"error: {outcome.label}: {error}")

    def _is_labelled(self, node: Node) -> bool:
        return self._bench.split(node.task)._has(str(node.task))

    def _prepare(self, node: Node, outcome: Outcome) -> None:
        if node.task is None:
            raise InputError(f"{node.label} predicts nothing. It is a part; `harness systems` lists the systems.")
        images = self.images(node)
        if images.split != "test" and any(field.startswith("dev.") for part in node.lineage for field in part.fields):
            raise InputError(f"{node.label} learns from dev, so it may predict only test. Use --split test.")
        if self._is_labelled(node):
            self._bench.recorder(node.task)
        outcome.run = intact_run(self._bench.workspace, self.run_key(node)[:12])
        if outcome.run:
            move_sources(self._bench.workspace, outcome.run, node.sources)
        else:
            self._engine.check(node)
            check_images(images)

    def _run_group(self, group: dict[Node, Outcome]) -> None:
        for node, outcome in group.items():
            with self._guard(outcome):
                self._engine.fit(node)
        group = {node: outcome for node, outcome in group.items() if not outcome.error}
        if len(group) > 1:
            try:
                self._predict(list(group))
            except HarnessError:
                # Each is tried alone below, which tells the one that failed from the others.
                if not self._keep_going:
                    raise
        for node, outcome in group.items():
            with self._guard(outcome):
                predictions = self._predict([node])[0]
                rows = [to_row(*entry) for entry in zip(self.images(node).ids, predictions, strict=True)]
                outcome.run = save_run(self._bench.workspace, self._describe(node, predictions), rows)
        for node, outcome in group.items():
            if outcome.run:
                self._score(node, outcome)

    def _predict(self, nodes: list[Node]) -> list[list[Prediction]]:
        images = self.images(nodes[0])
        with ExitStack() as locks:
            # In one order for every process, so that none waits for another that waits for it.
            for key in sorted({self._engine.prediction_key(node, images) for node in nodes}):
                locks.enter_context(self._bench.workspace.lock(f"predict-{key[:16]}", "making the same predictions"))
            return self._engine.predict(nodes, images)

    def _score(self, node: Node, outcome: Outcome) -> None:
        assert outcome.run and node.task
        with self._guard(outcome):
            if self._is_labelled(node):
                outcome.evaluation = self._bench.recorder(node.task).record(outcome.run)
            else:
                say(f"The split has no gold {node.task} to score against. Next: harness submit {outcome.run.id}")

    def _describe(self, node: Node, predictions: list[Prediction]) -> RunRecord:
        bench, images, key = self._bench, self.images(node), self.run_key(node)
        settings = bench.settings
        stats = defaultdict(list)
        for prediction in predictions:
            size = (
                {"words": len(prediction.value.split())}
                if node.task == "captions"
                else {"concepts": len(prediction.value)}
            )
            for name, value in {**size, **prediction.stats}.items():
                stats[name].append(value)
        models = [model for part in node.lineage if (model := self._engine.model_of(part))]
        size_arguments = ["--models", settings.models] if settings.models != "compact" else []
        return RunRecord(
            run=key[:12],
            key=key,
            system=node.cls.name,
            label=node.label,
            options=node.shown_options,
            identity=node.identity[:16],
            task=str(node.task),
            split=images.split,
            images=len(images),
            ids=digest(images.ids)[:16],
            limit=settings.limit,
            models=settings.models,
            lineage=[
                Ancestor(system=p.cls.name, label=p.label, key=p.key, options=p.shown_options, model=p.model_name)
                for p in node.lineage
            ],
            oracle=node.oracle,
            learned_from=node.learned_from,
            pictures=images._digest,
            sources=node.sources,
            stats={name: fmean(values) for name, values in stats.items()},
            created=now(),
            seconds={
                "fit": round(sum(model.seconds for model in models), 3),
                "predict": round(self._engine.saved(node, images).seconds, 3),
            },
            environment=describe_machine((bench.cluster and bench.cluster.device) or bench.planner.device.chosen)
            | {"batch_size": self._engine.batch_size(node), "workers": settings.workers}
            | {"dataset_path": str(bench.dataset.root)},
            batches=self._engine.saved(node, images).folder.name,
            command=["eval", "--system", node.label, *size_arguments, *bench.data_arguments()],
        )
