"""The two F1 scores of concept detection."""

import math
import re
from collections.abc import Iterable, Sequence, Set
from typing import Annotated, Literal

import harness
from harness import toolkit

MODALITIES = frozenset({"C0002978", "C0040405", "C0024485", "C0032743", "C0041618", "C1306645"})
BODY_REGIONS = frozenset(
    {"C1140618", "C0037949", "C0030797", "C0023216", "C0037303", "C0817096", "C0006141", "C0000726"}
)
OPTICAL_COHERENCE_TOMOGRAPHY = "C0920367"
_CUI = re.compile("C[0-9]+")


def set_f1(predicted: Set[str], gold: Set[str]) -> float:
    size = len(predicted) + len(gold)
    return 2 * len(predicted & gold) / size if size else 1.0


def _as_sets(rows: Iterable[Iterable[str]]) -> list[set[str]]:
    sets = list(map(set, rows))
    # Rows are nearly always clean already, which their few distinct concepts show at a tenth of the cost.
    if all(concept and concept == concept.strip().upper() for concept in set().union(*sets)):
        return sets
    return [{concept.strip().upper() for concept in row} - {""} for row in sets]


def _are_cuis(rows: Sequence[Set[str]]) -> bool:
    """A dataset may have labels of its own, such as "Cardiomegaly"."""
    return not any(rows) or any(_CUI.fullmatch(concept) for row in rows for concept in row)


def _predicted_sets(candidates: Sequence[Sequence[str]], ids: Sequence[str]) -> list[set[str]]:
    predicted = _as_sets(candidates)
    for image_id, concepts in zip(ids, predicted, strict=True):
        # The limit is the challenge's, so it spares a dataset's own labels.
        if len(concepts) > toolkit.MAX_CONCEPTS and all(map(_CUI.fullmatch, concepts)):
            raise harness.InputError(
                f"{image_id} has {len(concepts)} concepts. The organizers allow {toolkit.MAX_CONCEPTS}: predict fewer."
            )
    return predicted


class F1(harness.Metric):
    """The F1 of each image's concepts, averaged over images."""

    name = "f1"
    task = "concepts"
    version = "1"

    def check_gold(self, references: harness.Split) -> None:
        labels = {label for row in references.concepts for label in row}
        if len(labels) == 1 and not all(references.concepts) and not _CUI.fullmatch(min(labels).upper()):
            raise harness.Unavailable(
                f"The gold has the one label {min(labels)}, and the mean of each image's F1 would be the accuracy. "
                "Give --metrics label_f1,label_precision,label_recall."
            )

    def score(self, candidates: Sequence[Sequence[str]], references: harness.Split) -> harness.Scores:
        predicted, gold = _predicted_sets(candidates, references.ids), _as_sets(references.concepts)
        notes = []
        if any(predicted) and set().union(*predicted).isdisjoint(set().union(*gold)):
            wanted = "CUIs, not names" if _are_cuis(gold) else "the gold's own labels"
            notes.append(f"No predicted concept occurs anywhere in the gold. Check that the run holds {wanted}.")
        return harness.Scores(list(map(set_f1, predicted, gold)), notes=notes)


class SecondaryF1(harness.Metric):
    """F1 on the manually curated modalities and body regions."""

    name = "f1_secondary"
    task = "concepts"
    version = "1"

    class Options(harness.Options):
        oct: bool = False
        """Count optical coherence tomography (C0920367) too, as from 2025."""
        gold: Annotated[Literal["manual", "main"], harness.Added("manual")] = "manual"
        """Which concepts are the gold. main is for a gold file that itself holds the manual ones."""

    def check_gold(self, references: harness.Split) -> None:
        rows = self._gold_rows(references)
        if not _are_cuis(_as_sets(rows or references.concepts)):
            raise harness.Unavailable(
                "It counts the CUIs of modalities and body regions, and these labels are not CUIs. Use f1."
            )
        if rows is None:
            raise harness.Unavailable(
                "Its gold is the manual concepts, and there are none. Put SPLIT_concepts_manual.csv beside "
                "SPLIT_concepts.csv, and give --data that folder. If the gold that you gave is the manual concepts, "
                "add --set f1_secondary.gold=main."
            )

    def _gold_rows(self, references: harness.Split) -> list[list[str]] | None:
        return references.manual_concepts if self.options.gold == "manual" else references.concepts

    def score(self, candidates: Sequence[Sequence[str]], references: harness.Split) -> harness.Scores:
        counted = MODALITIES | BODY_REGIONS | ({OPTICAL_COHERENCE_TOMOGRAPHY} if self.options.oct else set())
        labels, notes = _as_sets(self._gold_rows(references) or []), []
        gold = [concepts & counted for concepts in labels]
        if not any(gold):
            notes.append("No image has a curated modality or body region, so there is nothing to score.")
        predicted = _predicted_sets(candidates, references.ids)
        values = [
            set_f1(ours & counted, theirs) if theirs else math.nan for ours, theirs in zip(predicted, gold, strict=True)
        ]
        return harness.Scores(values, notes=notes)
