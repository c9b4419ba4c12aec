"""The commands that download, describe and re-split a dataset."""

from pathlib import Path
from typing import Annotated

import typer

from ...console import printable, say
from ...errors import InputError
from .. import flags

commands = typer.Typer()
_data = typer.Typer(help="Download, describe or re-split a dataset.", no_args_is_help=True, rich_markup_mode=None)
commands.add_typer(_data, name="data")


@_data.command()
def fetch(
    name: Annotated[str, typer.Argument(help="rocov2 (6.4 GB, CC BY-NC 4.0).")],
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Default: a folder of the dataset's name.")] = None,
    labels_only: Annotated[bool, typer.Option("--labels-only", help="Skip the images, as for scoring.")] = False,
    url: Annotated[
        str | None, typer.Option("--url", metavar="URL", help="A mirror of the Zenodo record's API.")
    ] = None,
) -> None:
    """Download a dataset. Repeat the command to resume."""
    from ...api.datasets import fetch_dataset

    folder = out or Path(name)
    count = fetch_dataset(name, folder, url, labels_only)
    print(printable(f"{folder} holds {count} files that match their MD5. Use it with: --data {folder}"))


@_data.command()
def info(
    data: flags.Data = None,
    plot: Annotated[Path | None, typer.Option(metavar="FILE", help="Also save plots, as .png, .pdf or .svg.")] = None,
    as_json: flags.Json = False,
) -> None:
    """Show a dataset's sizes, faults, duplicates and label statistics."""
    from ...api.datasets import describe_dataset
    from ...data.survey_report import print_survey
    from ..output import print_json

    found = describe_dataset(data, plot)
    (print_json if as_json else print_survey)(found)
    if plot:
        say(f"Wrote {plot}")


@_data.command()
def split(
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder.")],
    data: flags.Data = None,
    shares: Annotated[
        str,
        typer.Option(
            metavar="A,B,C", help="Of train, valid and dev; the default is the 2024 paper's. A fourth makes a test."
        ),
    ] = "81,9,10",
    seed: Annotated[int, typer.Option(metavar="N", help="Another seed gives another split.")] = 0,
) -> None:
    """Copy a dataset, with train and valid merged and dealt out again by concept. A patient stays on one side."""
    from ...api.datasets import split_dataset

    try:
        parts = [float(share) for share in shares.split(",")]
    except ValueError:
        parts = []
    if len(parts) not in (3, 4) or not all(0 < part < 1e12 for part in parts):
        raise InputError(f"--shares {shares} is not three positive numbers, or four. Write it as --shares 75,10,15.")
    sizes = ", ".join(f"{name} {size:,}" for name, size in split_dataset(data, out, parts, seed).items())
    print(printable(f"Wrote {out}: {sizes}. Use it with: --data {out}"))
