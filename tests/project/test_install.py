"""The product as a user gets it: installed, away from the checkout, beside modules named like ours."""

import json
import shutil
import site
import subprocess
import sys
import venv
from pathlib import Path

import pytest
from support import ROOT

API = """
import harness, metrics, systems
assert metrics.MINE and systems.MINE
[run] = harness.evaluate("frequent", k=1)
assert run["run"] in [row["run"] for row in harness.leaderboard()] and "site-packages" in harness.__file__
"""


def call(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_an_installed_copy_works(tmp_path, route):
    source = tmp_path / "source"
    for name in ("harness", "systems", "metrics", "leaderboards"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    if route == "wheel":
        call(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", "built", source)
        [target] = Path("built").glob("*.whl")
    else:
        git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        for step in (["init"], ["add", "."], ["commit", "-m", "test"]):
            call(*git, *step)
        target = f"git+{source.as_uri()}"
    venv.create("env")
    python, command = tmp_path / "env/bin/python", tmp_path / "env/bin/harness"
    call(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", target)
    shutil.rmtree(source)
    # The libraries are borrowed, not installed again. A path listed this way does not bring the checkout with it.
    next(Path("env/lib").glob("*/site-packages")).joinpath("libraries.pth").write_text(site.getsitepackages()[0])

    for name in ("metrics", "systems"):
        Path(f"{name}.py").write_text("MINE = True\n")
    call(command, "new", "my_tagger")
    [run] = json.loads(call(command, "eval", "--system", "my_tagger", "--plugin", "my_tagger.py", "--json"))
    call(command, "submit", run["run"], "--out", "submission.zip")
    call(command, "check", "submission.zip", "--split", "dev")
    call(python, "-c", API)
    board = call(command, "leaderboard")
    assert "my_tagger" in board and "synthetic" in board
    assert "my_tagger" in call(command, "leaderboard", "--format", "html")
    assert "0.6319" in call(command, "leaderboard", "--published")
    steps = json.loads(call(command, "suite", "tuples-dmm", "--dry-run", "--json"))
    assert sum(step["kind"] == "run" for step in steps) == 22
