"""The clinical facts of a caption or a report, and the metrics that compare them.

`reader.read` turns a text into a `Reading`, step by step: `words`, `mentions`, `levels`, `senses`, `negation`,
`statements`, `binding` and `importance`. `comparison.compare` gives two readings their verdicts and a score, with
`findings` and `qualifiers`. `scorecard` does both for a whole run, and `facts` holds the metrics.
"""
