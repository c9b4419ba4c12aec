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
from ..errors import HarnessError, InputError
from ..execution.scoring.metric_set import ReadyMetric, total_of
from ..plugins.metric import Metric
from .program import REFERENCE
from .publishing import render
from .scoring import PartScores

_FIT = ("harness.metrics.concepts", "harness.metrics.lexical.", "harness.metrics.clinical.")
_NEEDS_JAVA = "harness.metrics.lexical.meteor"
_READERS_LIBRARIES = ("chardet",)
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
    reasons = {name: reason for name, metric in metrics.items() if (reason := _why_unfit(metric))}
    if reasons:
        fit = ",".join(name for name in metrics if name not in reasons)
        remedy = (
            f"Give --metrics {fit}."
            if fit
            else "Add a lexical or concept metric to the contest, and name it with --metrics."
        )
        lines = [f"A bundle cannot carry {name}: {reason}." for name, reason in reasons.items()]
        raise InputError("\n".join([*lines, f"Codabench scores offline, within 600 seconds. {remedy}"]))


def _why_unfit(metric: Metric) -> str | None:
    module = type(metric).__module__
    if not module.startswith("harness."):
        return "it is a plug-in, whose needs are unknown"
    if module == _NEEDS_JAVA:
        return "it needs Java"
    if metric.combines():
        return f"it is computed from {', '.join(metric.combines())}"
    return None if module.startswith(_FIT) else "it needs a model or a download"


def program_files(metrics: Sequence[ReadyMetric]) -> dict[str, bytes]:
    files = dict(_files_of("harness")) | dict(_files_of("harness.metrics"))
    spells_numbers = any(getattr(ready.metric.options, "numbers", None) == "words" for ready in metrics)
    for library in [*_READERS_LIBRARIES, *["num2words"] * spells_numbers]:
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


def check_program(program: Mapping[str, bytes], reference: Mapping[str, Any], scorer: PartScores) -> None:
    """Run it as Codabench would, on an entry that gives each image its neighbour's label."""
    expected, split = reference["expected"], scorer.split
    gold = getattr(split, expected["task"])
    candidates = [each[:100] for each in [gold[0], *gold[:-1]]]
    entry = dict.fromkeys(expected["ids"], candidates[0]) | dict(zip(split.ids, candidates, strict=True))
    totals = {ready.name: total_of(ready.score([each[:] for each in candidates], split)) for ready in scorer.metrics}
    files = {f"program/{name}": content for name, content in program.items()}
    files[f"input/ref/{REFERENCE}"] = json.dumps(reference).encode()
    files[f"input/res/{MEMBER}"] = json.dumps([{"id": key, expected["task"]: entry[key]} for key in entry]).encode()
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_bytes(content)
        python = [sys.executable, "-I", "-S", "-B", "-c", _WITH_ONLY_NUMPY, str(Path(np.__path__[0]).parent)]
        done = subprocess.run([*python, "program/score.py", "input", "output"], cwd=folder, capture_output=True)
        found = {} if done.returncode else json.loads(Path(folder, "output", "scores.json").read_bytes())
    for name, total in totals.items():
        if total is None:
            raise InputError(f"A bundle cannot carry {name}: it scores no {scorer.part} image. Choose with --metrics.")
    for name, total in totals.items():
        if not math.isclose(found.get(name, math.nan), total or 0, abs_tol=1e-6):
            said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2] or f"It gave {found.get(name)}."
            raise HarnessError(f"The scoring program does not reproduce {name}, so no bundle was written. {said}")
