"""The defaults that a workspace keeps: those of the release that last wrote it, until the user moves it on."""

from collections.abc import Iterator
from contextlib import suppress

from ..compat.releases import FIRST, LATEST, defaults_named, release_of_run
from ..disk.formats import FORMAT, check_format
from ..disk.writing import read_json, write_json
from ..errors import InputError
from .damage import ABSENT, MALFORMED
from .workspace import Workspace

_FILE = "workspace.json"


def kept_defaults(workspace: Workspace) -> str:
    if workspace.defaults is None:
        workspace.defaults = _stated(workspace) or max(_writings(workspace), default=("", LATEST))[1]
    return workspace.defaults


def keep_defaults(workspace: Workspace, defaults: str) -> None:
    write_json(workspace.root / _FILE, {"format": FORMAT, "defaults": defaults})
    workspace.defaults = defaults


def settle_defaults(workspace: Workspace) -> None:
    """Before this release writes, since the newest record would no longer tell."""
    defaults = kept_defaults(workspace)
    if workspace.root.is_dir() and not (workspace.root / _FILE).exists():
        # A workspace that cannot be written gets no newer record either.
        with suppress(OSError):
            keep_defaults(workspace, defaults)


def _stated(workspace: Workspace) -> str | None:
    path = workspace.root / _FILE
    try:
        check_format(stated := read_json(path), path)
        return defaults_named(stated["defaults"])
    except ABSENT:
        return None
    except MALFORMED:
        raise InputError(f"{path} is damaged. Write it again with: harness defaults {FIRST} (or {LATEST})") from None


def _writings(workspace: Workspace) -> Iterator[tuple[str, str]]:
    """The time and the release of each record. Both releases call themselves 0.1.0, so a key of 0.2 tells."""
    for folder in workspace.runs.glob("[!.]*/"):
        with suppress(OSError, *MALFORMED):
            run = read_json(folder / "run.json")
            if not run.get("imported"):
                yield str(run["created"]), release_of_run(run)
                for each in read_json(folder / "scores.json")["evaluations"]:
                    yield str(each["time"]), LATEST if "variety" in each else FIRST
    for path in workspace.models.glob("[!.]*/model.json"):
        with suppress(OSError, *MALFORMED):
            model = read_json(path)
            yield str(model["created"]), LATEST if "revisions" in model else FIRST
