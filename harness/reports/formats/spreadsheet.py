"""Reports as one CSV table, with unrounded numbers."""

import csv
import io
from collections.abc import Mapping, Sequence
from typing import Any

from ...boards.model import Board
from ...boards.published import PublishedTable
from ...store.lookup import display_label
from ..text import one_line, without_folders


def boards_csv(boards: Sequence[Board]) -> str:
    rows, scores, additions, last = [], [], [], []
    for board in boards:
        metrics, patients = board.metrics, known.count if (known := board.patients) else None
        for row in board.rows:
            low, high = row.interval or (None, None)
            fields = {
                "dataset": board.dataset,
                "synthetic": "synthetic" * board.synthetic,
                "split": board.split,
                "task": board.task,
                "protocol": board.protocol,
                "images": board.images,
                "variant": board.variant,
                "rank": row.rank,
                "run": row.run.id,
                "system": row.run.record.system,
                "label": display_label(row.run.record),
                "ranked_by": board.metric,
                "interval_low": low,
                "interval_high": high,
                "p": row.p,
                "dev": row.dev,
                "seconds": row.seconds,
                "marks": _reasons(row.marks),
                "unavailable": _reasons(row.evaluation.unavailable),
                "unconfirmed": " ".join(name for name, score in row.evaluation.scores.items() if score.unconfirmed),
            }
            rows.append(fields)
            scores.append({name: row.value(name) for name in metrics})
            additions.append(
                {
                    "name": row.run.record.name,
                    "seeds": len(row.seeds),
                    "seed_untested": row.seed_untested,
                    "distinct": row.distinct,
                    "copied": row.copied,
                    "beats_constant": row.beats_constant,
                    "caveats": _reasons({name: s.caveat for name, s in row.evaluation.scores.items() if s.caveat}),
                }
                | {f"{name}_spread": spread for name in metrics if (spread := row.spread(name)) is not None}
            )
            summary = row.summary()
            last.append(
                {"lower_is_better": " ".join(summary["lower_is_better"]), "patients": patients}
                | {name: summary[name] for name in ("chosen_from", "chosen_on", "chosen_by")}
                | {f"{name}_coverage": share for name, share in summary["coverage"].items()}
            )
    # These follow the scores, so that a program that counts columns finds the others where they were.
    return to_csv(rows, scores, additions, last)


def published_csv(tables: Sequence[PublishedTable]) -> str:
    names = ("published", "protocol", "split", "task", "images", "run", "system")
    summaries = [summary for table in tables for summary in table.summaries()]
    return to_csv([{name: each[name] for name in names} for each in summaries], [each["scores"] for each in summaries])


def _reasons(reasons: dict[str, str]) -> str:
    return " | ".join(f"{name}: {reason}" for name, reason in reasons.items())


def to_csv(*tables: Sequence[Mapping[str, Any]], shorten_paths: bool = True) -> str:
    """Tables with the same rows, side by side."""
    columns = [(table, name) for table in tables for name in dict.fromkeys(name for row in table for name in row)]
    lines: list[list[object]] = [[name for _, name in columns]]
    lines += [[table[row].get(name) for table, name in columns] for row in range(len(tables[0]))]
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows([_cell(value, shorten_paths) for value in line] for line in lines)
    return buffer.getvalue()


def _cell(value: object, shorten_paths: bool) -> object:
    """A spreadsheet would run text that starts like a formula, unless an apostrophe comes first."""
    if not isinstance(value, str):
        return value
    text = one_line(without_folders(value) if shorten_paths else value)
    return "'" * text.lstrip().startswith(("=", "+", "-", "@")) + text
