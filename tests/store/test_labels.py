"""A label means one run, also after a plug-in's default has changed."""

import json
import subprocess
import sys
from pathlib import Path

import miniature
import pytest
from stored_workspaces import unpack

import harness

PLUGIN = """
import harness

class Says(harness.Captioner):
    name = "says"
    version = "1"
    class Options(harness.Options):
        tags: harness.TaggerRef = "frequent"
        ending: str = "."
    def predict(self, images):
        return [" ".join(tags.value) + self.options.ending for tags in self.parts["tags"].predict(images)]
"""


@pytest.fixture
def project(squares):
    Path("mine.py").write_text(PLUGIN)
    with Path("harness.toml").open("a") as file:
        file.write('plugin = ["mine.py"]\n')


def test_a_board_loads_no_system_or_metric():
    unpack("0.2")
    code = "import harness, sys, json; assert harness.leaderboard(); print(json.dumps(list(sys.modules)))"
    modules = json.loads(subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout)
    assert [name for name in modules if name.startswith(("harness.systems", "harness.metrics", "torch"))] == []


def test_runs_of_a_plugin_whose_default_changed_are_told_apart(project):
    [old] = harness.evaluate("says")
    Path("mine.py").write_text(PLUGIN.replace('ending: str = "."', 'ending: str = "!"'))
    [new] = harness.evaluate("says")
    board = {row["run"]: (row["label"], row["marks"]) for row in harness.leaderboard()}
    assert board == {old["run"]: ("says(ending=.)", {}), new["run"]: ("says(ending=!)", {})}


def test_the_guiding_tags_are_stored_with_the_captions(project):
    [run], [tags] = harness.evaluate("says(tags=gold)"), harness.evaluate("gold")
    stored = Path("home/runs", run["run"], "tags.jsonl").read_text().splitlines()
    assert stored == [str(value).replace("'", '"') for value in miniature.values_of(tags)]
