"""A job for a command, with the backend that its settings ask for."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ..store.kept_defaults import kept_defaults
from ..store.workspace import Workspace
from .job import Job
from .settings import Settings


def open_job(settings: Settings, classes: Sequence[type] = (), workspace: Workspace | None = None) -> Job:
    job = Job(settings, classes, workspace)
    if settings.workers or settings.ray_address:
        from .distributed.cluster import Cluster

        job.runner.backend = Cluster(job, classes)
    return job


@contextmanager
def open_rehearsal(settings: Settings, classes: Sequence[type] = ()) -> Iterator[Job]:
    """A job that leaves the workspace as it is, and starts no worker."""
    workspace = Workspace(settings.home)
    kept_defaults(workspace)
    with workspace.rehearsal() as twin:
        yield Job(settings.model_copy(update={"workers": None, "ray_address": None}), classes, twin)
