"""Running an earlier release, taken from the repository's history, and running an edited copy of today's code."""

import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

from support import ROOT, needs

COMMITS = {"0.1": "88d31d2", "0.2": "a09b383"}
PACKAGES = ("systems", "metrics", "leaderboards")


def check_out(release, folder):
    """The commit's files, with the packages also under site/ as an installation has them."""
    commit = COMMITS[release]
    has_history = shutil.which("git") and (ROOT / ".git").exists()
    archive = has_history and subprocess.run(["git", "-C", ROOT, "archive", commit], capture_output=True).stdout
    needs(archive, f"the commit {commit} is not in this clone's history")
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    install(folder, folder / "site")
    return folder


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
