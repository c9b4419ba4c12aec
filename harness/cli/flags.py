"""Flags that several commands share. None means "not given", so that harness.toml can supply the default."""

from pathlib import Path
from typing import Annotated, Any

from typer import Context, Option

Data = Annotated[
    str | None, Option("--data", metavar="DIR", help="The dataset's folder or table. Default: a synthetic demo.")
]
Split = Annotated[str | None, Option("--split", metavar="NAME", help="train, valid, dev (default) or test.")]
Images = Annotated[str | None, Option("--images", metavar="DIR", help="A bare folder of images, in place of a split.")]
Column = Annotated[str | None, Option("--column", metavar="NAME", help="The run file's column of predictions.")]
IdColumn = Annotated[str | None, Option("--id-column", metavar="NAME", help="The run file's column of image ids.")]
Limit = Annotated[int | None, Option("--limit", metavar="N", help="Only the split's first N images.")]
Seeds = Annotated[str | None, Option("--seeds", metavar="N", help="Run N times, with every trained part reseeded.")]
Models = Annotated[str | None, Option("--models", metavar="SIZE", help="compact (default) or paper.")]
Again = Annotated[
    bool, Option("--again", help="Predict anew and fit your own parts anew, though nothing seems changed.")
]
Step = Annotated[int | None, Option("--step", metavar="N", help="The step of a training that the run belongs to.")]
ChooseOn = Annotated[
    str | None, Option("--choose-on", metavar="SPLIT", help="Run a sweep there, and only its best setting on --split.")
]
ChooseBy = Annotated[
    str | None, Option("--choose-by", metavar="METRIC", help="The metric that chooses. Default: the ranking one.")
]
DryRun = Annotated[
    bool, Option("--dry-run", help="Only list what is stored, and what would be fitted, downloaded and requested.")
]
Device = Annotated[str | None, Option("--device", metavar="NAME", help="auto (default), cpu, cuda, cuda:1 or mps.")]
BatchSize = Annotated[int | None, Option("--batch-size", metavar="N", help="Images a prediction batch.")]
Workers = Annotated[int | None, Option("--workers", metavar="N", help="Predict and score in N Ray workers.")]
RayAddress = Annotated[str | None, Option("--ray-address", metavar="ADDRESS", help="Use this Ray cluster.")]
Protocol = Annotated[str | None, Option("--protocol", metavar="NAME", help="Default: the dataset's edition.")]
Metrics = Annotated[str | None, Option("--metrics", metavar="A,B", help="Only these metrics.")]
Numbers = Annotated[
    str | None, Option("--numbers", metavar="MODE", help='token (default: digits become "number") or words.')
]
Set = Annotated[list[str] | None, Option("--set", metavar="METRIC.OPTION=VALUE", help="Set a metric's option.")]
Plugin = Annotated[list[str] | None, Option("--plugin", metavar="FILE", help="Load systems and metrics from a file.")]
Task = Annotated[str | None, Option("--task", metavar="TASK", help="captions or concepts.")]
PerImage = Annotated[Path | None, Option("--per-image", metavar="FILE", help="Write each image's scores as CSV.")]
AllowBurnedIn = Annotated[
    bool, Option("--allow-burned-in", help="Also use DICOM files that are marked as having text in their pixels.")
]
Json = Annotated[bool, Option("--json", help="Print only JSON.")]
Seed = Annotated[int, Option("--seed", metavar="N", help="Another seed draws other images.")]
TABLE_FORMATS = ("table", "json", "markdown", "latex")


def given_flags(context: Context, *but: str) -> dict[str, Any]:
    """The flags that were given, as the keywords of the command's Python function."""
    given = {name: value for name, value in context.params.items() if name not in but}
    return {name: value for name, value in given.items() if value is not False and value not in (None, (), [])}


def format_option(names: str) -> object:
    """`--format`, for a command that writes these formats."""
    return Option("--format", metavar="NAME", help=f"{names}. Default: by --out's suffix, else table.")


def count_option(flag: str, help: str, least: int = 1, most: int | None = None) -> object:
    """A flag that takes a whole number within bounds."""
    return Option(flag, metavar="N", min=least, max=most, help=help)
