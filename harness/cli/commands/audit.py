"""`harness audit`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from ...errors import InputError
from .. import flags
from ..jobs import open_for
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
    from ...data.gold_file import gold_settings
    from ...reports.audit.running import run_audit
    from ...reports.audit.sheets import audit_sheets
    from ...reports.output import choose_format, to_json, write, write_sheets

    form = choose_format("json" if as_json else form, out, flags.TABLE_FORMATS)
    if more and not ratings:
        raise InputError(f"Say what {more[0]} holds: give it after --gold or --ratings.")
    context.params |= gold_settings(gold, context.params)
    with open_for(context) as job:
        report = run_audit(job, [*(ratings or ()), *(more or ())], bool(data or gold or not ratings), trials, seed)
    if form == "json":
        write(to_json(report), out)
    else:
        write_sheets(audit_sheets(report), form, out)
