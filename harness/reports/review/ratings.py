"""Reading the files that a review page saved, and unblinding them."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import BaseModel, Field, ValidationError

from ...console import say, warn
from ...data.files.problems import excerpt
from ...data.files.text import read_text
from ...disk.formats import check_format
from ...disk.writing import read_json
from ...errors import InputError
from ...store.workspace import Workspace
from .page import ERRORS, Item, Review, key_file

_SAVE_AGAIN = 'Give the file that the review page writes on "Save", unedited.'
_FOR_CAPTION_1 = {"1": 1.0, "2": 0.0, "tie": 0.5}


class _Answer(BaseModel):
    item: int = Field(ge=1)
    choice: Literal["1", "2", "tie", "cannot judge"] | None
    errors: tuple[list[str], list[str]]
    comment: str


class _Saved(BaseModel):
    review: str = Field(pattern="^[0-9a-f]{16}$")
    rater: str
    began: str | None = None
    """When the rater started on an empty page."""
    ratings: list[_Answer]


class Rating(NamedTuple):
    """What one rater said of one image."""

    for_first: float | None
    """1 if the first run's caption is preferred, 0 if the second's, 0.5 for a tie, and None without a preference."""
    cannot_judge: bool
    errors: Sequence[list[str]]
    """In the order of the runs."""
    comment: str


@dataclass
class Ratings:
    """All the files of one review."""

    review: Review
    by_rater: dict[str, dict[int, Rating]] = field(default_factory=dict)
    """By the rater's name and the item's position."""
    identical: list[dict[str, object]] = field(default_factory=list)
    """Each "rater" whose answers are the "same_as" another's, and whether they are "counted"."""

    def preferences(self) -> list[tuple[Item, float]]:
        """Every preference of every rater."""
        every = (entry for ratings in self.by_rater.values() for entry in ratings.items())
        return [(self.review.items[at], rating.for_first) for at, rating in every if rating.for_first is not None]


def is_saved_review(path: Path) -> bool:
    return bool(re.match(r'\s*\{\s*"review"\s*:', read_text(path)))


def read_review(workspace: Workspace, paths: Sequence[Path]) -> Ratings:
    """A file that is a copy of another under a new name is left out."""
    files = [(path, _saved(path)) for path in paths]
    first, review_id = files[0][0], files[0][1].review
    if not (key := key_file(workspace, review_id)).is_file():
        raise InputError(
            f"{first} is from another review: {workspace.root} has no key for it. Run this in the workspace that made "
            "the page, or repeat the command that made it."
        )
    check_format(stored := read_json(key), key)
    ratings, sources = Ratings(Review.model_validate(stored)), dict[str, Path]()
    began: dict[str, str | None] = {}
    for path, saved in files:
        if saved.review != review_id:
            raise InputError(f"{path} is from another review than {first}. Give the files of one review at a time.")
        name = saved.rater.strip()
        if name.casefold() in sources:
            both = f"{sources[name.casefold()]} and {path}"
            raise InputError(f"{both} are both by {excerpt(name)}. Give only the later one.")
        sources[name.casefold()], began[name] = path, saved.began
        answers = _unblinded(saved, ratings.review, path)
        twins = [other for other, theirs in ratings.by_rater.items() if answers and theirs == answers]
        # Two people may agree throughout, but only a copy has the same starting time.
        copied = [other for other in twins if began[other] == saved.began]
        if twins:
            twin = (copied or twins)[0]
            ratings.identical.append({"rater": name, "same_as": twin, "counted": not copied})
            outcome = "It is taken for a copy, and left out." if copied else "They were begun apart, so both count."
            warn(f"{path} and {sources[twin.casefold()]} hold identical answers. {outcome}")
        if not copied:
            ratings.by_rater[name] = answers
    if not any(ratings.by_rater.values()):
        raise InputError(f"{first} holds no preference, tick or comment. Rate some images, and save again.")
    return ratings


def _saved(path: Path) -> _Saved:
    try:
        return _Saved.model_validate(json.loads(read_text(path)))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: this is not whole JSON. {_SAVE_AGAIN}") from None
    except (ValidationError, RecursionError) as error:
        place = ".".join(map(str, error.errors()[0]["loc"])) if isinstance(error, ValidationError) else ""
        raise InputError(f"{path} is not a saved review: see {place or 'its start'}. {_SAVE_AGAIN}") from None


def _unblinded(saved: _Saved, review: Review, path: Path) -> dict[int, Rating]:
    """The items on which the rater chose, ticked or wrote anything."""
    ratings, seen = {}, set()
    for answer in saved.ratings:
        is_known = answer.item <= len(review.items) and {*answer.errors[0], *answer.errors[1]} <= set(ERRORS)
        if answer.item in seen or not is_known:
            raise InputError(f"{path}: item {answer.item} is repeated, or is not as on the page. {_SAVE_AGAIN}")
        seen.add(answer.item)
        if answer.choice or any(answer.errors) or answer.comment.strip():
            for_first, errors = _FOR_CAPTION_1.get(answer.choice or ""), answer.errors
            if review.items[answer.item - 1].swapped:
                for_first, errors = None if for_first is None else 1 - for_first, (errors[1], errors[0])
            ratings[answer.item - 1] = Rating(for_first, answer.choice == "cannot judge", errors, answer.comment)
    if (decided := sum(answer.choice is not None for answer in saved.ratings)) < len(review.items):
        say(f"note: {path} has a choice for {decided} of the {len(review.items)} images.")
    return ratings
