"""The synthetic dataset that is used when no other is given."""

import shutil
from pathlib import Path

from ..disk import digest_bytes
from ..workspace.home import Workspace

_GENERATOR = ("demo_cases.py", "demo_pictures.py")


def demo_folder(workspace: Workspace) -> Path:
    """The demo in the ROCOv2 layout, drawn on first use. The folder appears whole or not at all."""
    source = b"".join(Path(__file__).with_name(name).read_bytes() for name in _GENERATOR)
    folder = workspace.demo / digest_bytes(source)[:12]
    if not folder.is_dir():
        with workspace.lock("demo", "drawing the synthetic demo"):
            if not folder.is_dir():
                from .demo_cases import write_demo

                draft = folder.with_name(f".{folder.name}.partial")
                shutil.rmtree(draft, ignore_errors=True)
                write_demo(draft)
                draft.rename(folder)
    return folder
