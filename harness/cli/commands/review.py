"""`harness review`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from ...console import say
from ...errors import InputError
from .. import flags
from ..standing import open_workspace
from .boards import Split

commands = typer.Typer()

_MOST_REVIEWED = 1000


@commands.command()
def review(
    names: Annotated[
        list[str] | None, Argument(metavar="[RUN RUN]", help="Two runs; or with --ratings, further files.")
    ] = None,
    images: Annotated[int, flags.count_option("--images", "How many images the page has.", 1, _MOST_REVIEWED)] = 50,
    seed: flags.Seed = 0,
    reference: Annotated[bool, Option("--reference", help="Show the reference beside each image.")] = False,
    text_only: Annotated[bool, Option("--text-only", help="Show the reference in place of each image.")] = False,
    as_written: Annotated[
        bool, Option("--as-written", help="Keep the captions' case and spacing, which may give a system away.")
    ] = False,
    allow_burned_in: flags.AllowBurnedIn = False,
    split: Split = None,
    ratings: Annotated[
        list[Path] | None, Option("--ratings", metavar="FILE...", help="Unblind the files that the page saved.")
    ] = None,
    form: Annotated[str | None, flags.format_option("With --ratings: table, json, markdown or latex")] = None,
    out: Annotated[
        Path | None, Option("--out", metavar="FILE", help="Write to this file. The page's default: review.html.")
    ] = None,
    as_json: flags.Json = False,
) -> None:
    """Make a blind page on which clinicians compare two runs, or read their ratings."""
    from ...boards.finding import find_shown_run
    from ...reports.output import choose_format, to_json, write, write_sheets
    from ...reports.review.page import Appearance, review_page
    from ...reports.review.ratings import read_review
    from ...reports.review.verdict import verdict_of, verdict_sheets
    from ...store.outputs import check_output

    workspace, names = open_workspace(), names or []
    if not ratings:
        if len(names) != 2 or form or as_json:
            raise InputError("To make a page: harness review RUN RUN. To read its files: harness review --ratings FILE")
        runs = [find_shown_run(workspace, name, split) for name in names]
        check_output(out := out or Path("review.html"), workspace)
        appearance = Appearance(reference, text_only, as_written, allow_burned_in)
        write(review_page(workspace, runs, images, seed, appearance), out)
        say("Send it to each rater. Read the files that they save with: harness review --ratings FILE...")
        return
    form = choose_format("json" if as_json else form, out, flags.TABLE_FORMATS)
    files = [*ratings, *(Path(name) for name in names if Path(name).is_file() or name.endswith(".json"))]
    check_output(out, workspace, reads=files)
    rated = read_review(workspace, files)
    key = rated.review
    for name in names:
        if Path(name) not in files and find_shown_run(workspace, name, split).id not in key.runs:
            raise InputError(f"{files[0]} is from another review, of {' and '.join(key.labels)}. Leave out {name}.")
    if form == "json":
        write(to_json(verdict_of(rated)), out)
    else:
        write_sheets(verdict_sheets(verdict_of(rated)), form, out)
