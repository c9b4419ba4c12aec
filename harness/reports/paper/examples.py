"""Images beside their reference and several systems' predictions."""

import random
import textwrap
from collections.abc import Sequence

from matplotlib.figure import Figure

from ...boards.analysis.cases import latest_evaluation
from ...boards.analysis.context import Context
from ...console import say
from ...data.images.burned_in import refuse_burned_in
from ...errors import InputError
from ...limits import MAX_FIGURE_IMAGES
from ...store.lookup import display_name
from ...store.runs import Run
from ...store.workspace import Workspace
from ..pages.contents import what_it_holds
from ..text import one_line, place_of, without_folders
from .figures import LINE, WIDTH

_PICTURE, _GAP = 1.6, 0.15
_LINE_CHARACTERS, _LONGEST_TEXT = 88, 600

Line = tuple[str, bool]
"""With whether it is a heading."""


def draw_examples(
    figure: Figure,
    workspace: Workspace,
    runs: Sequence[Run],
    ids: Sequence[str],
    count: int,
    seed: int,
    allow_burned_in: bool = False,
) -> None:
    """Of `ids`, or else of `count` images that the seed draws."""
    if len({(run.record.ids, run.record.task) for run in runs}) > 1:
        raise InputError("The runs are of different images or tasks. Give runs of one board.")
    if len(ids) > MAX_FIGURE_IMAGES:
        raise InputError(f"A figure holds at most {MAX_FIGURE_IMAGES} images. Give --ids fewer.")
    evaluation = latest_evaluation(runs[0])
    context = Context(workspace, runs[0], evaluation)
    said = [{row["id"]: row["value"] for row in run.predictions()} for run in runs]
    for image_id in ids:
        if image_id not in said[0]:
            raise InputError(
                f"The runs have no image {image_id!r}. List them with: harness predictions {runs[0].id[:6]}"
            )
    chosen = list(ids) or random.Random(seed).sample(list(said[0]), min(count, len(said[0])))
    pictures = {image_id: image for image_id in chosen if (image := context.image(image_id))}
    if not allow_burned_in:
        refuse_burned_in(pictures.values(), "a figure")
    blocks = []
    for image_id in chosen:
        texts = [("Reference", each) for each in context.references(image_id)]
        texts += [
            (without_folders(display_name(run.record)), each[image_id]) for run, each in zip(runs, said, strict=True)
        ]
        blocks.append([line for name, value in texts for line in _lines(name, context.as_text(value))])
    heights = [max(_PICTURE + 2 * LINE, LINE * len(block)) + _GAP for block in blocks]
    top = total = sum(heights) + LINE
    figure.set_size_inches(WIDTH, total)
    for image_id, block, height in zip(chosen, blocks, heights, strict=True):
        axes = figure.add_axes((0, (top - _PICTURE) / total, _PICTURE / WIDTH, _PICTURE / total), anchor="NW")
        axes.set_axis_off()
        if image_id in pictures:
            axes.imshow(pictures[image_id])
        else:
            axes.text(0.5, 0.5, "no image", ha="center")
        figure.text(0, (top - _PICTURE - 0.03) / total, "\n".join(_cut(image_id, 36)[:2]), size=5.5, va="top")
        for row, (text, is_heading) in enumerate(block):
            place = (_PICTURE + _GAP) / WIDTH, (top - LINE * (row + 0.7)) / total
            figure.text(*place, text, weight="bold" if is_heading else "normal")
        top -= height
    how = "Images chosen by the authors." if ids else f"Images drawn at random, with seed {seed}."
    figure.text(0, 0, f"{one_line(without_folders(place_of(runs[0].record, evaluation)))}. {how}", size=7)
    if holds := what_it_holds(len(pictures), len(set(chosen)) if context.gold else 0, runs):
        say(f"note: The figure holds {holds}. Check their licences before you publish it.")


def _lines(name: str, text: str) -> list[Line]:
    if len(text) > _LONGEST_TEXT:
        text = f"{text[:_LONGEST_TEXT]} […]"
    heading = [(line, True) for line in _cut(name, _LINE_CHARACTERS - 10)]
    return heading + [(line, False) for line in _cut(text.strip() or "(empty)", _LINE_CHARACTERS)]


def _cut(text: str, width: int) -> list[str]:
    return textwrap.wrap(one_line(text), width)
