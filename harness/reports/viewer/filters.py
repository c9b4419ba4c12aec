"""Narrowing a board's images by their text, concepts, modality and the dataset's other columns."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...boards.analysis.subgroups import subgroups_of
from ...boards.model import Row
from ...errors import InputError
from ..pages.examples import Examples
from .address import Address
from .background import Task, require_finished, wait_a_moment

TEXT_PLACES = {"": "anywhere", "gold": "in the gold", "predictions": "in a prediction"}
_BLANK = "(blank)"
_MOST_LISTED = 200


class Facet(NamedTuple):
    """Something to filter by, with the positions of the images that have each of its values."""

    field: str
    """Its name in the address."""
    title: str
    images: dict[str, list[int]]
    names: dict[str, str] = {}
    """What to call a value, where that is not the value itself."""

    @property
    def is_listed(self) -> bool:
        """False for a column such as a date, whose value is typed."""
        return self.field == "concept" or len(self.images) <= _MOST_LISTED

    @property
    def options(self) -> dict[str, str]:
        return {value: f"{self.names.get(value, value)} ({len(each):,})" for value, each in self.images.items()}


class Filters:
    """Those of one board."""

    def __init__(self, examples: Examples) -> None:
        self.examples = examples
        self._searched: dict[str, list[str]] = {}
        self._reading_the_dataset = threading.Lock()

    def passing(self, address: Address, rows: Sequence[Row]) -> np.ndarray:
        """Whether each image passes all that the address asks for. Text is looked for in the `rows`' predictions."""
        passes = np.ones(self.examples.board.images, bool)
        if address.get("modality") and not any(facet.field == "modality" for facet in self.facets):
            require_finished([self._modalities])
        for facet in self.facets:
            if value := address.get(facet.field):
                passes &= self.among(facet.images.get(value, []))
        if text := _searchable(address.get("text")):
            found = np.zeros_like(passes)
            for texts in self._texts(address.get("in"), rows):
                found |= [text in each for each in texts]
            passes &= found
        return passes

    def among(self, positions: Sequence[int]) -> np.ndarray:
        mask = np.zeros(self.examples.board.images, bool)
        mask[list(positions)] = True
        return mask

    @property
    def facets(self) -> list[Facet]:
        """Modality joins them once it is known."""
        with self._reading_the_dataset:
            stored, grouping = self._stored_facets, self._modalities.future
        modality = Facet("modality", "Modality", grouping.result() if grouping.done() else {})
        return [facet for facet in [modality, *stored] if facet.images]

    @cached_property
    def _stored_facets(self) -> list[Facet]:
        context = self.examples.context
        facets = [Facet("concept", "Gold concept", _positions(context.concepts or []), context.names)]
        for name, cells in context.other_columns.items():
            values = ([cells.get(image_id) or _BLANK] for image_id in self.examples.ids)
            if name.casefold() != "modality":
                facets.append(Facet(f"column.{name}", name, dict(sorted(_positions(values).items()))))
        return facets

    @cached_property
    def _modalities(self) -> Task[dict[str, list[int]]]:
        """Where neither a column nor the concepts give it, every gold caption must be read."""

        def group(_: object) -> dict[str, list[int]]:
            try:
                return subgroups_of(self.examples.context, "modality", self.examples.workspace)
            except InputError:
                return {}

        wait_a_moment([task := Task(group)])
        return task

    def _texts(self, place: str, rows: Sequence[Row]) -> Iterator[list[str]]:
        examples, context = self.examples, self.examples.context
        if place not in ("gold", "predictions"):
            yield self._prepared("ids", examples.ids)
        if place != "predictions":
            yield self._prepared(
                "gold", (" | ".join(map(context.as_text, context.references(i))) for i in examples.ids)
            )
        if place != "gold":
            for row in rows:
                yield self._prepared(row.run.id, map(context.as_text, examples.predictions(row)))

    def _prepared(self, key: str, texts: Iterable[str]) -> list[str]:
        if key not in self._searched:
            self._searched[key] = list(map(_searchable, texts))
        return self._searched[key]


def _searchable(text: str) -> str:
    """Neither case nor a line break inside a phrase keeps it from being found."""
    return " ".join(text.casefold().split())


def _positions(values_by_image: Iterable[Iterable[str]]) -> dict[str, list[int]]:
    """The commonest value first."""
    positions = defaultdict(list)
    for position, values in enumerate(values_by_image):
        for value in dict.fromkeys(values):
            positions[value].append(position)
    return dict(sorted(positions.items(), key=lambda entry: (-len(entry[1]), entry[0])))
