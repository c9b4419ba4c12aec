"""`harness errors`."""

from typing import Annotated

import typer
from typer import Argument, Option

from ...console import say
from .. import flags
from ..standing import open_workspace
from .boards import Out, RunName, Split

commands = typer.Typer()

_EXAMPLES = "Of each kind, with their gold and in HTML their images. Default: 1 on screen, and none in a file."


@commands.command()
def errors(
    name: RunName,
    other: Annotated[str | None, Argument(metavar="[OTHER]", help="A second run, to test against the first.")] = None,
    split: Split = None,
    top: Annotated[int | None, flags.count_option("--top", "Rows a table. Default: 10, or 5 on screen.")] = None,
    examples: Annotated[int | None, flags.count_option("--examples", _EXAMPLES, 0, 200)] = None,
    with_gold: Annotated[bool, Option("--with-gold", help="Let a file quote gold text, without images.")] = False,
    allow_burned_in: flags.AllowBurnedIn = False,
    single: Annotated[bool, Option("--single", help="Only these runs, without their other seeds.")] = False,
    set: Annotated[list[str] | None, Option("--set", metavar="facts.OPTION=VALUE", help="An option of facts.")] = None,
    form: Annotated[str | None, flags.format_option("table, json or html")] = None,
    out: Out = None,
    as_json: flags.Json = False,
) -> None:
    """Show what is clinically wrong with a run's captions."""
    from ...api.error_report import error_report
    from ...reports.errors.printing import print_errors
    from ...reports.output import choose_format, console_for, to_json, write
    from ...store.outputs import check_output

    form = choose_format("json" if as_json else form, out, ("table", "json", "html"))
    check_output(out, open_workspace(), reads=[each.partition("=")[2] for each in set or ()])
    is_file = out is not None or form == "html"
    sizes = {"top": 5, "examples": 1} if form == "table" and not is_file else {}
    sizes |= {key: value for key, value in (("top", top), ("examples", examples)) if value is not None}
    quotes = not is_file or with_gold or bool(examples)
    report = error_report(name, other, split=split, with_gold=quotes, single=single, set=set, **sizes)  # type: ignore[arg-type]
    if form == "html":
        write(report.to_html(with_images=bool(examples), allow_burned_in=allow_burned_in), out)
        return
    if form == "json":
        write(to_json(report), out)
    else:
        with console_for(out) as console:
            print_errors(console, report)
    if out and (holds := report.holds()):
        say(f"note: The file holds {holds}.")
