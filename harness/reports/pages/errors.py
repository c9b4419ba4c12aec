"""The clinical error report as one HTML file, and the parts of it that `harness view` shows too."""

from typing import Any

from ..errors.marking import mark_text, reasons_for
from ..errors.printing import count_sheets, galleries, headlines, place_of, score_sheets, title_of
from .cards import Card, Said
from .rendering import render


def error_tables(report: dict[str, Any]) -> dict[str, Any]:
    """What the template's `error_report` needs."""
    runs = [{"label": run["label"], "sheets": count_sheets(run), "galleries": []} for run in report["runs"]]
    return {"headlines": headlines(report), "scores": score_sheets(report), "runs": runs}


def errors_page(report: dict[str, Any], pictures: dict[str, list[str]], holds: str) -> str:
    """`pictures` are by image id, and `holds` says what of the page may not be free to share."""
    tables = error_tables(report)
    for section, run in zip(tables["runs"], report["runs"], strict=True):
        for heading, examples in galleries(run):
            section["galleries"].append((heading, [_card(run["label"], example) for example in examples]))
    title, place, signature = title_of(report), place_of(report), report["signature"]
    return render(
        "errors.html", title=title, place=place, signature=signature, tables=tables, pictures=pictures, holds=holds
    )


def _card(system: str, example: dict[str, Any]) -> Card:
    mistakes = example["verdicts"]
    said = Said(system, mark_text(example["candidate"], mistakes, "candidate"), reasons=reasons_for(mistakes))
    return Card(example["id"], [mark_text(example["reference"], mistakes, "reference")], [said])
