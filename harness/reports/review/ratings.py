"""Reading the files that a review page saved, and unblinding them."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from statistics import fmean
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, Field, ValidationError

from ...boards.model import Note
from ...console import warn
from ...data.files.problems import counted, excerpt
from ...data.files.text import read_text
from ...disk.formats import check_format
from ...disk.writing import read_json
from ...errors import InputError
from ...store.workspace import Workspace
from ..shares import share_of, with_interval
from ..sheet import Column, Sheet
from ..text import percent
from .page import ERRORS, Review, key_file

_SAVE_AGAIN = 'Give the file that the review page writes on "Save", unedited.'


class _Answer(BaseModel):
    item: int = Field(ge=1)
    choice: Literal["1", "2", "tie"] | None
    errors: tuple[list[str], list[str]]
    comment: str


class _Saved(BaseModel):
    review: str = Field(pattern="^[0-9a-f]{16}$")
    rater: str
    ratings: list[_Answer]


class Rating(NamedTuple):
    for_first: float
    """1 if the first run's caption is preferred, 0 if the second's, and 0.5 for a tie."""
    errors: Sequence[list[str]]
    """In the order of the runs."""
    comment: str


Raters = dict[str, dict[int, Rating]]
"""By the rater's name and the item's position."""


def is_saved_review(path: Path) -> bool:
    return bool(re.match(r'\s*\{\s*"review"\s*:', read_text(path)))


def read_ratings(workspace: Workspace, paths: Sequence[Path]) -> tuple[Review, Raters]:
    files = [(path, _saved(path)) for path in paths]
    first, review_id = files[0][0], files[0][1].review
    if not (key := key_file(workspace, review_id)).is_file():
        raise InputError(
            f"{first} is from another review: {workspace.root} has no key for it. Run this in the workspace that made "
            "the page, or repeat the command that made it."
        )
    check_format(stored := read_json(key), key)
    review, sources, raters = Review.model_validate(stored), dict[str, Path](), Raters()
    for path, saved in files:
        if saved.review != review_id:
            raise InputError(f"{path} is from another review than {first}. Give the files of one review at a time.")
        if (name := saved.rater.strip().casefold()) in sources:
            raise InputError(f"{sources[name]} and {path} are both by {excerpt(saved.rater)}. Give only the later one.")
        sources[name], raters[saved.rater.strip()] = path, _unblinded(saved, review, path)
    if not any(raters.values()):
        raise InputError(f"{first} holds no preference. Rate some images, and save again.")
    return review, raters


def _saved(path: Path) -> _Saved:
    try:
        return _Saved.model_validate(json.loads(read_text(path)))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: this is not whole JSON. {_SAVE_AGAIN}") from None
    except (ValidationError, RecursionError) as error:
        place = ".".join(map(str, error.errors()[0]["loc"])) if isinstance(error, ValidationError) else ""
        raise InputError(f"{path} is not a saved review: see {place or 'its start'}. {_SAVE_AGAIN}") from None


def _unblinded(saved: _Saved, review: Review, path: Path) -> dict[int, Rating]:
    ratings, seen = {}, set()
    for answer in saved.ratings:
        is_known = answer.item <= len(review.items) and {*answer.errors[0], *answer.errors[1]} <= set(ERRORS)
        if answer.item in seen or not is_known:
            raise InputError(f"{path}: item {answer.item} is repeated, or is not as on the page. {_SAVE_AGAIN}")
        seen.add(answer.item)
        if answer.choice:
            value, swapped = {"1": 1.0, "2": 0.0, "tie": 0.5}[answer.choice], review.items[answer.item - 1].swapped
            errors = answer.errors[::-1] if swapped else answer.errors
            ratings[answer.item - 1] = Rating(1 - value if swapped else value, errors, answer.comment)
    if len(ratings) < len(review.items):
        warn(f"{path} has a preference for {len(ratings)} of the {len(review.items)} images. The rest are left out.")
    return ratings


def verdict_of(review: Review, raters: Raters) -> dict[str, Any]:
    by_item = [found for at in range(len(review.items)) if (found := [r[at] for r in raters.values() if at in r])]
    votes = Counter(rating.for_first for ratings in by_item for rating in ratings)
    wins = share_of([fmean(rating.for_first for rating in ratings) for ratings in by_item])
    runs = [
        {
            "run": run,
            "label": label,
            "preferred": votes[1 - side],
            "errors": {
                kind: share_of([fmean(kind in rating.errors[side] for rating in ratings) for ratings in by_item])
                for kind in ERRORS
            },
        }
        for side, (run, label) in enumerate(zip(review.runs, review.labels, strict=True))
    ]
    comments = [
        {"rater": name, "id": review.items[at].id, "comment": rating.comment}
        for name, ratings in raters.items()
        for at, rating in ratings.items()
        if rating.comment.strip()
    ]
    return {
        "review": review.review,
        "synthetic": review.synthetic,
        "images": len(by_item),
        "raters": {name: len(ratings) for name, ratings in raters.items()},
        "runs": runs,
        "ties": votes[0.5],
        "win_rate": wins["share"],
        "interval": wins["interval"],
        "identical": review.identical,
        "agreement": _between_raters([[rating.for_first for rating in each] for each in by_item if len(each) > 1]),
        "comments": comments,
    }


def _between_raters(choices: Sequence[Sequence[float]]) -> dict[str, Any] | None:
    """Fleiss's kappa, on the images that several people rated."""
    if not choices:
        return None
    same = fmean(fmean(a == b for a, b in combinations(each, 2)) for each in choices)
    by_chance = sum(fmean(each.count(value) / len(each) for each in choices) ** 2 for value in (0, 0.5, 1))
    kappa = (same - by_chance) / (1 - by_chance) if by_chance < 1 else None
    return {"images": len(choices), "same_choice": same, "kappa": kappa}


def verdict_sheets(verdict: dict[str, Any]) -> list[Sheet]:
    runs, (low, high), rate = verdict["runs"], verdict["interval"], verdict["win_rate"]
    names = [Column("run", [run["label"] for run in runs], left=True)]
    rates = [(rate, [low, high]), (1 - rate, [1 - high, 1 - low])]
    columns = [
        Column("preferred", [f"{run['preferred']:,}" for run in runs]),
        Column("win rate", [with_interval({"share": share, "interval": ends, "count": 1}) for share, ends in rates]),
    ]
    title = f"Review of {counted(verdict['images'], 'synthetic image' if verdict['synthetic'] else 'image')}"
    title += f" by {counted(len(verdict['raters']), 'rater')}"
    errors = [Column(kind, [with_interval(run["errors"][kind]) for run in runs]) for kind in ERRORS]
    sheets = [Sheet(title, names, columns, list(map(Note, _notes(verdict)))), Sheet("Errors marked", names, errors)]
    if comments := verdict["comments"]:
        keys = [Column(name, [each[name] for each in comments], left=True) for name in ("rater", "id", "comment")]
        sheets.append(Sheet("Comments", keys, []))
    return sheets


def _notes(verdict: dict[str, Any]) -> list[str]:
    (low, high), between = verdict["interval"], verdict["agreement"]
    winner = None if low <= 0.5 <= high else verdict["runs"][high < 0.5]["label"]
    notes = [
        f"The raters prefer {winner}." if winner else "These ratings cannot tell the runs apart.",
        f"A tie counts as half a win ({counted(verdict['ties'], 'tie')}). In brackets: the 95% interval, which covers "
        "the choice of images and not of raters.",
    ]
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
