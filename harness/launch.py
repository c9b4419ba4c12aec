"""This process's place in a launch of several, as accelerate and torchrun tell it."""

import os


def rank() -> int:
    return int(os.environ.get("RANK", "0"))


def world_size() -> int:
    return int(os.environ.get("WORLD_SIZE", "1"))


def local_rank() -> int | None:
    """Its place on this machine, or None outside a launch."""
    return int(os.environ["LOCAL_RANK"]) if "LOCAL_RANK" in os.environ else None
