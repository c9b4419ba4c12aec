"""What the ratings of a review say: the win rate, the errors marked, and how far the raters agree."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from statistics import fmean
from typing import Any

from ...boards.model import Note
from ...data.files.problems import counted
from ..shares import share_of, with_interval
from ..sheet import Column, Sheet
from ..text import percent
from .page import ERRORS
from .ratings import Rating, Ratings


def verdict_of(ratings: Ratings) -> dict[str, Any]:
    """As `harness review --ratings FILE --json` prints it. An image counts once, however many people rated it."""
    review, raters = ratings.review, ratings.by_rater
    by_item = [[own[at] for own in raters.values() if at in own] for at in range(len(review.items))]
    choices = [found for item in by_item if (found := [each.for_first for each in item if each.for_first is not None])]
    examined = [judged for item in by_item if (judged := list(filter(_speaks_of_errors, item)))]
    votes = Counter(choice for item in choices for choice in item)
    wins = share_of([fmean(item) for item in choices])
    runs = [
        {
            "run": run,
            "label": label,
            "preferred": votes[1 - side],
            "errors": {
                kind: share_of([fmean(kind in rating.errors[side] for rating in item) for item in examined])
                for kind in ERRORS
            },
        }
        for side, (run, label) in enumerate(zip(review.runs, review.labels, strict=True))
    ]
    comments = [
        {"rater": name, "id": review.items[at].id, "comment": rating.comment}
        for name, own in raters.items()
        for at, rating in own.items()
        if rating.comment.strip()
    ]
    return {
        "review": review.review,
        "synthetic": review.synthetic,
        "images": len(choices),
        "raters": {name: sum(each.for_first is not None for each in own.values()) for name, own in raters.items()},
        "identical_files": ratings.identical,
        "runs": runs,
        "ties": votes[0.5],
        "cannot_judge": sum(rating.cannot_judge for item in by_item for rating in item),
        "win_rate": wins["share"],
        "interval": wins["interval"],
        "identical": review.identical,
        "agreement": _between_raters([item for item in choices if len(item) > 1]),
        "comments": comments,
    }


def _speaks_of_errors(rating: Rating) -> bool:
    """An empty box means "no error" only where the rater judged the captions."""
    return rating.for_first is not None or any(rating.errors)


def _between_raters(choices: Sequence[Sequence[float]]) -> dict[str, Any] | None:
    """Fleiss's kappa, on the images that several people rated."""
    if not choices:
        return None
    same = fmean(fmean(a == b for a, b in combinations(each, 2)) for each in choices)
    by_chance = sum(fmean(each.count(value) / len(each) for each in choices) ** 2 for value in (0, 0.5, 1))
    kappa = (same - by_chance) / (1 - by_chance) if by_chance < 1 else None
    return {"images": len(choices), "same_choice": same, "kappa": kappa}


def verdict_sheets(verdict: dict[str, Any]) -> list[Sheet]:
    runs = verdict["runs"]
    names = [Column("run", [run["label"] for run in runs], left=True)]
    columns = [Column("preferred", [f"{run['preferred']:,}" for run in runs])]
    if verdict["images"]:
        rate, (low, high) = verdict["win_rate"], verdict["interval"]
        shares = [{"share": rate, "interval": [low, high]}, {"share": 1 - rate, "interval": [1 - high, 1 - low]}]
        columns.append(Column("win rate", [with_interval(each | {"count": verdict["images"]}) for each in shares]))
    title = f"Review of {counted(verdict['images'], 'synthetic image' if verdict['synthetic'] else 'image')}"
    title += f" by {counted(len(verdict['raters']), 'rater')}"
    errors = [Column(kind, [with_interval(run["errors"][kind]) for run in runs]) for kind in ERRORS]
    sheets = [Sheet(title, names, columns, list(map(Note, _notes(verdict)))), Sheet("Errors marked", names, errors)]
    if comments := verdict["comments"]:
        keys = [Column(name, [each[name] for each in comments], left=True) for name in ("rater", "id", "comment")]
        sheets.append(Sheet("Comments", keys, []))
    return sheets


def _notes(verdict: dict[str, Any]) -> list[str]:
    (low, high), between = verdict["interval"] or (0, 1), verdict["agreement"]
    winner = None if low <= 0.5 <= high else verdict["runs"][high < 0.5]["label"]
    notes = [
        f"The raters prefer {winner}." if winner else "These ratings cannot tell the runs apart.",
        f"A tie counts as half a win ({counted(verdict['ties'], 'tie')}). In brackets: the 95% interval, which covers "
        "the choice of images and not of raters.",
    ]
    if verdict["cannot_judge"]:
        notes.append(f'The win rate leaves out {counted(verdict["cannot_judge"], "answer")} of "cannot judge".')
    for each in verdict["identical_files"]:
        outcome = "both count" if each["counted"] else "they count as one rater"
        notes.append(f"{each['rater']} and {each['same_as']} gave identical answers, and {outcome}.")
    if between:
        kappa = "" if between["kappa"] is None else f" (Fleiss's kappa {between['kappa']:z.2f})"
        shared = counted(between["images"], "image")
        notes.append(
            f"Two raters make the same choice {percent(between['same_choice'])} of the time{kappa}, on {shared}."
        )
    else:
        notes.append("No image has two raters, so their agreement is not known.")
    if verdict["identical"]:
        notes.append(
            f"The runs agree word for word on {percent(verdict['identical'])} of the split, which was not shown."
        )
    return notes
