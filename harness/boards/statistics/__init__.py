"""Intervals and tests over arrays. Nothing here knows of stored runs.

Start at `ranking.rank` and `comparing.compare`, which take the `Entry` of `entries`. Single runs are resampled
(`sample`, with `means`, `corpus` and `best` under it), and systems with several seeds get a t test (`over_seeds`).
"""

LEVEL = 0.05
"""A gap counts as real where its p is at most this."""
POWER = 0.8
"""A gap counts as detectable where a test finds it this often."""
