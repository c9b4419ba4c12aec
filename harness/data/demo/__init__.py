"""The synthetic dataset that is used when no other is given."""

from .folder import demo_folder

__all__ = ["demo_folder"]
