"""Reading label and run files as people have them."""

from .labels import LabelFile, read_concept_names, read_labels
from .run_file import RunFile, read_run_file

__all__ = ["LabelFile", "RunFile", "read_concept_names", "read_labels", "read_run_file"]
