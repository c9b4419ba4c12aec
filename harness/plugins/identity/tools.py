"""The names of `harness.toolkit`, each with its module and its version.

Raise a version when the tool's results change: the plug-ins that use it are then fitted again.
"""

from typing import NamedTuple


class Tool(NamedTuple):
    module: str
    version: str


TOOLS = {
    "ChatEndpoint": Tool("toolkit.endpoint", "1"),
    "EndpointOptions": Tool("toolkit.endpoint_options", "1"),
    "Examples": Tool("toolkit.training.trainer", "1"),
    "FrozenFeatures": Tool("toolkit.features", "1"),
    "Guided": Tool("toolkit.search.captioners", "1"),
    "MAX_CONCEPTS": Tool("limits", "1"),
    "NeighbourIndex": Tool("toolkit.neighbours", "1"),
    "Proposing": Tool("toolkit.search.captioners", "1"),
    "SearchOptions": Tool("toolkit.search.captioners", "1"),
    "Searching": Tool("toolkit.search.captioners", "1"),
    "Target": Tool("toolkit.search.penalties", "1"),
    "TargetPenalty": Tool("toolkit.search.penalties", "1"),
    "Trainer": Tool("toolkit.training.trainer", "1"),
    "TrainingOptions": Tool("toolkit.training.options", "1"),
    "Wanted": Tool("toolkit.search.penalties", "1"),
    "choose_concepts": Tool("toolkit.thresholds", "1"),
    "exact_float32": Tool("toolkit.precision", "1"),
    "f1_of": Tool("toolkit.thresholds", "1"),
    "halving": Tool("memory", "1"),
    "multi_hot": Tool("toolkit.thresholds", "1"),
    "open_images": Tool("toolkit.features", "1"),
    "pack_linear_layers": Tool("toolkit.packing", "1"),
    "preprocess": Tool("toolkit.text", "1"),
    "read_weights": Tool("toolkit.checkpoints.old_torch", "1"),
    "tune_thresholds": Tool("toolkit.thresholds", "1"),
    "without_remote_code": Tool("toolkit.checkpoints.remote_code", "1"),
    "words_of": Tool("toolkit.search.words", "1"),
}
