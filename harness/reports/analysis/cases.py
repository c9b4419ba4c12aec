"""Single images, in the terminal and as CSV."""

import json
from collections.abc import Sequence
from pathlib import Path

from rich.console import Console

from ...boards.analysis.cases import Case, RunCases, tagger_of
from ...boards.analysis.context import Context
from ...console import say
from ...errors import InputError
from ...store.lookup import display_name
from ...store.sharing.exporting import may_repeat_gold
from ..formats.spreadsheet import to_csv
from ..formats.terminal import print_fields, print_title
from ..output import console_for, say_what_it_holds, to_json, write
from ..text import number, place_of


def title_of(found: RunCases) -> str:
    return f"{display_name(found.run.record)} · {place_of(found.run.record, found.evaluation)}"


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


def write_cases(found: RunCases, top: int | None, form: str, out: Path | None, with_gold: bool) -> None:
    """The first `top` images, or all, as a "table", "csv" or "json"."""
    run, evaluation, cases = found.run, found.evaluation, found.cases[:top]
    if not with_gold:
        if may_repeat_gold(run.record):
            raise InputError(f"{display_name(run.record)} saw the gold labels, and may repeat them. Add --with-gold.")
        cases = [case.without_gold() for case in cases]
    if form == "table":
        with console_for(out) as console:
            print_title(console, title_of(found))
            for case in cases:
                scores = (f"{name}={number(value)}" for name, value in case.scores.items() if value is not None)
                print_case(console, case, found.context, "  ".join(scores))
    elif form == "csv":
        write(cases_csv(cases, bool(evaluation and evaluation.synthetic)), out)
    else:
        write(to_json([case.summary() for case in cases]), out)
    if out:
        say_what_it_holds(out, [run], with_gold and bool(found.context.gold))
        if not with_gold and found.context.gold:
            say("note: The gold labels are left out. --with-gold adds them.")
    if cases[0].tags is None and (tagger := tagger_of(run.record)):
        say(f"This run did not store its tags. They appear once {tagger.label} is evaluated on the same images.")
    for metric, score in evaluation.scores.items() if evaluation else ():
        if score.caveat:
            say(f"{metric}: {score.caveat}")


def cases_csv(cases: Sequence[Case], synthetic: bool) -> str:
    """Concepts are joined by semicolons, as in a label file."""
    labels = [
        {"ID": case.id}
        | ({} if case.gold is None else {"gold": case.gold})
        | {"prediction": case.prediction}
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
