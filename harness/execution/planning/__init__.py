"""From what was asked for to the parts that make it, each with its key."""
