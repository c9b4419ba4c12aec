"""A board's rows as plain values, which the JSON output and the Python API give."""

from typing import Any

from .model import Board, Row, Subgroup
from .statistics.place import Place


def summaries(board: Board) -> list[dict[str, Any]]:
    """For each row: the keys of `harness eval --json`, its scores over the seeds, and how it stands."""
    patients = board.patients
    shared = {"board": board.title, "ranked_by": board.metric, "patients": patients.count if patients else None}
    return [
        row.run.summary(row.evaluation)
        | _scores(row)
        | shared
        | _standing(row)
        | _choices(row)
        | _subgroups(board, row)
        for row in board.rows
    ]


def _scores(row: Row) -> dict[str, Any]:
    metrics = dict.fromkeys(name for seed in row.seeds for name in seed.evaluation.scores)
    return {
        "scores": {name: value for name in metrics if (value := row.value(name)) is not None},
        "seeds": len(row.seeds),
        "runs": [seed.run.id for seed in row.seeds],
        "spread": {name: spread for name in metrics if (spread := row.spread(name)) is not None},
        "coverage": {name: share for name in metrics if (share := row.coverage(name)) is not None},
        "lower_is_better": [name for name in metrics if row.direction(name) < 0],
        "unavailable": row.evaluation.unavailable,
        "unconfirmed": [name for name, score in row.evaluation.scores.items() if score.unconfirmed],
        "imported": [name for name, score in row.evaluation.scores.items() if score.imported],
    }


def _standing(row: Row) -> dict[str, Any]:
    return _place(row.place) | {
        "seed_untested": row.seed_untested,
        "beats_constant": row.beats_constant,
        "dev": row.dev,
        "distinct": row.distinct,
        "copied": row.copied,
        "seconds": row.seconds,
        "marks": row.marks,
    }


def _place(place: Place) -> dict[str, Any]:
    interval = list(place.interval) if place.interval else None
    return {"rank": place.rank, "interval": interval, "p": place.p, "verdict": place.verdict}


def _choices(row: Row) -> dict[str, Any]:
    settings, step = row.chosen, row.curve.chosen if row.curve else None
    return {
        "chosen_from": settings.count if settings else None,
        "chosen_on": settings.split if settings else None,
        "chosen_by": settings.metric if settings else None,
        "steps": row.step_count if row.curve else None,
        "step_chosen_on": step.split if step else None,
    }


def _subgroups(board: Board, row: Row) -> dict[str, Any]:
    def within(subgroup: Subgroup) -> dict[str, Any]:
        return {"images": subgroup.images, "scores": subgroup.scores[row]} | _place(subgroup.places[row])

    return {"by": board.by, "subgroups": {each.name: within(each) for each in board.subgroups}} if board.by else {}
