"""Reading label and run files as people have them."""

from .labels import LabelFile, read_labels
from .listings import read_concept_names
from .reading import read_rows

__all__ = ["LabelFile", "read_concept_names", "read_labels", "read_rows"]
