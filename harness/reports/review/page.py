"""`harness review A B`: a blind page for a clinician, and the key to it, which stays in the workspace."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from ...boards.analysis.cases import latest_evaluation
from ...boards.analysis.context import Context
from ...console import printable, progress, say
from ...data.files.problems import counted
from ...data.images.burned_in import refuse_burned_in
from ...disk.formats import FORMAT
from ...disk.writing import digest, write_atomically
from ...errors import InputError
from ...store.lookup import display_name
from ...store.runs import Run
from ...store.workspace import Workspace
from ..errors.scorecard import check_same_captions
from ..pages.contents import what_it_holds
from ..pages.rendering import render
from ..pictures import data_address
from .evening import evened

ERRORS = ("modality", "region", "side", "false finding", "missed finding")
_PIXELS, _QUALITY = 2048, 85
# A browser cannot open a page of many hundred radiographs at that size.
_LONG_REVIEW, _PIXELS_IN_A_LONG_REVIEW = 200, 1024


@dataclass(frozen=True)
class Appearance:
    """What the raters get to see."""

    with_reference: bool = False
    text_only: bool = False
    """The reference in place of the image."""
    as_written: bool = False
    """The captions with their own case and spacing."""
    allow_burned_in: bool = False

    def shown(self, caption: str) -> str:
        return printable(caption if self.as_written else evened(caption))

    @property
    def in_id(self) -> list[object]:
        """Pages that look different are different reviews, so that their ratings are never pooled."""
        changes = {"text only": self.text_only, "evened": not self.as_written}
        return [self.with_reference, *(name for name, applies in changes.items() if applies)]


class Item(BaseModel):
    """One image of a review."""

    id: str
    captions: list[str]
    """As they were written, in the order of the review's runs."""
    references: list[str]
    swapped: bool
    """Whether the page shows the second run's caption first."""


class Review(BaseModel):
    """The key to a page."""

    format: int = FORMAT
    review: str
    runs: list[str]
    labels: list[str]
    synthetic: bool
    identical: float
    """The share of the split's images on which the runs write the same caption. None of them is shown."""
    items: list[Item]


def key_file(workspace: Workspace, review: str) -> Path:
    return workspace.root / "reviews" / f"{review}.json"


def review_page(workspace: Workspace, runs: Sequence[Run], count: int, seed: int, appearance: Appearance) -> str:
    """The same arguments give the same review, so a lost page can be made again for the ratings under way."""
    check_same_captions(runs)
    evaluation = latest_evaluation(runs[0])
    context = Context(workspace, runs[0], evaluation)
    items, identical = _draw(runs, context, count, seed, appearance)
    run_ids = [run.id for run in runs]
    review = Review(
        review=digest(run_ids, [item.model_dump() for item in items], *appearance.in_id)[:16],
        runs=run_ids,
        labels=[display_name(run.record) for run in runs],
        synthetic=bool(evaluation and evaluation.synthetic),
        identical=identical,
        items=items,
    )
    pixels, cases = _PIXELS if len(items) <= _LONG_REVIEW else _PIXELS_IN_A_LONG_REVIEW, []
    with progress("Reading the images", len(items)) as advance:
        for item in items:
            cases.append(_case(item, context, appearance, pixels))
            advance(1)
    pictured, with_gold = (sum(bool(case[part]) for case in cases) for part in ("images", "references"))
    say(f"note: The page holds {what_it_holds(pictured, with_gold, runs)}.")
    write_atomically(key_file(workspace, review.review), review.model_dump_json(indent=1))
    return render("review.html", cases=cases, review=review.review, synthetic=review.synthetic, errors=ERRORS)


def _draw(
    runs: Sequence[Run], context: Context, count: int, seed: int, appearance: Appearance
) -> tuple[list[Item], float]:
    """The items, and the share of the split on which the two captions would look the same."""
    chance = random.Random(digest([run.id for run in runs], seed))
    ids = [row["id"] for row in runs[0].predictions()]
    pairs = list(zip(*([str(row["value"]).strip() for row in run.predictions()] for run in runs), strict=True))
    differing = [at for at, (one, other) in enumerate(pairs) if appearance.shown(one) != appearance.shown(other)]
    if not differing:
        raise InputError("The two runs write the same words for every image, so there is nothing to review.")
    evaluation = latest_evaluation(runs[0])
    patients = runs[0].lines(evaluation.groups) if evaluation and evaluation.groups else range(len(ids))
    # One image a patient, so that the ratings are independent.
    drawn = {patients[at]: at for at in chance.sample(differing, len(differing))}
    chosen = chance.sample(sorted(drawn.values()), min(count, len(drawn)))
    if len(chosen) < count:
        say(f"note: The page has {counted(len(chosen), 'image')}: one for each patient or image whose captions differ.")
    # Each run comes first equally often.
    swaps = chance.sample([at % 2 == 1 for at in range(len(chosen) + len(chosen) % 2)], len(chosen))
    items = [
        Item(id=ids[at], captions=list(pairs[at]), references=list(map(str, context.references(ids[at]))), swapped=swap)
        for at, swap in zip(chosen, swaps, strict=True)
    ]
    return items, 1 - len(differing) / len(ids)


def _case(item: Item, context: Context, appearance: Appearance, pixels: int) -> dict[str, list[str]]:
    """All that the page knows of an image."""
    views = [] if appearance.text_only else context.views(item.id)
    if not views and not appearance.text_only:
        raise InputError(
            f"The image {item.id} cannot be found or read. Put the run's dataset back where it was, with its images. "
            "To have the captions judged against the gold caption alone, give --text-only."
        )
    if not appearance.allow_burned_in:
        refuse_burned_in(views, "a review page")
    with_reference = appearance.with_reference or appearance.text_only
    if with_reference and not item.references:
        raise InputError(f"{item.id} has no gold caption to show. Leave out --reference and --text-only.")
    captions = item.captions[::-1] if item.swapped else item.captions
    return {
        "images": [data_address(view, pixels, _QUALITY) for view in views],
        "references": list(map(printable, item.references)) if with_reference else [],
        "captions": list(map(appearance.shown, captions)),
    }
