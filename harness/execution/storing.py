"""Finding the stored run of a planned system, and storing a new one."""

import os
from functools import cached_property
from typing import Any

from ..data.images import images_digest
from ..disk.writing import digest
from ..plugins.given import is_held_in_memory
from ..plugins.system import Prediction
from ..store.predictions import PredictionRow, to_row
from ..store.runs import Run, amend, intact_run, save_run
from .job import Job
from .leaks import count_overlap, may_have_learned
from .planning.node import Node
from .running.describing import data_paths, describe_run, guiding_tags

_MOST_WATCHED_FILES = 100


class PlannedRun:
    """The run that a job was asked for: a system on the job's split, under the name that the user gave it."""

    def __init__(self, job: Job, node: Node, name: str | None, first_repeat: "PlannedRun | None" = None) -> None:
        self._job, self.node, self._name, self._first_repeat = job, node, name, first_repeat
        self._stored: Run | None = None
        self._overlap = 0

    def find(self) -> Run | None:
        """The stored run, where its key vouches for it. It and what it is made of are kept from being pruned."""
        job, node = self._job, self.node
        images = job.images(node)
        if self._name and job.settings.step is None:
            identity = self._identity(node.repeated(0))
            job.names.reserve(self._name, identity, str(node.task), images.split, digest(images.ids)[:16])
        job.keep_models(node)
        job.claims.keep(job.workspace.runs / self._key[:12], job.runner.saved(node, images).folder)
        self._overlap = count_overlap(node, job.dataset, job.split(node.task), job.told)
        run = None if job.runner.predicts_anew(node) else intact_run(job.workspace, self._key[:12])
        if run:
            self._bring_up_to_date(run)
            if self._name:
                job.names.give(run, self._name)
        return run

    def store(self, predictions: list[Prediction]) -> Run:
        """Store the predictions, unless an equal run is there."""
        job, node = self._job, self.node
        images = job.images(node)
        rows = [to_row(*entry) for entry in zip(images.ids, predictions, strict=True)]
        key = self._key_of(rows) if job.runner.predicts_anew(node) else self._key
        job.claims.keep(job.workspace.runs / key[:12])
        facts = self._facts() | {"identity": self._identity(node), "repeat_of": self._repeat_of()}
        record = describe_run(job.runner, node, images, predictions, key, command=job.eval_arguments(node), **facts)
        run = save_run(job.workspace, record, rows, guiding_tags(job.runner, node, images))
        # An equal run may have come from a model that has since been fitted again.
        is_same_model = [part.key for part in run.record.lineage] == [part.key for part in record.lineage]
        self._bring_up_to_date(run, **({} if is_same_model else {"lineage": record.lineage}))
        job.names.give(run, self._name)
        return run

    @cached_property
    def _key(self) -> str:
        return self._job.runner.run_key(self.node, self._job.images(self.node))

    def _key_of(self, rows: list[PredictionRow]) -> str:
        """Where nothing vouches for a system, its predictions tell its runs apart: equal ones are one run."""
        node, content = self.node, digest(rows)
        earlier = intact_run(self._job.workspace, self._key[:12])
        if earlier and digest(earlier.predictions()) == content and earlier.record.repeat_of == self._repeat_of():
            return self._key
        images = self._job.images(node)
        parts = [(part.code.digest, part.checkpoint_digests, part.data) for part in node.lineage]
        place = images.split, images_digest(images), self._job.settings.limit
        return digest(self._identity(node), node.identity, self._repeat_of(), parts, place, content)

    def _identity(self, node: Node) -> str:
        """Equal for the runs that supersede each other. Steps do not, and an object in memory goes by its name."""
        step = self._job.settings.step
        identity = digest(self._name, node.repeat) if self._name and is_held_in_memory(node.cls) else node.identity
        return (identity if step is None else digest(identity, step))[:16]

    def _repeat_of(self) -> str | None:
        if not self.node.repeat:
            return None
        if self._first_repeat and self._first_repeat._stored:
            return self._first_repeat._stored.id
        return self._job.runner.run_key(self.node.repeated(0), self._job.images(self.node))[:12]

    def _facts(self) -> dict[str, Any]:
        """The fields of the record that may change while the run stays the same."""
        job, node = self._job, self.node
        stages = [stage for part in node.lineage for stage in (part.fit_inputs, part.predict_inputs)]
        files = [file for stage in stages for file in stage.files if file.access == "read" and file.digest]
        read = {os.path.abspath(file.path): file.digest for file in files}
        # A later step overwrites the weights of an earlier one, which does not make that one out of date.
        is_watched = job.settings.step is None and len(read) <= _MOST_WATCHED_FILES
        return {
            "sources": node.sources | read if is_watched else node.sources,
            "versions": node.versions,
            "overlap": self._overlap,
            "may_have_learned_split": may_have_learned(node, job.dataset, job.settings.split),
        }

    def _bring_up_to_date(self, run: Run, **changed: object) -> None:
        job, self._stored = self._job, run
        changed |= {name: value for name, value in self._facts().items() if getattr(run.record, name) != value}
        if run.record.imported:
            # Its key has just been worked out from the code and the data here.
            place = run.record.environment | data_paths(job.dataset, job.images(self.node))
            command = job.eval_arguments(self.node)
            changed |= {"imported": False, "stale_when_exported": None, "command": command, "environment": place}
        if changed:
            amend(job.workspace, run, **changed)
