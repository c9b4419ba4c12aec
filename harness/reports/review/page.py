"""`harness review A B`: a blind page for a clinician, and the key to it, which stays in the workspace."""

import random
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel

from ...boards.analysis.cases import latest_evaluation
from ...boards.analysis.context import Context
from ...console import printable, say
from ...data.files.problems import counted
from ...disk.formats import FORMAT
from ...disk.writing import digest, write_atomically
from ...errors import InputError
from ...store.lookup import display_name
from ...store.runs import Run
from ...store.workspace import Workspace
from ..errors.scorecard import check_same_captions
from ..formats.gallery import jpeg_of
from ..formats.page import render

ERRORS = ("modality", "region", "side", "false finding", "missed finding")
_PIXELS, _QUALITY = 900, 88


class Item(BaseModel):
    id: str
    captions: list[str]
    """In the order of the review's runs."""
    references: list[str]
    swapped: bool
    """Whether the page shows the second run's caption first."""


class Review(BaseModel):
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


def review_page(workspace: Workspace, runs: Sequence[Run], count: int, seed: int, with_reference: bool) -> str:
    """The same arguments give the same review, so a lost page can be made again for the ratings under way."""
    check_same_captions(runs)
    evaluation = latest_evaluation(runs[0])
    context, chance = Context(workspace, runs[0], evaluation), random.Random(digest([run.id for run in runs], seed))
    rows = [[(row["id"], str(row["value"]).strip()) for row in run.predictions()] for run in runs]
    differing = [at for at, (one, other) in enumerate(zip(*rows, strict=True)) if one != other]
    if not differing:
        raise InputError("The two runs write the same caption for every image, so there is nothing to review.")
    patients = runs[0].lines(evaluation.groups) if evaluation and evaluation.groups else range(len(rows[0]))
    # One image a patient, so that the ratings are independent.
    drawn = {patients[at]: at for at in chance.sample(differing, len(differing))}
    chosen = chance.sample(sorted(drawn.values()), min(count, len(drawn)))
    if len(chosen) < count:
        say(f"note: The page has {counted(len(chosen), 'image')}: one for each patient or image whose captions differ.")
    # Each run comes first equally often.
    swaps = chance.sample([at % 2 == 1 for at in range(len(chosen) + len(chosen) % 2)], len(chosen))
    items = [
        Item(
            id=(image_id := rows[0][at][0]),
            captions=[each[at][1] for each in rows],
            references=list(map(str, context.references(image_id))),
            swapped=swapped,
        )
        for at, swapped in zip(chosen, swaps, strict=True)
    ]
    review = Review(
        review=digest([run.id for run in runs], [item.model_dump() for item in items], with_reference)[:16],
        runs=[run.id for run in runs],
        labels=[display_name(run.record) for run in runs],
        synthetic=bool(evaluation and evaluation.synthetic),
        identical=1 - len(differing) / len(rows[0]),
        items=items,
    )
    cases = [_case(item, context, with_reference) for item in items]
    if any(case["references"] for case in cases):
        say("note: The page holds gold captions.")
    write_atomically(key_file(workspace, review.review), review.model_dump_json(indent=1))
    return render("review.html", cases, review=review.review, synthetic=review.synthetic, errors=ERRORS)


def _case(item: Item, context: Context, with_reference: bool) -> dict[str, list[str]]:
    """All that the page knows of an image."""
    images = [jpeg_of(view, _PIXELS, _QUALITY) for view in context.views(item.id)]
    if not images and not item.references:
        raise InputError(f"There is no image or reference for {item.id}. Put the run's dataset back in its folder.")
    return {
        "images": images,
        "references": list(map(printable, item.references)) if with_reference or not images else [],
        "captions": list(map(printable, item.captions[:: -1 if item.swapped else 1])),
    }
