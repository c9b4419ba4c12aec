"""The scoring program of a Codabench bundle. It runs there with numpy and the bundle's own files alone."""

import json
import math
import sys
from collections.abc import Sequence
from datetime import UTC, datetime
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from ..console import printable
from ..data.files.problems import some
from ..data.files.sections import matching_sections
from ..data.files.submissions.editions import MEMBER
from ..data.split import Absent, Split
from ..errors import InputError
from ..plugins.metric import Scores
from .reading import Expected, read_entry

REFERENCE = "reference.json"


def main(inputs: Path, output: Path) -> None:
    """Teams read what it prints. A failure exits without scores, so that Codabench does not count it."""
    reference = json.loads((inputs / "ref" / REFERENCE).read_bytes())
    if (opens := reference["not_before"]) and datetime.now(UTC) <= datetime.fromisoformat(opens):
        # Some servers take an entry for a phase that has not begun, and show its score.
        sys.exit("Not counted. The private images are scored only after the deadline. Submit to the public phase.")
    try:
        file = _submitted_file(inputs / "res")
        values, warnings = read_entry(file, file.name, Expected(**reference["expected"]))
    except InputError as error:
        sys.exit(printable(f"Not counted. {error}"))
    for warning in warnings:
        print(printable(f"Warning: {warning}"))
    try:
        scores = {metric["name"]: _score(metric, values, reference) for metric in reference["metrics"]}
    except Exception as error:
        # Its message could quote a label, or name an image of this part.
        sys.exit(f"The file is valid, but scoring it failed ({type(error).__name__}). Tell the organizer.")
    output.mkdir(parents=True, exist_ok=True)
    (output / "scores.json").write_text(json.dumps(scores, allow_nan=False))


def _submitted_file(folder: Path) -> Path:
    """Codabench unpacks the team's zip, and adds a file named metadata."""
    files = [
        path
        for path in sorted(folder.rglob("*"))
        if path.is_file() and not path.is_symlink() and path.name != "metadata" and not path.name.startswith(".")
    ]
    files = [path for path in files if path.name == MEMBER] or files
    if len(files) != 1:
        raise InputError(f"The zip holds {some([path.name for path in files]) or 'no file'}. Zip only {MEMBER}.")
    return files[0]


def _score(described: dict[str, Any], values: dict[str, Any], reference: dict[str, Any]) -> float:
    """A copy of what `Scorer` does, which needs libraries that Codabench lacks. `check_program` compares the two."""

    def read(field: str, ids: Sequence[str]) -> Any:
        if field not in reference["labels"]:
            raise Absent(f"The bundle has no {field}.")
        return reference["labels"][field]

    metric = getattr(import_module(described["module"]), described["class"])()
    metric.options, metric.shared = SimpleNamespace(**described["options"]), {}
    candidates = [values[image_id][:] for image_id in reference["ids"]]
    if reference["sections"]:
        candidates = [matching_sections(caption, reference["sections"]) for caption in candidates]
    result = metric.score(candidates, Split("", reference["ids"], read))
    scores = result if isinstance(result, Scores) else Scores(result)
    counted = [value for value in scores.per_image if not math.isnan(value)]
    total = math.fsum(counted) / len(counted) if scores.total is None else float(scores.total)
    return total if reference["decimals"] is None else round(total, reference["decimals"])
