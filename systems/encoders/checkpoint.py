"""Which library an encoder's folder is for."""

import json
from pathlib import Path
from typing import Literal

import harness

_OPEN_CLIP_WEIGHTS = ("open_clip_model.safetensors", "open_clip_pytorch_model.bin")


def open_clip_weights(folder: Path) -> Path | None:
    """The file of weights in open_clip's format, if the folder has one."""
    return next((folder / name for name in _OPEN_CLIP_WEIGHTS if (folder / name).is_file()), None)


def library_of(checkpoint: str, folder: Path) -> Literal["timm", "open_clip", "transformers"]:
    """Which library opens the folder. `checkpoint` is its name in messages."""
    config = folder / "config.json"
    if config.is_file() and "architecture" in json.loads(config.read_bytes()):
        return "timm"
    if (folder / "open_clip_config.json").is_file() and open_clip_weights(folder):
        harness.require("open_clip", "open-clip-torch")
        return "open_clip"
    if not config.is_file():
        raise harness.InputError(
            f"{checkpoint} is no image encoder. Give a folder or a repository with timm's or transformers' "
            f"config.json, or with open_clip_config.json and {' or '.join(_OPEN_CLIP_WEIGHTS)}."
        )
    return "transformers"
