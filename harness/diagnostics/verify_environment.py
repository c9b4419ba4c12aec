"""A virtual environment with the organizers' library versions, apart from the user's own."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

from ..console import say
from ..disk.writing import digest
from ..errors import HarnessError
from ..store.workspace import Workspace

REQUIREMENTS = (
    "transformers==4.49.0",
    "bert-score==0.3.13",
    "bleurt-pytorch==0.0.1",
    "rouge-score==0.1.2",
    "f1chexbert==0.0.2",
    # f1chexbert calls a private function that later versions changed.
    "scikit-learn==1.6.1",
    "sentencepiece",
    "protobuf",
)
# Gigabytes that need not be downloaded twice.
_BORROWED = re.compile(r"torch|triton|(nvidia|cuda)[-_].*")


def reference_python(workspace: Workspace) -> Path:
    """The environment's interpreter. It is built on first use, and again when Python or torch changes."""
    folder = workspace.root / "verify"
    python = folder / "venv" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    stamp = digest(REQUIREMENTS, sys.version, sys.prefix, metadata.version("torch"), str(folder))
    marker = folder / "complete"
    with workspace.lock("verify", "building the environment of harness verify"):
        if not (python.exists() and marker.exists() and marker.read_text() == stamp):
            say(f"Installing the organizers' library versions into {folder}")
            shutil.rmtree(folder, ignore_errors=True)
            run([sys.executable, "-m", "venv", folder / "venv"], "Python's venv module failed")
            _borrow_torch(python, folder / "borrowed")
            install = [str(python), "-I", "-m", "pip", "install", "-q", "--no-compile", "--no-input", *REQUIREMENTS]
            run(install, "pip could not install the organizers' libraries. Run harness verify once while connected")
            marker.write_text(stamp)
    return python


def run(command: Sequence[str | Path], failure: str) -> str:
    """The command's output. If it fails, `failure` opens the message."""
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    if result.returncode:
        last_lines = "\n".join((result.stderr or result.stdout).strip().splitlines()[-5:])
        raise HarnessError(f"{failure}:\n{last_lines}")
    return result.stdout


def _borrow_torch(python: Path, folder: Path) -> None:
    """Link the installed torch into the environment. Outside its prefix, pip sees it but never changes it."""
    folder.mkdir()
    try:
        for distribution in metadata.distributions():
            if _BORROWED.fullmatch((distribution.name or "").lower()):
                for name in {file.parts[0] for file in distribution.files or []} - {"..", "__pycache__"}:
                    if not (folder / name).is_symlink():
                        (folder / name).symlink_to(str(distribution.locate_file(name)))
    except OSError:  # Windows may forbid links; pip then installs its own torch
        shutil.rmtree(folder)
        return
    ask = [str(python), "-I", "-c", "import sysconfig; print(sysconfig.get_path('purelib'))"]
    site_packages = Path(run(ask, "The new environment does not start").strip())
    (site_packages / "borrowed.pth").write_text(f"{folder}\n")
