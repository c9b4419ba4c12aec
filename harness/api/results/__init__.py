"""What the Python functions return: the documented lists and dictionaries, which also show as tables."""

from .base import Report
from .runs import Comparison, RunName, Runs, run_name

__all__ = ["Comparison", "Report", "RunName", "Runs", "run_name"]
