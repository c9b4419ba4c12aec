"""The clinical facts of a caption, and the metrics that compare them."""
