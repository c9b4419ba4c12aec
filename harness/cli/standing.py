"""The workspace of a command. Its imports wait until it is opened, so that `harness --help` starts at once."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..store.workspace import Workspace


def open_workspace() -> "Workspace":
    from ..execution.settings import load_settings
    from ..store.workspace import Workspace

    return Workspace(load_settings().home)
