"""Reports on one or two runs."""
