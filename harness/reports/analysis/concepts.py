"""`harness concepts` as sheets."""

from collections.abc import Callable
from typing import Any

from ...boards.analysis.concepts import OTHER, ConceptReport
from ...boards.model import Note
from ...store.lookup import display_name
from ..sheet import Column, Sheet
from ..text import number, place_of

Entry = dict[str, Any]
Headings = dict[str, str]
"""By the key of an entry."""


def _of_both(**words: str) -> Headings:
    return {prefix + key: f"{word} {side}" for key, word in words.items() for prefix, side in (("", "A"), (OTHER, "B"))}


def _saved_by_the_first(entry: Entry) -> int:
    return sum(entry[OTHER + key] - entry[key] for key in ("missed", "wrong"))


_ALL = {key: key for key in ("missed", "wrong", "precision", "recall", "f1")}
_MISTAKES = _of_both(missed="missed", wrong="wrong")
# By the number of runs: each table's title, what it is sorted by, and its columns.
_TABLES: dict[int, list[tuple[str, Callable[[Entry], int], Headings]]] = {
    1: [
        ("Most common concepts", lambda entry: entry["support"], _ALL),
        ("Most missed", lambda entry: entry["missed"], _ALL),
        ("Most over-predicted", lambda entry: entry["wrong"], _ALL),
    ],
    2: [
        ("Most common concepts", lambda entry: entry["support"], _of_both(precision="P", recall="R", f1="f1")),
        ("Where A makes fewer mistakes", _saved_by_the_first, _MISTAKES),
        ("Where B makes fewer mistakes", lambda entry: -_saved_by_the_first(entry), _MISTAKES),
    ],
}


def concept_sheets(report: ConceptReport, top: int) -> list[Sheet]:
    sheets = []
    tables = _TABLES[len(report.runs)]
    if report.metric:
        # Its labels are few, and a paper prints them all.
        tables, top = [(f"By label, as {report.metric} reads them", lambda _: 1, tables[0][2])], len(report.concepts)
    for title, weight, headings in tables:
        if entries := [entry for entry in sorted(report.concepts, key=weight, reverse=True)[:top] if weight(entry) > 0]:
            sheets.append(_sheet(title, entries, ("concept", "name"), headings))
    if entries := report.modalities[:top]:
        headings = _of_both(images="images") if len(report.runs) > 1 else {"images": "images"}
        sheets.append(_sheet("Confused modalities", entries, ("gold", "predicted"), headings))
    sheets = sheets or [Sheet("No image has a gold concept", [Column("concept", [])], [])]
    if report.evaluation.synthetic:
        for sheet in sheets:
            sheet.title += " (synthetic data)"
    sheets[0].notes = _notes(report)
    return sheets


def _sheet(title: str, entries: list[Entry], keys: tuple[str, str], headings: Headings) -> Sheet:
    names = [Column(key, [entry[key] or "" for entry in entries], left=True) for key in keys]
    headings = {"support": "support"} | headings
    columns = [Column(heading, [_cell(entry[key]) for entry in entries]) for key, heading in headings.items()]
    return Sheet(title, [column for column in names if any(column.cells)], columns, unbroken=0)


def _cell(value: float | None) -> str:
    return f"{value:,}" if isinstance(value, int) else number(value, 2)


def _notes(report: ConceptReport) -> list[Note]:
    names = [f"{display_name(run.record)} (run {run.id[:6]})" for run in report.runs]
    subject = f"A is {names[0]} and B is {names[1]}" if len(names) > 1 else names[0]
    legend = "support: the images that have the concept. wrong: those that were given it in error."
    return [
        Note(f"{subject}, on {place_of(report.runs[0].record, report.evaluation)}."),
        Note(f"{legend} P: precision. R: recall." if len(names) > 1 else legend),
    ]
