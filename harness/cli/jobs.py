"""Opening a command's job from its flags, and printing what came of it."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from .output import print_summaries, print_wrapped, write_per_image

if TYPE_CHECKING:
    from ..execution.job import Job, Outcome


def open_for(context: typer.Context, *defaults: tuple[str, dict[str, Any]]) -> AbstractContextManager["Job"]:
    from ..execution.opening import open_job, open_rehearsal
    from ..execution.settings import Settings, load_settings

    flags = context.params
    given = {name: value for name, value in flags.items() if name in Settings.model_fields and value != ()}
    return (open_rehearsal if flags.get("dry_run") else open_job)(load_settings(*defaults, **given))


def report(job: "Job", outcomes: list["Outcome"], as_json: bool, per_image: Path | None) -> None:
    from ..data.files.submissions.editions import STATING_AN_EDITION, choose_edition
    from ..execution.job import summaries

    print_summaries(summaries(outcomes), as_json)
    if job.assumed_protocol and not as_json:
        print_wrapped(
            f"The dataset states no edition, so it was scored as {job.assumed_protocol}, while `harness submit` "
            f"would write the file of {choose_edition(None).name}. {STATING_AN_EDITION}",
            hanging=0,
        )
    if per_image:
        write_per_image(per_image, outcomes)
