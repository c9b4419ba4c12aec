"""What `eval`, `score` and `suite` print."""

import json
import shutil
import sys
import textwrap
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean, stdev
from typing import TYPE_CHECKING, Any

from ..console import printable, say
from ..errors import HarnessError, InputError

if TYPE_CHECKING:
    from ..execution.job import Outcome


def print_json(value: object) -> None:
    print(json.dumps(value, indent=1))


def print_wrapped(text: str, indent: int = 0, hanging: int = 2) -> None:
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else 10_000
    first, rest = " " * indent, " " * (indent + hanging)
    print(textwrap.fill(printable(text), width, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False))


def print_summaries(summaries: Sequence[dict[str, Any]], as_json: bool) -> None:
    """The runs that a command made, under a heading for each board. A system's seeds stand together."""
    _note_weak_guidance(summaries)
    if as_json:
        print_json(summaries)
        return
    by_system = defaultdict(list)
    for row in summaries:
        by_system[row["seed_group"]].append(row)
    last_heading = None
    for repeats in by_system.values():
        for row in repeats:
            if (heading := _heading(row)) != last_heading:
                print_wrapped(heading)
                last_heading = heading
            _print_run(row)
        if len(repeats) > 1:
            _print_spread([each["scores"] for each in repeats])


def _heading(row: dict[str, Any]) -> str:
    images = f"{row['images']:,} images"
    if row["without_reference"]:
        images += f" ({row['without_reference']:,} more without a reference)"
    synthetic = "synthetic" if row["synthetic"] else None
    return " · ".join(filter(None, [row["dataset"], synthetic, row["split"], images, row["task"], row["protocol"]]))


def _print_run(row: dict[str, Any]) -> None:
    from ..store.lookup import with_alpha

    applies = {
        f"step {row['step']}": row["step"] is not None,
        "oracle": row["oracle"],
        "partial": row["partial"],
        f"overlap of {row['overlap']:,} images": row["overlap"],
        "maybe seen": row["may_have_learned_split"],
        f"id {row.get('id')}": row.get("id"),
    }
    marks = "".join(f" [{mark}]" for mark in applies if applies[mark])
    label = with_alpha(row["label"], row["options"].get("alpha"))
    print_wrapped(f"{row['run']}  {called_in_lists(row, label)}{marks}", 2, 14)
    if row["scores"]:
        print_wrapped("  ".join(f"{name}={value:z.4f}" for name, value in row["scores"].items()), 16, 0)
    if row["stats"]:
        print_wrapped("mean " + "  ".join(f"{name}={value:z.3g}" for name, value in row["stats"].items()), 16, 0)


def _note_weak_guidance(summaries: Sequence[dict[str, Any]]) -> None:
    """Of the strongest run only, since a sweep is meant to have weak ones."""
    from ..store.records import FEW_CHANGED

    guided = [row for row in summaries if {"changed", "penalty"} <= row["stats"].keys()]
    strongest = max(guided, key=lambda row: row["stats"]["changed"], default=None)
    if strongest and strongest["stats"]["changed"] < FEW_CHANGED:
        option = "reward" if "reward" in strongest["options"] else "alpha"
        if any(row["options"].get(option) for row in guided):
            at_most = "at most " if len(guided) > 1 else ""
            say(
                f"note: Guidance changed {at_most}{strongest['stats']['changed']:.0%} of the "
                f"captions, so a comparison with plain search can show little. Try a larger --{option}."
            )


def _print_spread(repeats: Sequence[dict[str, float]]) -> None:
    by_metric = {name: [each[name] for each in repeats] for name in repeats[0] if all(name in each for each in repeats)}
    if cells := [f"{name}={fmean(values):z.4f}±{stdev(values):z.4f}" for name, values in by_metric.items()]:
        print_wrapped(f"{f'{len(repeats)} seeds':<12}  {'  '.join(cells)}  (mean ± standard deviation)", 2, 14)


def called_in_lists(row: dict[str, Any], label: str) -> str:
    called = f"{row['name']}: {label}" if row["name"] not in (None, label) else label
    return f"{called} [repeat {row['repeat']}]" if row["repeat"] else called


def raise_for_failures(outcomes: Sequence["Outcome"], whose: str) -> None:
    if failures := [outcome for outcome in outcomes if outcome.error]:
        kind = InputError if all(isinstance(failure.error, InputError) for failure in failures) else HarnessError
        raise kind(f"{len(failures)} of the {whose} runs failed: {'; '.join(each.label for each in failures)}")
