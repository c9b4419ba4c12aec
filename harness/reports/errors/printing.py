"""A clinical error report as sheets and in the terminal. Every form is drawn from its JSON, so that they agree."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from rich.console import Console

from ...boards.model import LEVEL, Note
from ...data.files.problems import counted
from ..formats.terminal import print_fields, print_heading, print_sheets, print_title
from ..notes import LOWER, LOWER_NOTE
from ..sheet import Column, Sheet
from ..text import number, p_value, percent, span, with_coverage
from .marking import Piece, mark_text, modality_name, reasons_for
from .mistakes import KINDS, UNSAID

Json = dict[str, Any]
_STRIKING_SHARE = 0.02
_CONTEXT_CHARACTERS = 160


class Behind(NamedTuple):
    """The images that a cell counts: a run's id, and a key of its `Mistakes.images`. An empty key means all."""

    run: str
    key: tuple[str, ...]


@dataclass
class LinkedColumn(Column):
    """In `harness view`, each of its cells opens the images behind it."""

    leads_to: Sequence[Behind | None] = field(default_factory=list)


def print_errors(console: Console, report: Json) -> None:
    print_title(console, f"{title_of(report)} · {place_of(report)}")
    if lines := headlines(report):
        console.print()
        print_fields(console, [("·", line) for line in lines], gap=1)
    console.print()
    print_sheets(console, all_sheets(report))
    for run in report["runs"]:
        for title, examples in galleries(run):
            print_heading(console, f"{run['label']}: {title}")
            for example in examples:
                mistakes = example["verdicts"]
                fields = [
                    ("image", example["id"]),
                    ("gold", _with_brackets(mark_text(example["reference"], mistakes, "reference"))),
                    ("caption", _with_brackets(mark_text(example["candidate"], mistakes, "candidate"))),
                    *(("why", reason.text) for reason in reasons_for(mistakes)),
                ]
                console.print()
                print_fields(console, fields)


def all_sheets(report: Json) -> list[Sheet]:
    sheets = score_sheets(report)
    for run in report["runs"]:
        sheets += [replace(sheet, title=f"{run['label']}: {sheet.title}") for sheet in count_sheets(run)]
    return sheets


def title_of(report: Json) -> str:
    return "Errors of " + " and ".join(run["label"] for run in report["runs"])


def place_of(report: Json) -> str:
    dataset = f"{report['dataset']} (synthetic)" if report["synthetic"] else report["dataset"]
    return f"{dataset} · {report['split']} · {counted(report['images'], 'image')}"


def headlines(report: Json) -> list[str]:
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
                ending = f': "{_shortened(each["sentence"])}"' if each["sentence"] else "."
                lines.append(f"{run['label']} writes one sentence in {captions(each['captions'])}{ending}")
        if run["empty"]:
            lines.append(f"{run['label']} leaves {captions(run['empty'])} empty.")
    return lines


def score_sheets(report: Json) -> list[Sheet]:
    """The scorecard, and for two runs their paired tests."""
    runs, tests = report["runs"], report["tests"]
    names, columns = list(runs[0]["scores"]), list[Column]()
    for side, run in zip("AB", runs, strict=False):
        scores = [number(run["scores"][name]) for name in names]
        shares = [run["coverage"][name] for name in names]
        behind = [Behind(run["run"], ("mistake", name) if name in KINDS else ()) for name in names]
        intervals = Column("95% interval", [span(run["intervals"][name]) for name in names])
        if len(runs) == 1:
            covered = Column("images covered", list(map(percent, shares)))
            columns += [LinkedColumn("score", scores, leads_to=behind), intervals, covered]
        else:
            columns += [LinkedColumn(side, list(map(with_coverage, scores, shares)), leads_to=behind), intervals]
    notes = [f"{LOWER_NOTE} A rate covers only the images on which both texts speak of its fact."]
    if len(runs) > 1:
        sides = f"A is {runs[0]['label']}, and B is {runs[1]['label']}."
        notes = [sides, f"{notes[0]} In brackets: the share of the images covered."]
    sheets = [Sheet("Scorecard", [_metric_names(names)], columns, list(map(Note, notes + report["notes"])))]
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
    return Column("metric", [name + LOWER if name in KINDS else name for name in names], left=True)


def _better(name: str, test: Json) -> str:
    if test["p"] > LEVEL:
        return ""
    return "A" if (test["difference"] < 0) == (name in KINDS) else "B"


def count_sheets(run: Json) -> list[Sheet]:
    """What one run says too often, too seldom or wrongly. A table without rows is left out."""
    sheets = [
        _findings(run, "more_often", "findings stated far more often than in the references"),
        _findings(run, "less_often", "findings stated far less often"),
        _confusion(run),
        _kinds(run),
        _precision_and_recall(run),
        _sentences(run),
    ]
    return [sheet for sheet in sheets if sheet.keys[0].cells]


def counts_column(heading: str, run_id: str, counts: Sequence[int], keys: Sequence[tuple[str, ...]]) -> LinkedColumn:
    """Counts of images, each of which leads to the images of its key."""
    behind = [Behind(run_id, key) if count else None for count, key in zip(counts, keys, strict=True)]
    return LinkedColumn(heading, [f"{count:,}" for count in counts], leads_to=behind)


def _findings(run: Json, table: str, title: str) -> Sheet:
    rows = run[table]
    names = [row["finding"] for row in rows]
    columns: list[Column] = [
        counts_column(side, run["run"], [row[side] for row in rows], [(key, name) for name in names])
        for side, key in (("captions", "stated"), ("references", "in_gold"))
    ]
    return Sheet(title, [Column("finding", names, left=True)], columns)


def _precision_and_recall(run: Json) -> Sheet:
    sheet, rows = _findings(run, "by_finding", "the references' commonest findings"), run["by_finding"]
    for share, errors in (("precision", "unsupported"), ("recall", "missed")):
        behind = [None if row[share] in (None, 1) else Behind(run["run"], (errors, row["finding"])) for row in rows]
        sheet.columns.append(LinkedColumn(share, [number(row[share], 2) for row in rows], leads_to=behind))
    meaning = "Precision: the share of those captions that are borne out. Recall: the share of those references found."
    sheet.notes.append(Note(meaning))
    return sheet


def _sentences(run: Json) -> Sheet:
    rows = [row for row in run["repeated"] if row["sentence"]]
    names = Column("sentence", [_shortened(row["sentence"]) for row in rows], left=True)
    captions = counts_column(
        "captions", run["run"], [row["captions"] for row in rows], [("sentence", row["sentence"]) for row in rows]
    )
    references = Column("references", [f"{row['references']:,}" for row in rows])
    return Sheet("most repeated sentences", [names], [captions, references])


def _confusion(run: Json) -> Sheet:
    table: dict[str, Counter[str]] = {gold: Counter(counts) for gold, counts in run["modalities"].items()}
    rows = sorted(table, key=lambda gold: (-table[gold].total(), gold))
    named = {said for counts in table.values() for said in counts}
    columns: list[Column] = []
    for said in dict.fromkeys([*rows, *sorted(named - {UNSAID}), UNSAID]):
        if said in named:
            keys = [("modality", gold, said) for gold in rows]
            column = counts_column(modality_name(said), run["run"], [table[gold][said] for gold in rows], keys)
            column.cells = ["·" if cell == "0" else cell for cell in column.cells]
            column.bold = {index for index, gold in enumerate(rows) if gold == said}
            columns.append(column)
    note = Note("A row is the gold's modality, and a column the caption's. A hybrid agrees with either of its parts.")
    names = Column("gold", list(map(modality_name, rows)), left=True)
    return Sheet("modalities", [names], columns, [note])


def _kinds(run: Json) -> Sheet:
    counts = {kind: each["images"] for kind, each in run["mistakes"].items() if each["images"]}
    names = Column("mistake", [kind.replace("_", " ") for kind in counts], left=True)
    images = counts_column("images", run["run"], list(counts.values()), [("mistake", kind) for kind in counts])
    return Sheet("mistakes", [names], [images])


def galleries(run: Json) -> list[tuple[str, list[Json]]]:
    """The heading and the examples of each kind of mistake that has some."""
    return [
        (f"{kind.replace('_', ' ')}, the worst of {counted(each['images'], 'image')}", each["worst"])
        for kind, each in run["mistakes"].items()
        if each["worst"]
    ]


def _with_brackets(pieces: Sequence[Piece]) -> str:
    return "".join(f"«{piece.text}»" if piece.mark else _shortened(piece.text) for piece in pieces)


def _shortened(text: str) -> str:
    if len(text) <= 3 * _CONTEXT_CHARACTERS:
        return text
    return f"{text[:_CONTEXT_CHARACTERS]} […] {text[-_CONTEXT_CHARACTERS:]}"
