"""`harness audit`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from ...errors import InputError
from .. import flags
from ..output import print_json
from .boards import Out

commands = typer.Typer()


@commands.command()
def audit(
    context: typer.Context,
    more: Annotated[list[Path] | None, Argument(metavar="[FILE]...", help="Further files for --ratings.")] = None,
    data: flags.Data = None,
    split: flags.Split = None,
    gold: Annotated[Path | None, Option("--gold", metavar="FILE", help="References, in place of --data.")] = None,
    gold_column: Annotated[str | None, Option("--gold-column", metavar="NAME", help="Its column of gold.")] = None,
    gold_id_column: Annotated[str | None, Option("--gold-id-column", metavar="NAME", help="Its column of ids.")] = None,
    group_column: Annotated[
        str | None, Option("--group-column", metavar="NAME", help="Its column of patients, or none.")
    ] = None,
    ratings: Annotated[
        list[Path] | None, Option("--ratings", metavar="FILE", help="People's ratings: a saved review, or a table.")
    ] = None,
    trials: Annotated[int, flags.count_option("--trials", "At most this many of each kind.")] = 200,
    seed: flags.Seed = 0,
    protocol: flags.Protocol = None,
    metrics: flags.Metrics = None,
    set: flags.Set = None,
    plugin: flags.Plugin = None,
    device: flags.Device = None,
    form: Annotated[str | None, flags.format_option("table, json, markdown or latex")] = None,
    out: Out = None,
    as_json: flags.Json = False,
) -> None:
    """Test whether metrics notice clinical errors, and agree with people."""
    from ...api.auditing import audit
    from ...reports.output import write_sheets

    if more and not ratings:
        raise InputError(f"Say what {more[0]} holds: give it after --gold or --ratings.")
    form = "json" if as_json else form
    given = flags.given_flags(context, "more", "ratings", "form", "as_json")
    report = audit(ratings=[*(ratings or ()), *(more or ())], format=form, keep_models=False, **given)
    if not out and form == "json":
        print_json(report)
    elif not out:
        write_sheets(list(report.sheets()), form or "table", None)
