"""The commands as Python functions."""

from .evaluating import evaluate
from .scoring import score, score_concepts, score_texts

__all__ = ["evaluate", "score", "score_concepts", "score_texts"]
