"""A closer look at one or two runs."""
