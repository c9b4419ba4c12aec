"""What the built-in systems are made of, for plug-ins to use too. docs/toolkit.md has examples.

The names in `__all__` are public. Each is imported on first use, since some need torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from ..plugins.identity.tools import TOOLS as _TOOLS

if TYPE_CHECKING:
    from ..limits import MAX_CONCEPTS
    from ..memory import halving
    from .checkpoints.old_torch import read_weights
    from .checkpoints.remote_code import without_remote_code
    from .endpoint import ChatEndpoint
    from .endpoint_options import EndpointOptions
    from .features import FrozenFeatures, open_images
    from .neighbours import NeighbourIndex
    from .packing import pack_linear_layers
    from .precision import exact_float32
    from .search.captioners import Guided, Proposing, Searching, SearchOptions
    from .search.penalties import Target, TargetPenalty, Wanted
    from .search.words import words_of
    from .text import preprocess
    from .thresholds import choose_concepts, f1_of, multi_hot, tune_thresholds
    from .training.options import TrainingOptions
    from .training.trainer import Examples, Trainer

__all__ = [
    "MAX_CONCEPTS",
    "ChatEndpoint",
    "EndpointOptions",
    "Examples",
    "FrozenFeatures",
    "Guided",
    "NeighbourIndex",
    "Proposing",
    "SearchOptions",
    "Searching",
    "Target",
    "TargetPenalty",
    "Trainer",
    "TrainingOptions",
    "Wanted",
    "choose_concepts",
    "exact_float32",
    "f1_of",
    "halving",
    "multi_hot",
    "open_images",
    "pack_linear_layers",
    "preprocess",
    "read_weights",
    "tune_thresholds",
    "without_remote_code",
    "words_of",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _TOOLS:
            raise AttributeError(f"module 'harness.toolkit' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"harness.{_TOOLS[name].module}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__
