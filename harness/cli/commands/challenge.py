"""The commands that host a contest."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ...console import printable, say
from .. import flags
from ..output import print_json, print_wrapped

if TYPE_CHECKING:
    from ...challenge.hosting import Pass

commands = typer.Typer()
_challenge = typer.Typer(help="Host a contest whose labels stay hidden.", no_args_is_help=True, rich_markup_mode=None)
commands.add_typer(_challenge, name="challenge")

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The contest's folder.")]
_SHOWN_ROWS = 10


@_challenge.command()
def new(
    context: typer.Context,
    folder: Folder,
    task: Annotated[str, typer.Option("--task", metavar="TASK", help="captions or concepts.")],
    split: Annotated[str, typer.Option("--split", metavar="NAME", help="The split whose labels stay hidden.")],
    data: flags.Data = None,
    protocol: flags.Protocol = None,
    metrics: Annotated[
        str | None, typer.Option("--metrics", metavar="A,B", help="Only these metrics. The first one ranks.")
    ] = None,
    public: Annotated[float, typer.Option(metavar="SHARE", help="The share of images behind the public board.")] = 0.3,
    quota: Annotated[int, typer.Option(metavar="N", help="How many valid files of a team count, in all.")] = 5,
    deadline: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="2030-01-31 (its end) or 2030-01-31T17:00, local unless it has an offset."),
    ] = None,
    title: Annotated[str | None, typer.Option(metavar="TEXT", help="Default: the folder's name.")] = None,
    numbers: flags.Numbers = None,
    set: flags.Set = None,
    plugin: flags.Plugin = None,
    device: flags.Device = None,
) -> None:
    """Make a contest's folder, with a secret public and private part, and a kit for the teams."""
    from ...challenge import hosting
    from ...challenge.creating import create
    from ...challenge.folder import spelled

    made = create(folder, **flags.given_flags(context, "folder"))
    hosting.score(folder)
    until = f", until {spelled(made.deadline)}" if made.deadline else ""
    sizes = f"{len(made.draw.public):,} public and {len(made.draw.private):,} private images"
    print_wrapped(f"Wrote {made.settings_file}: {sizes}, ranked by {made.rules.metrics[0]}{until}.")
    print_wrapped(f"Give the teams {made.kit}, and a folder each in {made.inbox}. Keep {made.private} to yourself.")


@_challenge.command()
def score(
    folder: Folder,
    retry: Annotated[bool, typer.Option("--retry", help="Also try the entries whose scoring kept failing.")] = False,
    as_json: flags.Json = False,
) -> None:
    """Check and score the new files, and write the receipts and the site. Safe to run from cron."""
    from ...challenge import hosting

    if done := hosting.score(folder, retry):
        _report(folder, done, as_json)
    else:
        say("Another pass is waiting for its turn, and will score the new files.")
        if as_json:
            print_json(None)


@_challenge.command()
def close(
    folder: Folder,
    early: Annotated[bool, typer.Option("--early", help="Close before the deadline, or without one.")] = False,
    as_json: flags.Json = False,
) -> None:
    """End the contest, and rank each team's chosen entry on the private part."""
    from ...challenge import hosting

    _report(folder, hosting.close(folder, early), as_json)


@_challenge.command()
def bundle(
    folder: Folder,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The zip to write. It holds the gold labels.")],
    metrics: Annotated[
        str | None, typer.Option("--metrics", metavar="A,B", help="Only these of the contest's metrics.")
    ] = None,
) -> None:
    """Write the contest as a Codabench bundle."""
    from ...challenge.bundle import write_bundle
    from ...challenge.folder import Challenge

    write_bundle(Challenge(folder), out, [name.strip() for name in metrics.split(",")] if metrics else None)
    print(printable(f"Wrote {out}. It holds the gold labels: upload it to Codabench, and give it to nobody else."))


def _report(folder: Path, done: "Pass", as_json: bool) -> None:
    from ...challenge.standings import PUBLIC_DECIMALS
    from ...data.files.problems import counted
    from ...reports.text import number

    if as_json:
        print_json(done.board)
        return
    for line in done.news:
        print_wrapped(line)
    rows, metric = done.board["rows"], done.board["metrics"][0]["name"]
    kind = "Final ranking" if done.board["closed"] else "Public board"
    data = " on synthetic data" if done.board["synthetic"] else ""
    print_wrapped(f"{kind} of {counted(len(rows), 'team')}{data}: {folder / 'site' / 'index.html'}")
    for row in rows[:_SHOWN_ROWS]:
        if row["rank"]:
            cells = [f"{row['rank']:>2}", f"{metric}={number(row['scores'][metric], PUBLIC_DECIMALS)}"]
            cells += [f"tie {row['tie_group']}"] if row["tie_group"] else []
            cells += [f"was {row['public_rank']}"] if row.get("public_rank") else []
            print_wrapped("  ".join([*cells, row["team"]]), 2)
