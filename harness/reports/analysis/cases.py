"""Single images, in the terminal and as CSV."""

import json
from collections.abc import Sequence

from rich.console import Console

from ...boards.analysis.cases import Case
from ...boards.analysis.context import Context
from ..formats.spreadsheet import to_csv
from ..formats.terminal import print_fields
from ..text import number


def case_fields(case: Case, context: Context, called: str) -> list[tuple[str, str]]:
    """The prediction, and under it the tags that guided it or the concepts that it got wrong."""
    lists = ({} if case.tags is None else {"tags": case.tags}) | {k: v for k, v in case.mistakes.items() if v}
    return [(called, context.as_text(case.prediction))] + [
        (f"  {name}", context.as_text(concepts) or "(none)") for name, concepts in lists.items()
    ]


def gold_fields(case: Case, context: Context) -> list[tuple[str, str]]:
    if case.references:
        return [(f"gold {place}", context.as_text(each)) for place, each in enumerate(case.references, 1)]
    return [] if case.gold is None else [("gold", context.as_text(case.gold))]


def print_case(console: Console, case: Case, context: Context, scores: str) -> None:
    console.print()
    fields = [("image", f"{case.id}  {scores}".rstrip())]
    fields += gold_fields(case, context)
    details = [(name, _as_text(said)) for name, said in case.details.items()]
    print_fields(console, fields + case_fields(case, context, "run") + details)


def print_cases(console: Console, cases: Sequence[Case], context: Context) -> None:
    for case in cases:
        scores = "  ".join(f"{name}={number(value)}" for name, value in case.scores.items() if value is not None)
        print_case(console, case, context, scores)


def cases_csv(cases: Sequence[Case], synthetic: bool) -> str:
    """Concepts are joined by semicolons, as in a label file."""
    labels = [
        {"ID": case.id, "gold": case.gold, "prediction": case.prediction}
        | case.mistakes
        | ({} if case.tags is None else {"tags": case.tags})
        for case in cases
    ]
    return to_csv(
        [
            {name: ";".join(value) if isinstance(value, list) else value for name, value in row.items()}
            for row in labels
        ],
        [case.scores for case in cases],
        [{f"{name}_details": _as_text(said) for name, said in case.details.items()} for case in cases],
        [{"synthetic": "synthetic"} if synthetic else {}] * len(cases),
        [{f"gold_{place}": each for place, each in enumerate(case.references[1:], 2)} for case in cases],
        shorten_paths=False,
    )


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
