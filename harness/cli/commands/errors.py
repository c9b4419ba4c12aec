"""`harness errors`."""

from typing import Annotated

import typer
from typer import Argument, Option

from ...console import say
from ...errors import InputError
from .. import flags
from .boards import Out, RunName, Split

commands = typer.Typer()


@commands.command()
def errors(
    name: RunName,
    other: Annotated[str | None, Argument(metavar="[OTHER]", help="A second run, to test against the first.")] = None,
    split: Split = None,
    top: Annotated[int | None, flags.count_option("--top", "Rows a table. Default: 10, or 5 on screen.")] = None,
    examples: Annotated[
        int | None, flags.count_option("--examples", "Of each kind. Default: 6, or 1 on screen.", 0, 200)
    ] = None,
    single: Annotated[bool, Option("--single", help="Only these runs, without their other seeds.")] = False,
    set: Annotated[list[str] | None, Option("--set", metavar="facts.OPTION=VALUE", help="An option of facts.")] = None,
    form: Annotated[str | None, flags.format_option("table, json or html")] = None,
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
