"""`--per-image`: each image's scores as a CSV file."""

import csv
import io
import math
from collections.abc import Sequence
from pathlib import Path

from ..disk.writing import write_output
from .job import Outcome

_STARTS_OF_A_FORMULA = tuple("=+-@")


def write_per_image(path: Path, outcomes: Sequence[Outcome]) -> None:
    """`ID` and a column a metric. Several runs follow each other, told apart by a last column, `run`."""
    scored = [(each.run, each.evaluation) for each in outcomes if each.run and each.evaluation]
    metrics = list(dict.fromkeys(name for _, evaluation in scored for name in evaluation.scores))
    several = len(scored) > 1
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["ID", *metrics, "run"] if several else ["ID", *metrics])
    for run, evaluation in scored:
        columns = {name: run.per_image(score) for name, score in evaluation.scores.items()}
        for index, row in enumerate(run.predictions()):
            values = [columns[name][index] if name in columns else math.nan for name in metrics]
            # The apostrophe keeps a spreadsheet from running such an id.
            image_id = f"'{row['id']}" if row["id"].startswith(_STARTS_OF_A_FORMULA) else row["id"]
            cells = [image_id, *("" if math.isnan(value) else repr(value) for value in values)]
            writer.writerow([*cells, run.id] if several else cells)
    write_output(path.expanduser(), text.getvalue())
