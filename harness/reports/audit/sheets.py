"""An audit as tables, drawn from its JSON."""

from typing import Any

from ...boards.model import Note
from ..notes import LOWER, LOWER_NOTE
from ..shares import with_interval
from ..sheet import Column, Sheet
from ..text import number, span
from .running import FLATTERY
from .trials import CONTROLS, EDITS

Json = dict[str, Any]
_MEASURES = {
    "same choice": "The share of people's preferences that the metric shares. A guess gets 0.5, and so does a tie.",
    "Kendall's tau": "From -1 to 1: how far the metric orders the captions as the ratings do. A guess gets 0.",
}


def audit_sheets(report: Json) -> list[Sheet]:
    tried = {name: each for name, each in report["metrics"].items() if "edits" in each}
    sheets = _on_edits(tried, report["gold"]) if tried else []
    if rated := {name: each for name, each in report["metrics"].items() if "agreement" in each}:
        sheets.append(_on_people(rated))
    sheets[-1].notes += [Note(f"{name} is left out. {reason}") for name, reason in report["unavailable"].items()]
    return sheets


def _names(metrics: Json) -> list[Column]:
    names = [name if each["higher_is_better"] else name + LOWER for name, each in metrics.items()]
    return [Column("metric", names, left=True)]


def _on_edits(metrics: Json, gold: str) -> list[Sheet]:
    edits = [each["edits"] for each in metrics.values()]
    trials = ", ".join(f"{kind} {edits[0][kind]['trials']:,}" for kind in EDITS)
    preferences = Sheet(
        f"{gold}: how often a right rewording scores better than a copy with a wrong …",
        _names(metrics),
        [Column(kind, [with_interval(each[kind]) for each in edits]) for kind in EDITS],
        [
            Note(f"Trials: {trials}. In brackets: the 95% interval."),
            Note("A tie is no preference. A trial counts only where the metric scores both captions."),
            Note(FLATTERY),
        ],
    )
    meanings = (
        "reference: the reference itself. constant: the most typical reference, for every image. shuffled: another "
        "image's reference. padded: the reference, followed by those of three other images."
    )
    controls = Sheet(
        "Scores of captions that need no model",
        _names(metrics),
        [Column(name, [number(each["controls"][name]) for each in metrics.values()]) for name in CONTROLS],
        [Note(meanings)],
    )
    if not all(each["higher_is_better"] for each in metrics.values()):
        controls.notes.append(Note(LOWER_NOTE))
    return [preferences, controls]


def _on_people(metrics: Json) -> Sheet:
    found = [each["agreement"] for each in metrics.values()]
    columns = [
        Column(found[0]["measure"], [number(each["value"], 3) for each in found]),
        Column("95% interval", [span(each["interval"], decimals=3) for each in found]),
        *(Column(count, [f"{each[count]:,}" for each in found]) for count in ("ratings", "images")),
    ]
    notes = [Note(_MEASURES[found[0]["measure"]]), Note("Ratings of one image are not counted as independent.")]
    return Sheet("Agreement with people", _names(metrics), columns, notes)
