"""A job for a command, with the backend that its settings ask for."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ..store.workspace import Workspace
from .job import Job
from .settings import Settings


def open_job(settings: Settings, classes: Sequence[type] = (), workspace: Workspace | None = None) -> Job:
    """The job of a command. `classes` are plug-ins besides those of the settings' files."""
    return _with_backend(Job(settings, classes, workspace))


def _with_backend(job: Job) -> Job:
    if job.settings.workers or job.settings.ray_address:
        from .distributed.cluster import Cluster

        job.runner.backend = Cluster(job, job.classes)
    return job


def open_on_split(job: Job, split: str) -> Job:
    """A second job of the same command, on another split."""
    other = Job(
        job.settings.model_copy(update={"split": split, "images": None}), job.classes, job.workspace, job.registry
    )
    other.planner.inputs = job.planner.inputs
    return _with_backend(other)


@contextmanager
def open_rehearsal(settings: Settings, classes: Sequence[type] = ()) -> Iterator[Job]:
    """A job that leaves the workspace as it is, and starts no worker."""
    with Workspace(settings.home).rehearsal() as twin:
        yield Job(settings.model_copy(update={"workers": None, "ray_address": None}), classes, twin)
