"""`harness challenge bundle`: the contest as a Codabench competition."""

import io
import json
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import yaml
from PIL import Image, ImageDraw

from ..console import warn
from ..disk.writing import write_output
from ..errors import InputError, suggest
from ..execution.job import Job
from ..execution.settings import load_settings
from ..reports.names import usual_name
from ..store.outputs import check_output
from ..store.workspace import Workspace
from .folder import SHARED_FOLDERS, Challenge, Part
from .packaging import check_program, program_files, refuse_unfit
from .program import REFERENCE
from .publishing import kit_files
from .scoring import PartScores
from .standings import PUBLIC_DECIMALS, describe

# Codabench's default has Python 3.7.
DOCKER_IMAGE = "codalab/codalab-legacy:py312"
_LONGEST_COLUMN_NAME = 36


def write_bundle(challenge: Challenge, out: Path, metrics: Sequence[str] | None) -> None:
    """With the contest's metrics, or only with these."""
    if any(out.resolve().is_relative_to((challenge.root / name).resolve()) for name in SHARED_FOLDERS):
        raise InputError(f"The bundle holds the gold labels, and the teams can read {out.parent}. Give another --out.")
    if out.suffix.lower() != ".zip":
        raise InputError(f"{out} is not the name of a zip file. Give --out one, such as bundle.zip.")
    in_contest = challenge.rules.metrics
    for name in set(metrics or ()) - set(in_contest):
        raise InputError(f"{name} is not a metric of this contest. {suggest(name, in_contest)} (--metrics)")
    names = list(dict.fromkeys(metrics or in_contest))
    if names[0] != in_contest[0]:
        warn(f"Codabench will rank by {names[0]}, and the folder ranks by {in_contest[0]}.")
    parts: list[Part] = ["public", "private"] if challenge.deadline else ["public"]
    with Job(challenge.settings.model_copy(update={"metrics": names})) as job:
        check_output(
            out, job.workspace, [job.dataset, challenge.settings_file, challenge.private, *challenge.rules.plugin]
        )
        check_output(out, Workspace(load_settings().home))
        refuse_unfit({name: job.metric_set(challenge.rules.protocol).instance(name) for name in names})
        scorers = [PartScores(challenge, job, part) for part in parts]
        program = program_files(scorers[0].metrics)
        references = {scorer.part: _reference(challenge, scorer) for scorer in scorers}
        for scorer in scorers:
            check_program(program, references[scorer.part], scorer)
    about = describe(challenge, scorers[0])
    kit = kit_files(challenge, about, on_codabench=True)
    files: dict[str, str | bytes] = {
        "competition.yaml": yaml.safe_dump(_competition(challenge, about, parts), sort_keys=False),
        "logo.png": _logo(),
        # Codabench opens pages in its server's encoding.
        "rules.md": kit["rules.md"].encode("ascii", "xmlcharrefreplace"),
        **{f"starting_kit/{name}": text for name, text in kit.items()},
        **{f"scoring_program/{name}": content for name, content in program.items()},
        **{f"{part}_data/{REFERENCE}": json.dumps(reference) for part, reference in references.items()},
    }
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    write_output(out, packed.getvalue())
    out.chmod(0o600)
    if not challenge.deadline:
        warn(
            f"The bundle has no final phase and no private part. For those, set deadline in {challenge.settings_file}."
        )


def _reference(challenge: Challenge, scorer: PartScores) -> dict[str, Any]:
    """One part's labels, and nothing of the other's."""
    metrics = [
        {
            "name": ready.name,
            "module": type(ready.metric).__module__,
            "class": type(ready.metric).__name__,
            "options": ready.metric.options.model_dump(mode="json"),
        }
        for ready in scorer.metrics
    ]
    return {
        "expected": asdict(challenge.expected),
        "metrics": metrics,
        "decimals": PUBLIC_DECIMALS if scorer.part == "public" else None,
        "not_before": challenge.deadline if scorer.part == "private" else None,
        "ids": scorer.split.ids,
        "sections": scorer.sections,
        "labels": scorer.gold,
    }


def _competition(challenge: Challenge, about: Mapping[str, Any], parts: Sequence[Part]) -> dict[str, Any]:
    columns = [
        {
            "title": usual_name(metric["name"])[:_LONGEST_COLUMN_NAME],
            "key": metric["name"],
            "index": index,
            "sorting": "desc" if metric["higher_is_better"] else "asc",
            "precision": PUBLIC_DECIMALS,
        }
        for index, metric in enumerate(about["metrics"])
    ]
    tasks = [
        {
            "index": index,
            "name": f"The {part} part",
            "description": f"Scores {challenge.draw.task} on the {part} images.",
            "scoring_program": "scoring_program",
            "reference_data": f"{part}_data",
        }
        for index, part in enumerate(parts)
    ]
    return {
        "version": 2,
        "title": about["title"][:256],
        "description": "The images and labels are synthetic." if about["synthetic"] else "",
        "image": "logo.png",
        "terms": "rules.md",
        "docker_image": DOCKER_IMAGE,
        "pages": [{"title": "Rules", "file": "rules.md"}],
        "tasks": tasks,
        "phases": _phases(challenge),
        "leaderboards": [{"title": "Results", "key": "results", "submission_rule": "Force_Best", "columns": columns}],
    }


def _phases(challenge: Challenge) -> list[dict[str, Any]]:
    deadline, quota = challenge.deadline, challenge.quota
    first = {
        "index": 0,
        "name": "Public",
        "description": "Each entry is scored on the public part.",
        "start": _time(min(challenge.draw.created, deadline or challenge.draw.created), -1),
        "max_submissions": quota,
        # It would otherwise be five.
        "max_submissions_per_day": quota,
        "starting_kit": "starting_kit",
        "tasks": [0],
    }
    if not deadline:
        return [first]
    final = {
        "index": 1,
        "name": "Final",
        "description": "Each team's best public entry is scored on the private part. There is nothing to submit.",
        # Phases may not touch, and a limit of 0 entries means no limit, so it is open for only a second.
        "start": _time(deadline, 1),
        "end": _time(deadline, 2),
        "max_submissions": 1,
        "auto_migrate_to_this_phase": True,
        "tasks": [1],
    }
    return [first | {"end": _time(deadline, 0)}, final]


def _time(utc: str, seconds_later: int) -> str:
    """As text in UTC. Codabench cuts a YAML timestamp to midnight, and ignores a time zone."""
    return f"{datetime.fromisoformat(utc) + timedelta(seconds=seconds_later):%Y-%m-%d %H:%M:%S}"


def _logo() -> bytes:
    """Codabench demands one: a podium."""
    image, content = Image.new("RGB", (200, 200), "#0b62c4"), io.BytesIO()
    for left, top in ((34, 90), (80, 50), (126, 115)):
        ImageDraw.Draw(image).rectangle((left, top, left + 40, 155), "white")
    image.save(content, "PNG")
    return content.getvalue()
