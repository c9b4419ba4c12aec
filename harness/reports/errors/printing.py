"""A scorecard in the terminal and as a page. Both are drawn from its JSON, so that the three forms agree."""

from collections import Counter
from typing import Any

from rich.console import Console

from ...boards.model import LEVEL, Note
from ...console import printable
from ...data.files.problems import counted
from ..formats.gallery import jpeg_of
from ..formats.page import render
from ..formats.terminal import print_fields, print_heading, print_sheets, print_title
from ..notes import LOWER, LOWER_NOTE
from ..sheet import Column, Sheet
from ..text import number, p_value, percent, span, with_coverage
from .mistakes import UNSAID
from .reader import SCORES
from .scorecard import Scorecard

Json = dict[str, Any]
_MODALITY_NAMES = {"ct": "CT", "mri": "MRI", "pet": "PET", "spect": "SPECT", "x-ray": "X-ray"}
_STRIKING_SHARE = 0.02
_CONTEXT_CHARACTERS = 160
_PICTURE_PIXELS = 320


def print_errors(console: Console, report: Json) -> None:
    runs = report["runs"]
    print_title(console, f"{_title(report)} · {_place(report)}")
    if lines := _headlines(report):
        console.print()
        print_fields(console, [("·", line) for line in lines], gap=1)
    console.print()
    print_sheets(console, [*_score_sheets(report), *(sheet for run in runs for sheet in _count_sheets(run))])
    for run in runs:
        for title, examples in _galleries(run):
            print_heading(console, f"{run['label']}: {title}")
            for example in examples:
                console.print()
                texts = [
                    (name, "".join(f"«{piece}»" if marked else piece for piece, marked in _pieces(example, side)))
                    for name, side in (("gold", "reference"), ("caption", "candidate"))
                ]
                print_fields(console, [("image", example["id"]), *texts, ("why", _why(example))])


def errors_page(scorecard: Scorecard, report: Json) -> str:
    runs = report["runs"]
    shown = {example["id"] for run in runs for _, examples in _galleries(run) for example in examples}
    images = {each: jpeg_of(image, _PICTURE_PIXELS) for each in shown if (image := scorecard.context.image(each))}
    return render(
        "errors.html",
        [{"label": run["label"], "sheets": _count_sheets(run), "galleries": _galleries(run)} for run in runs],
        title=_title(report),
        place=_place(report),
        headlines=_headlines(report),
        scores=_score_sheets(report),
        signature=report["signature"],
        images=images,
        pieces=_pieces,
        why=_why,
    )


def _title(report: Json) -> str:
    return "Errors of " + " and ".join(run["label"] for run in report["runs"])


def _place(report: Json) -> str:
    dataset = report["dataset"] + " (synthetic)" * report["synthetic"]
    return f"{dataset} · {report['split']} · {counted(report['images'], 'image')}"


def _headlines(report: Json) -> list[str]:
    """What a mean score hides, before any table."""
    lines, images = [], report["images"]

    def captions(count: int) -> str:
        return f"{counted(count, 'caption')} ({percent(count / images)})"

    for run in report["runs"]:
        for each in run["more_often"][:1]:
            lines.append(
                f'{run["label"]} states "{each["finding"]}" in {captions(each["captions"])}, and the references in '
                f"{each['references']:,}."
            )
        for each in run["repeated"][:1]:
            if each["captions"] >= max(_STRIKING_SHARE * images, 2 * each["references"]):
                sentence = _shortened(each["sentence"])
                lines.append(f'{run["label"]} writes one sentence in {captions(each["captions"])}: "{sentence}"')
        if run["empty"]:
            lines.append(f"{run['label']} leaves {captions(run['empty'])} empty.")
    return lines


def _score_sheets(report: Json) -> list[Sheet]:
    runs, tests = report["runs"], report["tests"]
    columns = []
    for side, run in zip("AB", runs, strict=False):
        scores = [number(run["scores"][name]) for name in SCORES]
        shares = [run["coverage"][name] for name in SCORES]
        intervals = Column("95% interval", [span(run["intervals"][name]) for name in SCORES])
        if len(runs) == 1:
            columns += [Column("score", scores), intervals, Column("images covered", list(map(percent, shares)))]
        else:
            columns += [Column(side, list(map(with_coverage, scores, shares))), intervals]
    covered = "In brackets: the share of the images covered. " * (len(runs) > 1)
    notes = [f"A is {runs[0]['label']}, and B is {runs[-1]['label']}."] * (len(runs) > 1)
    notes += [f"{LOWER_NOTE} {covered}A rate covers only the images on which both texts speak of its fact."]
    sheets = [Sheet("Scorecard", [_metric_names(list(SCORES))], columns, list(map(Note, notes + report["notes"])))]
    if tests:
        columns = [
            Column("images", [f"{test['images']:,}" for test in tests.values()]),
            Column("A − B", [number(test["difference"], signed=True) for test in tests.values()]),
            Column("95% interval", [span(test["interval"], signed=True) for test in tests.values()]),
            Column("p", [p_value(test["p"]) for test in tests.values()]),
            Column("better", [_better(name, test) for name, test in tests.items()]),
        ]
        note = Note(f"On the images covered in both runs. Better means p ≤ {LEVEL}, not corrected for the other rows.")
        sheets.append(Sheet("Paired tests", [_metric_names(list(tests))], columns, [note]))
    return sheets


def _metric_names(names: list[str]) -> Column:
    return Column("metric", [name + LOWER * (name != "facts") for name in names], left=True)


def _better(name: str, test: Json) -> str:
    return "" if test["p"] > LEVEL else "A" if (test["difference"] > 0) == (name == "facts") else "B"


def _count_sheets(run: Json) -> list[Sheet]:
    sheets = []
    for key, name, title in (
        ("more_often", "finding", "findings stated far more often than in the references"),
        ("less_often", "finding", "findings stated far less often"),
        ("repeated", "sentence", "most repeated sentences"),
    ):
        if rows := run[key]:
            names = Column(name, [_shortened(row[name]) for row in rows], left=True)
            counts = [Column(side, [f"{row[side]:,}" for row in rows]) for side in ("captions", "references")]
            sheets.append(Sheet(f"{run['label']}: {title}", [names], counts))
    return sheets + ([_confusion(run)] if run["modalities"] else [])


def _confusion(run: Json) -> Sheet:
    table: dict[str, Counter[str]] = run["modalities"]
    rows = sorted(table, key=lambda gold: (-table[gold].total(), gold))
    named = {said for counts in table.values() for said in counts}
    order = [name for name in dict.fromkeys([*rows, *sorted(named - {UNSAID}), UNSAID]) if name in named]
    columns = [
        Column(
            _modality(said),
            [f"{table[gold][said]:,}" if table[gold][said] else "·" for gold in rows],
            bold={index for index, gold in enumerate(rows) if gold == said},
        )
        for said in order
    ]
    note = Note("A row is the gold's modality, and a column the caption's. A hybrid agrees with either of its parts.")
    return Sheet(
        f"{run['label']}: modalities", [Column("gold", list(map(_modality, rows)), left=True)], columns, [note]
    )


def _modality(name: str) -> str:
    return "/".join(_MODALITY_NAMES.get(part, part) for part in name.split("/"))


def _galleries(run: Json) -> list[tuple[str, list[Json]]]:
    return [
        (f"{kind.replace('_', ' ')}, the worst of {counted(each['images'], 'image')}", each["worst"])
        for kind, each in run["mistakes"].items()
        if each["worst"]
    ]


def _pieces(example: Json, side: str) -> list[tuple[str, bool]]:
    """The text in stretches, each with whether it caused a verdict."""
    text, pieces, done = example[side], [], 0
    for start, end in sorted(fact["span"] for each in example["verdicts"] if (fact := each[side]) and fact["span"]):
        if end > done:
            pieces += [(_shortened(text[done:start]), False), (text[max(start, done) : end], True)]
            done = end
    return [(printable(piece), marked) for piece, marked in [*pieces, (_shortened(text[done:]), False)] if piece]


def _shortened(text: str) -> str:
    if len(text) <= 3 * _CONTEXT_CHARACTERS:
        return text
    return f"{text[:_CONTEXT_CHARACTERS]} […] {text[-_CONTEXT_CHARACTERS:]}"


def _why(example: Json) -> str:
    def worded(fact: Json) -> str:
        status = {"absent": "no ", "uncertain": "possible "}.get(fact.get("status", ""), "")
        return status + _modality(fact["value"]) + " (from the gold concepts)" * (not fact["span"])

    facts = [[each[side] for side in ("candidate", "reference") if each[side]] for each in example["verdicts"]]
    return "; ".join(dict.fromkeys(" for ".join(map(worded, pair)) for pair in facts))
