"""Evaluate and rank radiology image taggers and captioners.

The names in `__all__` and in `toolkit.__all__` are the public API. Every other submodule is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.4.0"

if TYPE_CHECKING:
    from . import toolkit
    from .api.auditing import audit
    from .api.boards import compare, latex, leaderboard, plot, predictions
    from .api.datasets import dataset
    from .api.error_report import error_report
    from .api.evaluating import evaluate, fit, suite
    from .api.scoring import score, score_concepts, score_texts
    from .api.submitting import check, submit
    from .console import progress, warn
    from .data.images import Images
    from .data.split import Split, Training
    from .disk.cache import Cache
    from .errors import HarnessError, InputError, Unavailable, require
    from .plugins.expression import spec
    from .plugins.label_scores import label_scores
    from .plugins.metric import Metric, Protocol, Scores
    from .plugins.options import Added, CaptionerRef, Checkpoint, Options, PredictOnly, TaggerRef
    from .plugins.system import Captioner, Part, Prediction, Prompt, Tagger
    from .toolkit.checkpoints.finding import locate

__all__ = [
    "Added",
    "Cache",
    "Captioner",
    "CaptionerRef",
    "Checkpoint",
    "HarnessError",
    "Images",
    "InputError",
    "Metric",
    "Options",
    "Part",
    "PredictOnly",
    "Prediction",
    "Prompt",
    "Protocol",
    "Scores",
    "Split",
    "Tagger",
    "TaggerRef",
    "Training",
    "Unavailable",
    "audit",
    "check",
    "compare",
    "dataset",
    "error_report",
    "evaluate",
    "fit",
    "label_scores",
    "latex",
    "leaderboard",
    "locate",
    "plot",
    "predictions",
    "progress",
    "require",
    "score",
    "score_concepts",
    "score_texts",
    "spec",
    "submit",
    "suite",
    "toolkit",
    "warn",
]

# Imported on first use, so that `harness --help` starts at once.
_HOMES = {
    "api.evaluating": "evaluate fit suite",
    "api.auditing": "audit",
    "api.submitting": "check submit",
    "api.datasets": "dataset",
    "api.error_report": "error_report",
    "api.scoring": "score score_concepts score_texts",
    "api.boards": "compare latex leaderboard plot predictions",
    "toolkit.checkpoints.finding": "locate",
    "console": "progress warn",
    "data.images": "Images",
    "data.split": "Split Training",
    "errors": "HarnessError InputError Unavailable require",
    "plugins.expression": "spec",
    "plugins.label_scores": "label_scores",
    "plugins.metric": "Metric Protocol Scores",
    "plugins.options": "Added CaptionerRef Checkpoint Options PredictOnly TaggerRef",
    "plugins.system": "Captioner Part Prediction Prompt Tagger",
    "disk.cache": "Cache",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name == "toolkit":
            return import_module(".toolkit", __name__)
        for module, names in _HOMES.items():
            if name in names.split():
                globals()[name] = getattr(import_module(f".{module}", __name__), name)
                return globals()[name]
        raise AttributeError(f"module 'harness' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
