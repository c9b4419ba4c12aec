"""Where the demo lies in a workspace."""

import shutil
from pathlib import Path

from ..storage import Storage

# Stored runs record this path. The demo never changes, since their keys hold its content.
_FOLDER = "378066d3f622"


def demo_folder(workspace: Storage) -> Path:
    """The demo in the ROCOv2 layout, drawn on first use. The folder appears whole or not at all."""
    folder = workspace.demo / _FOLDER
    if not folder.is_dir():
        with workspace.lock("demo", "drawing the synthetic demo"):
            if not folder.is_dir():
                from .cases import write_demo

                draft = folder.with_name(f".{folder.name}.partial")
                shutil.rmtree(draft, ignore_errors=True)
                write_demo(draft)
                draft.rename(folder)
    return folder
