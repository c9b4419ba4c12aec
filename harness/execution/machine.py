"""The device to compute on, and a description of the machine for a run's record."""

import contextlib
import os
import platform
import subprocess
import sys
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from .. import __version__, launch
from ..errors import InputError

_LIBRARIES = ("torch", "transformers", "timm", "accelerate", "peft", "numpy", "pillow")


class Device:
    """Chosen on first call, since that imports torch."""

    def __init__(self, wanted: str) -> None:
        self._wanted = wanted
        self.chosen: str | None = None

    def __call__(self) -> str:
        if self.chosen is None:
            self.chosen = _choose(self._wanted)
        return self.chosen


def use_huge_pages() -> None:
    """On Linux this spares torch the page faults of large tensors. It must come before torch is imported."""
    if "torch" not in sys.modules and Path("/sys/kernel/mm/transparent_hugepage").is_dir():
        os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")


def _choose(wanted: str) -> str:
    import torch

    present = ["cpu"]
    if torch.backends.mps.is_available():
        present.insert(0, "mps")
    if torch.cuda.is_available():
        present[:0] = ["cuda", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    wanted = present[0] if wanted == "auto" else wanted
    if wanted not in present:
        raise InputError(f"There is no device {wanted!r} here. Give --device one of: auto, {', '.join(present)}.")
    if wanted == "cuda" and (place := launch.local_rank()) is not None:
        # As accelerate counts, for launchers that show each process only its own GPU.
        wanted = f"cuda:{place % torch.cuda.device_count()}"
        torch.cuda.set_device(wanted)
    elif wanted != "cpu" and launch.world_size() > 1:
        raise InputError(
            f"The processes of this launch cannot share {wanted}. Give --device cuda, and choose the GPUs with "
            "accelerate launch --gpu_ids, or give --device cpu."
        )
    return wanted


@cache
def _versions() -> dict[str, str]:
    versions = {"harness": __version__, "python": platform.python_version()}
    for name in _LIBRARIES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


def threads() -> int | None:
    """Those that torch computes with, if it is in use. Their number changes the order of sums, and so a training."""
    return sys.modules["torch"].get_num_threads() if "torch" in sys.modules else None


def describe_machine(device: str | None) -> dict[str, Any]:
    """The versions, commit, hardware and threads that a run records."""
    hardware = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
    if device and device.startswith("cuda"):
        hardware += f", {sys.modules['torch'].cuda.get_device_name(device)}"
    machine = {"hardware": hardware, "device": device or "cpu", "threads": threads()}
    return {"versions": _versions(), "commit": _commit(Path.cwd())} | machine


def _commit(folder: Path) -> str | None:
    try:
        command = ["git", "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"]
        return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=5).stdout.strip() or None
    except (OSError, subprocess.SubprocessError):
        return None
