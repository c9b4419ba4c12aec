"""The page of images: one page of them in the chosen order, and the systems' scores on all that pass the filters."""

import math
import shlex
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ...boards.analysis.context import Context
from ...boards.model import Row
from ...data.images import Images
from ...data.split import has, subset
from ...errors import InputError
from ...limits import MAX_FIGURE_IMAGES
from ..errors.marking import modality_name
from ..errors.mistakes import KINDS, UNSAID
from ..notes import heading_of
from ..pages.cards import Card, cards_of
from ..pages.examples import ORDERS, rows_needed
from ..text import number
from .address import Address
from .choice import Choice
from .filters import TEXT_PLACES, Filters
from .readings import Key, Readings

PAGE_SIZE = 24
_CONCEPT_ERRORS = {"wrong": "a wrong concept", "missed": "a missed concept"}
_FINDING_ERRORS = {
    "stated": "says {}",
    "in_gold": "the gold says {}",
    "unsupported": "says {}; the gold does not",
    "missed": "leaves out {}",
    "wrong": "says {}; the gold does not",
    "sentence": "writes “{}”",
}


class Shown(NamedTuple):
    """An image on the page."""

    card: Card
    number: int
    """Its place among those that pass, from 1."""
    views: int
    gap: str


class ImagesPage:
    """All that view_images.html shows."""

    def __init__(self, filters: Filters, choice: Choice, readings: Readings) -> None:
        self._examples = examples = filters.examples
        self._choice, address = choice, choice.address
        self.has_gold = bool(examples.context.gold)
        self.error = key_from(address.get("error")) if self.has_gold else ()
        self.erring = [row for row in choice.rows if row.run.id == address.get("of")]
        passes, with_error = filters.passing(address, choice.rows), []
        self.facets, self.text_places = filters.facets, TEXT_PLACES
        self.is_filtered = any(map(address.get, ["text", "error", *(facet.field for facet in self.facets)]))
        if self.error:
            with_error = readings.images(examples, self.erring or choice.rows, self.error)
            passes &= filters.among(with_error)

        self.orders = {key: name for key, name in ORDERS.items() if len(choice.rows) >= rows_needed(key)}
        if self.error[:1] == ("mistake",):
            self.orders["mistakes"] = "Most such mistakes first"
        self.order = address.get("order") if address.get("order") in self.orders else "split"
        if self.order == "mistakes":
            ordered = np.array(list(dict.fromkeys(with_error)), int)
        else:
            ordered = examples.in_order(self.order, choice.rows, choice.metric)
        self._left: list[int] = ordered[passes[ordered]].tolist()
        self.count, self.pages = len(self._left), max(1, math.ceil(len(self._left) / PAGE_SIZE))

        opened = examples.positions.get(address.get("open"))
        self._opened = self._left.index(opened) if opened is not None and passes[opened] else None
        self.page = self._asked_page(address) if self._opened is None else self._opened // PAGE_SIZE + 1
        self.shown = self._shown(readings)
        self.opened = None if self._opened is None else self.shown[self._opened % PAGE_SIZE]
        self.picked = [image_id for image_id in address.all("pick") if image_id in examples.positions]
        self.may_pick = len(self.picked) < MAX_FIGURE_IMAGES

    def _asked_page(self, address: Address) -> int:
        with suppress(ValueError):
            return min(max(int(address.get("page")), 1), self.pages)
        return 1

    def _shown(self, readings: Readings) -> list[Shown]:
        examples, rows, metric = self._examples, self._choice.rows, self._choice.metric
        start = (self.page - 1) * PAGE_SIZE
        positions = self._left[start : start + PAGE_SIZE]
        is_marked = self.has_gold and examples.board.task == "captions"
        names = {row: self._choice.names[row] for row in rows}
        cards = cards_of(examples, positions, names, metric, readings.reader if is_marked else None)
        if is_marked:
            readings.read_ahead(examples, rows[:2])
        gaps = examples.gaps(rows[0], rows[1], metric)[positions] if len(rows) > 1 else [math.nan] * len(cards)
        return [
            Shown(card, place, len(views_of(examples.context, card.id)), _signed(gap))
            for place, (card, gap) in enumerate(zip(cards, gaps, strict=True), start + 1)
        ]

    def neighbour(self, step: int) -> Address | None:
        """The address that opens the image before (-1) or after (1) the open one."""
        place = (self._opened or 0) + step
        if not 0 <= place < self.count:
            return None
        return self._choice.address.but(open=self._examples.ids[self._left[place]], page=None)

    @property
    def headings(self) -> dict[str, str]:
        """Each metric's, with the chosen one first."""
        board = self._examples.board
        metrics = sorted(board.measured, key=lambda name: name != self._choice.metric)
        return {name: heading_of(name, board.scores.get(name)) for name in metrics}

    def score(self, row: Row, metric: str) -> str:
        """On the images that pass. A corpus score is pooled again, and a total that cannot be has none."""
        if self.count == self._examples.board.images:
            return number(row.value(metric))
        if not self.count or not row.scored(metric):
            return ""
        return number(self._examples.uncertainty.entry(row, metric).on(self._left).value)

    @property
    def errors(self) -> dict[str, str]:
        """The choices of the filter by error, with whatever a cell of the Errors page asked for."""
        if self._examples.board.task == "concepts":
            choices = dict(_CONCEPT_ERRORS)
        else:
            choices = {f"mistake|{kind}": kind.replace("_", " ") for kind in KINDS}
        if self.error:
            choices.setdefault("|".join(self.error), _described(self.error, self._examples.context.names))
        return choices

    @property
    def why_no_pictures(self) -> str:
        context = self._examples.context
        if context.split is None:
            place = self._examples.board.rows[0].evaluation.dataset_path
            return f"The images were not found: {place} has moved or changed, or holds none. Here is the text."
        return "" if has(context.split, "images") else "This dataset has no images. Here is the text."

    @property
    def figure_command(self) -> str:
        runs = [row.run.id for row in self._choice.rows]
        return shlex.join(["harness", "paper", "examples", *runs, f"--ids={','.join(self.picked)}"])


def views_of(context: Context, image_id: str) -> Images | tuple[()]:
    """The pictures of one of the split's ids, not yet opened."""
    with suppress(InputError, OSError):
        if context.split is not None:
            return subset(context.split, [image_id]).images.unstacked
    return ()


def key_from(text: str) -> Key:
    """An address joins the parts of a key by "|", which a sentence or a concept may hold too."""
    return tuple(text.split("|", 2 if text.startswith("modality|") else 1)) if text else ()


def _described(key: Key, concept_names: dict[str, str]) -> str:
    match key:
        case ("modality", gold, said):
            says = "names no modality" if said == UNSAID else f"says {modality_name(said)}"
            return f"{says}; the gold says {modality_name(gold)}"
        case (kind, name) if kind in _FINDING_ERRORS:
            return _FINDING_ERRORS[kind].format(concept_names.get(name, name))
    return " ".join(key)


def _signed(gap: float) -> str:
    return "" if math.isnan(gap) else number(gap, 3, signed=True)
