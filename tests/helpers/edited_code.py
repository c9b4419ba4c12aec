"""Running an edited copy of today's code."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from support import ROOT

PACKAGES = ("systems", "metrics", "leaderboards")


def install(source, site):
    shutil.rmtree(site, ignore_errors=True)
    for name in ("harness", *PACKAGES):
        target = site / "harness" / ("" if name == "harness" else name)
        shutil.copytree(source / name, target)
    return site


def edit(site, file, old, new):
    path = Path(site, "harness", file)
    text = path.read_text("utf-8")
    assert text.count(old) == 1, (file, old)
    path.write_text(text.replace(old, new), "utf-8")
    # Bytecode misses an edit that keeps the size and the second.
    shutil.rmtree(path.with_name("__pycache__"), ignore_errors=True)


def run_with(site, code, *arguments, **environment):
    """What the code prints as JSON, and its messages, with `harness` imported from `site`."""
    code = f"import harness, json, sys\nassert harness.__file__.startswith({str(site)!r})\n{code}"
    done = subprocess.run(
        [sys.executable, "-c", code, *map(str, arguments)],
        env=os.environ | {"PYTHONPATH": os.pathsep.join([str(site), str(ROOT / "tests" / "helpers")])} | environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout), done.stderr
