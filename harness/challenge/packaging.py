"""The scoring program's files: this release's own reader and metrics, tried before they are packed."""

import json
import math
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from importlib import import_module, metadata
from pathlib import Path
from typing import Any

import numpy as np

from ..data.files.submissions.editions import MEMBER
from ..disk.writing import write_atomically
from ..errors import HarnessError, InputError
from ..execution.scoring.metric_set import ReadyMetric, total_of
from ..plugins.metric import Metric
from ..plugins.options import checkpoint_names
from .program import REFERENCE
from .publishing import render
from .scoring import PartScores

_NEED_A_NETWORK = ("harness.metrics.evaluate_library", "harness.metrics.factuality.judge")
_NEEDS_JAVA = "harness.metrics.lexical.meteor"
_COMPILED = (".pyc", ".so", ".pyd")
_COMMAND = "command: python3 /app/program/score.py /app/input /app/output\n"
# With -I and -S, Python finds no installed library, and this adds numpy alone.
_WITH_ONLY_NUMPY = """
import importlib.machinery, runpy, sys
class Numpy:
    home = sys.argv.pop(1)
    def find_spec(self, name, path, target=None):
        return importlib.machinery.PathFinder.find_spec(name, [self.home]) if name == "numpy" else None
sys.meta_path.append(Numpy())
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def refuse_unfit(metrics: Mapping[str, Metric]) -> None:
    """Before anything is downloaded or tried."""
    _refuse({name: _why_unfit(metric) for name, metric in metrics.items()})


def _refuse(reasons: Mapping[str, str | None]) -> None:
    """`reasons` has every metric, with None for one that a bundle can carry."""
    if lines := [f"A bundle cannot carry {name}: {reason}." for name, reason in reasons.items() if reason]:
        remedy = "Add a lexical or concept metric to the contest, and name it with --metrics."
        if fit := ",".join(name for name, reason in reasons.items() if not reason):
            remedy = f"Give --metrics {fit}."
        raise InputError("\n".join([*lines, f"Codabench scores offline, within 600 seconds. {remedy}"]))


def _why_unfit(metric: Metric) -> str | None:
    module = type(metric).__module__
    if not module.startswith("harness."):
        return "it is a plug-in, whose needs are unknown"
    if module == _NEEDS_JAVA:
        return "it needs Java"
    if metric.combines():
        return f"it is computed from {', '.join(metric.combines())}"
    if checkpoint_names(metric.options) or module in _NEED_A_NETWORK:
        return "it needs a model or a download"
    return None


def program_files(metrics: Sequence[ReadyMetric]) -> dict[str, bytes]:
    files = dict(_files_of("harness")) | dict(_files_of("harness.metrics"))
    spells_numbers = any(getattr(ready.metric.options, "numbers", None) == "words" for ready in metrics)
    for library in ["chardet", "num2words"] if spells_numbers else ["chardet"]:
        files |= _files_of(library)
        licences = [file for file in metadata.files(library) or () if file.name.startswith(("LICEN", "COPYING"))]
        files |= {f"{library}/{file.name}": file.read_binary() for file in licences}
    return files | {
        "metadata.yaml": _COMMAND.encode(),
        "score.py": render("score.py.txt").encode(),
        # These two would import pydantic, which is compiled for one platform.
        "harness/plugins/options.py": render("options.py.txt").encode(),
        "harness/metrics/__init__.py": b"",
    }


def _files_of(package: str) -> Iterator[tuple[str, bytes]]:
    folder = Path(import_module(package).__path__[0])
    for path in sorted(folder.rglob("*")):
        if path.is_file() and path.suffix not in _COMPILED:
            yield f"{package.replace('.', '/')}/{path.relative_to(folder).as_posix()}", path.read_bytes()


def check_program(program: Mapping[str, bytes], reference: Mapping[str, Any], part: PartScores) -> None:
    """Run it as Codabench would, on an entry that gives each image its neighbour's label."""
    expected, split = reference["expected"], part.split
    gold = getattr(split, expected["task"])
    candidates = [each[:100] for each in [gold[0], *gold[:-1]]]
    entry = dict.fromkeys(expected["ids"], candidates[0]) | dict(zip(split.ids, candidates, strict=True))
    totals = {name: total_of(scores) for name, scores in part.scorer.score(part.compared(candidates)).items()}
    files = {f"program/{name}": content for name, content in program.items()}
    files[f"input/res/{MEMBER}"] = json.dumps([{"id": key, expected["task"]: entry[key]} for key in entry]).encode()
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            write_atomically(Path(folder, name), content, durable=False)

        def why_wrong(metrics: Sequence[Mapping[str, Any]]) -> str | None:
            if any(totals[metric["name"]] is None for metric in metrics):
                return f"it scores no {part.part} image"
            found = _run(Path(folder), {**reference, "metrics": metrics, "not_before": None})
            if found is None:
                return "it needs a library other than numpy"
            agrees = all(math.isclose(value, totals[name] or 0, abs_tol=1e-6) for name, value in found.items())
            return None if agrees else "it gives another score there"

        if why_wrong(reference["metrics"]):
            if _run(Path(folder), {**reference, "metrics": [], "not_before": None}) is None:
                raise HarnessError("The scoring program cannot read a valid entry, so no bundle was written.")
            _refuse({metric["name"]: why_wrong([metric]) for metric in reference["metrics"]})
            raise HarnessError("The scoring program's metrics disturb each other, so no bundle was written.")


def _run(folder: Path, reference: Mapping[str, Any]) -> dict[str, float] | None:
    """The program's scores, or None if it fails."""
    write_atomically(folder / "input" / "ref" / REFERENCE, json.dumps(reference), durable=False)
    python = [sys.executable, "-I", "-S", "-B", "-c", _WITH_ONLY_NUMPY, str(Path(np.__path__[0]).parent)]
    done = subprocess.run([*python, "program/score.py", "input", "output"], cwd=folder, capture_output=True)
    return None if done.returncode else json.loads((folder / "output" / "scores.json").read_bytes())
