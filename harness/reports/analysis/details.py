"""`harness show` in the terminal."""

import json

from rich.console import Console
from rich.text import Text

from ...boards.analysis.cases import metrics_in_order
from ...boards.analysis.standing import Scoring, Standing
from ...boards.model import Row
from ...console import printable
from ...data.files.problems import counted
from ...store.lookup import display_label, display_name
from ..formats.terminal import print_fields, print_heading, print_title
from ..notes import not_above_constant
from ..text import duration, number, percent, span, with_spread
from .cases import print_case


def print_run(console: Console, standing: Standing, examples: int) -> None:
    run, record = standing.run, standing.run.record
    print_title(console, display_name(record))
    fields = [
        ("run", f"{run.id}, repeat {record.repeat} of {record.repeat_of}" if record.repeat else run.id),
        ("step", "" if record.step is None else str(record.step)),
        ("system", display_label(record) if record.name else ""),
        ("predicts", f"{record.task} for {record.images:,} {record.split} images"),
        *[("chosen", f"from {by.count} settings, by {by.metric} on {by.split}") for by in [record.chosen] if by],
        *standing.marks.items(),
        *(_variety(standing.latest.own) if standing.latest else []),
        ("made", record.created[:19].replace("T", " ") + " UTC"),
        ("time", ", ".join(f"{stage} {duration(seconds)}" for stage, seconds in record.seconds.items())),
        ("learned from", ", ".join(record.learned_from)),
        ("folder", str(run.folder)),
    ]
    print_fields(console, [(name, text) for name, text in fields if text])
    lineage = [
        (each.system, f"{each.label}  (key {each.key[:12]}{f', in models/{each.model}' if each.model else ''})")
        for each in record.lineage
    ]
    sections = {
        "Options": _spelled(record.options),
        "Lineage": lineage,
        "Hub revisions": [entry for each in record.lineage for entry in each.revisions.items()],
        "Statistics": [(name, f"{value:z.4g}") for name, value in record.stats.items()],
        "Environment": _spelled(record.environment),
    }
    for heading, entries in sections.items():
        if entries:
            print_heading(console, heading)
            print_fields(console, entries)
    for scoring in standing.scorings:
        _print_scores(console, scoring)
    metric = (standing.latest and standing.latest.metric) or ""
    for end, cases in standing.examples(examples).items():
        if cases:
            print_heading(console, f"{end.capitalize()} by {metric}")
        for case in cases:
            print_case(console, case, standing.context, number(case.scores[metric]))
    if standing.commands:
        print_heading(console, "Reproduce")
    for command in standing.commands:
        # Never wrapped, so that it can be copied.
        console.print(Text(printable(command)), soft_wrap=True)


def _variety(row: Row) -> list[tuple[str, str]]:
    if row.variety is None:
        return []
    distinct, copied = row.variety.distinct, row.variety.copied
    unknown = "unknown, since the training captions that it saw are not at hand"
    return [
        ("distinct", f"{counted(distinct, 'caption')} ({percent(row.distinct)})"),
        ("copied", unknown if copied is None else f"{copied:,} from train ({percent(row.copied)})"),
    ]


def _spelled(values: dict[str, object]) -> list[tuple[str, str]]:
    return [(name, _spell(value)) for name, value in values.items()]


def _spell(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} {_spell(each)}" for name, each in value.items())
    return value if isinstance(value, str) else "none" if value is None else json.dumps(value, ensure_ascii=False)


def _print_scores(console: Console, scoring: Scoring) -> None:
    evaluation, seeds = scoring.own.evaluation, scoring.with_seeds
    print_heading(
        console,
        f"Scores on {evaluation.dataset}{' (synthetic)' if evaluation.synthetic else ''}, {evaluation.protocol}",
    )
    fields = []
    for name in metrics_in_order(evaluation):
        if score := evaluation.scores.get(name):
            interval = span(scoring.intervals[name])
            applies = {
                f"95% interval {interval}": bool(interval),
                "unconfirmed": score.unconfirmed,
                "imported": score.imported,
                "lower is better": not score.higher_is_better,
            }
            remarks = [remark for remark in applies if applies[remark]]
            if (share := scoring.own.coverage(name)) and (share < 1 or not score.higher_is_better):
                remarks.append(f"covers {percent(share)} of the images")
            fields.append((name, "  ".join([number(score.value) or "no image was scored", *remarks])))
            if (spread := seeds.spread(name)) is not None:
                each = ", ".join(number(seed.value(name)) for seed in seeds.scored(name))
                fields.append(("", f"{with_spread(seeds.value(name), spread)} over the seeds: {each}"))
            fields += [("", text) for text in [score.signature, score.caveat, *score.notes] if text]
            fields += [("", f"{model} at revision {revision}") for model, revision in score.revisions.items()]
        elif name in evaluation.unavailable:
            fields.append((name, f"unavailable: {evaluation.unavailable[name]}"))
    if evaluation.without_reference:
        fields.append(("left out", f"{counted(evaluation.without_reference, 'image')} without a reference"))
    if scoring.own.patients:
        fields.append(("patients", scoring.own.patients.note))
    if seeds.repeats:
        fields.append(("seeds", f"runs {', '.join(seed.run.id for seed in seeds.repeats)}"))
    if seeds.beats_constant is False:
        fields.append(("warning", f"It {not_above_constant(scoring.metric)}"))
    print_fields(console, fields)
