"""Precision, recall and F1 of labels: a tagger's concepts, or the findings that two reports state."""
