"""Finding a dataset's splits, label files and images."""

from .known import Layout, find_layout, what_was_found
from .naming import SPLITS

__all__ = ["SPLITS", "Layout", "find_layout", "what_was_found"]
