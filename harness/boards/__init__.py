"""Which runs share a board, how they rank, and which gaps are real.

`ranking.build_boards` shows the whole way, one module a step:

    grouping      runs on the same images, gold and signatures share a `model.Board`
    marks         a row that saw the gold, is partial or is stale gets a mark
    seeds, steps  a system's repeats, and a model's training steps, become one row
    filters       only the boards and rows that were asked for
    choosing      one setting a system, chosen on dev
    uncertainty   the rows' stored scores go to `statistics`, which ranks and tests plain arrays
    collapse      signs that a captioner ignores the image

`analysis` looks closer at one or two runs, which `finding` turns into rows. `reports` prints it all.
"""
