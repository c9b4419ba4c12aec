"""Reports as one CSV table, with unrounded numbers."""

import csv
import io
from collections.abc import Mapping, Sequence
from typing import Any

from ...boards.model import Board, Row
from ...boards.published import PublishedTable
from ...boards.summaries import summaries
from ...store.lookup import display_label
from ..text import one_line, without_folders

# Keys of a row's JSON that are columns as they stand, and those that list metrics.
_PLAIN_KEYS = (
    *(
        "p",
        "verdict",
        "seeds",
        "seed_untested",
        "step",
        "steps",
        "step_chosen_on",
        "patients",
        "without_reference",
        "dev",
        "seconds",
    ),
    *("distinct", "copied", "beats_constant", "chosen_from", "chosen_on", "chosen_by"),
)
_METRIC_LISTS = ("lower_is_better", "unconfirmed", "imported")


def boards_csv(boards: Sequence[Board]) -> str:
    """A line a row, and one for each of its subgroups: which it is, its scores, and then how far to trust them."""
    metrics = list(dict.fromkeys(name for board in boards for name in board.metrics))
    identities, scores, standings = [], [], []
    for board in boards:
        for row, whole in zip(board.rows, summaries(board), strict=True):
            for subgroup, own in [(None, {}), *whole.get("subgroups", {}).items()]:
                summary = whole | own | {"spread": {}, "coverage": {}} if own else whole
                identities.append(_identity(board, row, summary) | ({"subgroup": subgroup} if board.by else {}))
                scores.append({name: summary["scores"].get(name) for name in metrics})
                standings.append(_standing(row, summary))
    return to_csv(identities, scores, standings)


def _identity(board: Board, row: Row, summary: Mapping[str, Any]) -> dict[str, Any]:
    record = row.run.record
    return {
        "dataset": board.dataset,
        "synthetic": "synthetic" if board.synthetic else "",
        "split": board.split,
        "task": board.task,
        "protocol": board.protocol,
        "images": summary["images"],
        "variant": board.variant,
        "rank": summary["rank"],
        "run": record.run,
        "system": record.system,
        "label": display_label(record),
        "name": record.name,
    }


def _standing(row: Row, summary: Mapping[str, Any]) -> dict[str, Any]:
    low, high = summary["interval"] or (None, None)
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
    rows = [summary for table in tables for summary in table.summaries()]
    return to_csv([{name: each[name] for name in names} for each in rows], [each["scores"] for each in rows])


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
