"""Reports as one CSV table, with unrounded numbers."""

import csv
import io
from collections.abc import Mapping, Sequence
from typing import Any

from ...boards.model import Board, Row
from ...boards.published import PublishedTable
from ...store.lookup import display_label
from ..text import one_line, without_folders

# Keys of a row's JSON that are columns as they stand, and those that list metrics.
_PLAIN_KEYS = (
    *("p", "seeds", "seed_untested", "patients", "without_reference", "dev", "seconds"),
    *("distinct", "copied", "beats_constant", "chosen_from", "chosen_on", "chosen_by"),
)
_METRIC_LISTS = ("lower_is_better", "unconfirmed")


def boards_csv(boards: Sequence[Board]) -> str:
    """A line a row: which board and run it is, its scores, and then how far to trust them."""
    rows = [(board, row) for board in boards for row in board.rows]
    summaries = [summary for board in boards for summary in board.summaries()]
    metrics = list(dict.fromkeys(name for board in boards for name in board.metrics))
    return to_csv(
        [_identity(board, row) for board, row in rows],
        [{name: summary["scores"].get(name) for name in metrics} for summary in summaries],
        [_standing(row, summary) for (_, row), summary in zip(rows, summaries, strict=True)],
    )


def _identity(board: Board, row: Row) -> dict[str, Any]:
    record = row.run.record
    return {
        "dataset": board.dataset,
        "synthetic": "synthetic" if board.synthetic else "",
        "split": board.split,
        "task": board.task,
        "protocol": board.protocol,
        "images": board.images,
        "variant": board.variant,
        "rank": row.rank,
        "run": record.run,
        "system": record.system,
        "label": display_label(record),
        "name": record.name,
    }


def _standing(row: Row, summary: Mapping[str, Any]) -> dict[str, Any]:
    low, high = row.interval or (None, None)
    caveats = {name: score.caveat for name, score in row.evaluation.scores.items() if score.caveat}
    return (
        {"ranked_by": summary["ranked_by"], "interval_low": low, "interval_high": high}
        | {key: summary[key] for key in _PLAIN_KEYS}
        | {key: " ".join(summary[key]) for key in _METRIC_LISTS}
        | {"marks": _reasons(row.marks), "unavailable": _reasons(summary["unavailable"]), "caveats": _reasons(caveats)}
        | {f"{name}_{key}": value for key in ("spread", "coverage") for name, value in summary[key].items()}
    )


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
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
