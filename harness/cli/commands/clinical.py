"""What is clinically wrong with a run, how far a metric can be trusted, and what clinicians prefer."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from ...console import say
from ...errors import InputError
from .. import flags
from ..jobs import open_for
from ..standing import open_workspace
from .boards import Out, RunName, Split

commands = typer.Typer()

Seed = Annotated[int, Option("--seed", metavar="N", help="Another seed draws other images.")]
_TABLES = ("table", "json", "markdown", "latex")
_MOST_REVIEWED = 1000


def _format(names: str) -> object:
    return Option("--format", metavar="NAME", help=f"{names}. Default: by --out's suffix, else table.")


def _count(flag: str, help: str, least: int = 1, most: int | None = None) -> object:
    return Option(flag, metavar="N", min=least, max=most, help=help)


@commands.command()
def errors(
    name: RunName,
    other: Annotated[str | None, Argument(metavar="[OTHER]", help="A second run, to test against the first.")] = None,
    split: Split = None,
    top: Annotated[int | None, _count("--top", "Rows a table. Default: 10, or 5 on screen.")] = None,
    examples: Annotated[int | None, _count("--examples", "Of each kind. Default: 6, or 1 on screen.", 0, 200)] = None,
    single: Annotated[bool, Option("--single", help="Only these runs, without their other seeds.")] = False,
    set: Annotated[list[str] | None, Option("--set", metavar="facts.OPTION=VALUE", help="An option of facts.")] = None,
    form: Annotated[str | None, _format("table, json or html")] = None,
    out: Out = None,
    as_json: flags.Json = False,
) -> None:
    """Show what is clinically wrong with a run's captions."""
    from ...execution.settings import load_settings
    from ...reports.errors.printing import errors_page, print_errors
    from ...reports.errors.scorecard import scorecard_of
    from ...reports.output import choose_format, console_for, to_json, write
    from ...store.lookup import find_run
    from ...store.workspace import Workspace

    form = choose_format("json" if as_json else form, out, ("table", "json", "html"))
    if strange := [each for each in set or () if not each.strip().startswith("facts.")]:
        raise InputError(f"--set {strange[0]}: only the options of facts apply, as in --set facts.size_tolerance=0.1.")
    settings = load_settings(set=set or None)
    workspace = Workspace(settings.home)
    runs = [find_run(workspace, each, split) for each in (name, other) if each is not None]
    scorecard, on_screen = scorecard_of(workspace, settings, runs, single), form == "table" and not out
    report = scorecard.summary(
        top or (5 if on_screen else 10), (1 if on_screen else 6) if examples is None else examples
    )
    if form == "table":
        with console_for(out) as console:
            print_errors(console, report)
    else:
        write(to_json(report) if form == "json" else errors_page(scorecard, report), out)
    if out and examples != 0:
        say("note: The examples in it hold gold captions. --examples 0 leaves them out.")


@commands.command()
def audit(
    context: typer.Context,
    more: Annotated[list[Path] | None, Argument(metavar="[FILE]...", help="Further files for --ratings.")] = None,
    data: flags.Data = None,
    split: flags.Split = None,
    gold: Annotated[Path | None, Option("--gold", metavar="FILE", help="References, in place of --data.")] = None,
    gold_column: Annotated[str | None, Option("--gold-column", metavar="NAME", help="Its column of gold.")] = None,
    gold_id_column: Annotated[str | None, Option("--gold-id-column", metavar="NAME", help="Its column of ids.")] = None,
    ratings: Annotated[
        list[Path] | None, Option("--ratings", metavar="FILE", help="People's ratings: a saved review, or a table.")
    ] = None,
    trials: Annotated[int, _count("--trials", "At most this many of each kind.")] = 200,
    seed: Seed = 0,
    protocol: flags.Protocol = None,
    metrics: flags.Metrics = None,
    set: flags.Set = None,
    plugin: flags.Plugin = None,
    device: flags.Device = None,
    form: Annotated[str | None, _format("table, json, markdown or latex")] = None,
    out: Out = None,
    as_json: flags.Json = False,
) -> None:
    """Test whether metrics notice clinical errors, and agree with people."""
    from ...data.gold_file import gold_settings
    from ...reports.audit.running import run_audit
    from ...reports.audit.sheets import audit_sheets
    from ...reports.output import choose_format, to_json, write, write_sheets

    form = choose_format("json" if as_json else form, out, _TABLES)
    if more and not ratings:
        raise InputError(f"Say what {more[0]} holds: give it after --gold or --ratings.")
    context.params |= gold_settings(gold, context.params)
    with open_for(context) as job:
        report = run_audit(job, [*(ratings or ()), *(more or ())], bool(data or gold or not ratings), trials, seed)
    if form == "json":
        write(to_json(report), out)
    else:
        write_sheets(audit_sheets(report), form, out)


@commands.command()
def review(
    names: Annotated[
        list[str] | None, Argument(metavar="[RUN RUN]", help="Two runs; or with --ratings, further files.")
    ] = None,
    images: Annotated[int, _count("--images", "How many images the page has.", 1, _MOST_REVIEWED)] = 50,
    seed: Seed = 0,
    reference: Annotated[bool, Option("--reference", help="Show the reference beside each image.")] = False,
    split: Split = None,
    ratings: Annotated[
        list[Path] | None, Option("--ratings", metavar="FILE...", help="Unblind the files that the page saved.")
    ] = None,
    form: Annotated[str | None, _format("With --ratings: table, json, markdown or latex")] = None,
    out: Annotated[
        Path | None, Option("--out", metavar="FILE", help="Write to this file. The page's default: review.html.")
    ] = None,
    as_json: flags.Json = False,
) -> None:
    """Make a blind page on which clinicians compare two runs, or read their ratings."""
    from ...reports.output import choose_format, to_json, write, write_sheets
    from ...reports.review.page import review_page
    from ...reports.review.ratings import read_ratings, verdict_of, verdict_sheets
    from ...store.lookup import find_run

    workspace, names = open_workspace(), names or []
    if not ratings:
        if len(names) != 2 or form or as_json:
            raise InputError("To make a page: harness review RUN RUN. To read its files: harness review --ratings FILE")
        runs = [find_run(workspace, name, split) for name in names]
        write(review_page(workspace, runs, images, seed, reference), out or Path("review.html"))
        say("Send it to each rater. Read the files that they save with: harness review --ratings FILE...")
        return
    form = choose_format("json" if as_json else form, out, _TABLES)
    files = [*ratings, *(Path(name) for name in names if Path(name).is_file() or name.endswith(".json"))]
    if out and out.resolve() in [file.resolve() for file in files]:
        raise InputError(f"--out would overwrite the ratings in {out}. Choose another name.")
    key, raters = read_ratings(workspace, files)
    for name in names:
        if Path(name) not in files and find_run(workspace, name, split).id not in key.runs:
            raise InputError(f"{files[0]} is from another review, of {' and '.join(key.labels)}. Leave out {name}.")
    if form == "json":
        write(to_json(verdict_of(key, raters)), out)
    else:
        write_sheets(verdict_sheets(verdict_of(key, raters)), form, out)
