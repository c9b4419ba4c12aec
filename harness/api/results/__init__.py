"""What the Python functions return: the documented lists and dictionaries, which also show as tables."""

from .base import Report
from .predictions import Predictions
from .runs import Comparison, Leaderboard, RunName, Runs, run_name

__all__ = ["Comparison", "Leaderboard", "Predictions", "Report", "RunName", "Runs", "run_name"]
