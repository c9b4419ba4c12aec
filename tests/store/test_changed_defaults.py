"""A workspace keeps a release's defaults, and a label means one run under either set."""

import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import miniature
import pytest

import harness
from harness.compat.releases import FIRST, LATEST
from harness.execution.job import Job
from harness.execution.running.describing import _ancestor
from harness.execution.settings import load_settings
from harness.execution.suites import load_suite
from harness.store.records import RunRecord
from harness.store.relabelling import relabel

WORKSPACES = Path(__file__).parents[1] / "workspaces"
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


def open_stored(name):
    shutil.copytree(WORKSPACES / name, ".", dirs_exist_ok=True)


def kept(cli):
    return cli("defaults").out.split()[-1].rstrip(".")


@pytest.mark.parametrize(("stored", "defaults"), [("format-1", FIRST), ("release-0.2", LATEST)])
def test_a_workspace_keeps_its_defaults_whatever_is_written_later(cli, stored, defaults):
    open_stored(stored)
    assert kept(cli) == defaults and not Path("home/workspace.json").exists()
    notes = [line for line in cli("eval", "--system", "frequent", "--k", "2").err.splitlines() if "defaults" in line]
    assert len(notes) == (defaults == FIRST) and kept(cli) == defaults
    for run in cli("runs", "--json").json:
        cli("runs", "remove", run["run"])
    assert kept(cli) == defaults


def test_one_command_moves_it_on(cli):
    open_stored("format-1")
    note = next(line for line in cli("eval", "--system", "by_shade").err.splitlines() if "defaults" in line)
    cli(*shlex.split(note.partition(": harness ")[2]))
    assert kept(cli) == LATEST and "defaults" not in cli("eval", "--system", "by_shade").err
    assert "0.1, or 0.2" in cli("defaults", "7", status=2).err
    Path("home/workspace.json").write_text("{")
    assert "harness defaults" in cli("leaderboard", status=2).err


def test_a_new_workspace_has_the_latest_even_after_an_import_or_a_flag(cli, monkeypatch):
    open_stored("format-1")
    cli("export", "--all", "--out", "old.zip")
    monkeypatch.setenv("HARNESS_HOME", "new")
    cli("import", "old.zip")
    assert kept(cli) == LATEST
    cli("eval", "--system", "frequent", "--defaults", "0.1")
    assert kept(cli) == LATEST


def test_suites_keep_their_runs(cli):
    systems = lambda *named: [entry.system for entry in load_suite(*named).entries]  # noqa: E731
    latest = systems("best")
    open_stored("format-1")
    assert systems("best") == systems("best", "0.1") != latest == systems("best", "0.2")
    assert load_suite("controls").defaults["defaults"] == LATEST and "defaults" not in load_suite("baselines").defaults


EXPRESSIONS = [
    "instructblip",
    "instructblip(beams=5)",
    "instructblip(beams=2, seed=3, keep=best, max_tokens=20)",
    "instructblip(checkpoint=folder)",
    "tuples_dmm(alpha=0.3, pairs=all)",
    "dmmcs(captioner=rephraser(draft=instructblip(learning_rate=0.001)), tags=knn(encoder=some/encoder))",
    "consensus(nearest, instructblip, synthesizer, k=3)",
    "knn",
]


@pytest.mark.parametrize("size", ["compact", "paper"])
@pytest.mark.parametrize(("made", "shown"), [(FIRST, LATEST), (LATEST, FIRST)])
def test_a_label_spelled_for_other_defaults_is_the_one_that_they_give_the_run(squares, monkeypatch, size, made, shown):
    planners = {each: Job(load_settings(defaults=each, models=size)).planner for each in (made, shown)}
    monkeypatch.setattr("harness.execution.planning.planner.checkpoint_digest", lambda name, *_: name)
    monkeypatch.setattr("harness.execution.running.describing.revisions", lambda names: {})
    for expression in EXPRESSIONS:
        node = planners[made].resolve(expression)
        lineage = [_ancestor(part, None) for part in node.lineage]
        fields = {"label": node.label, "options": node.shown_options, "lineage": lineage, "versions": node.versions}
        record = RunRecord.model_construct(**fields, defaults=made, models=size, command=[node.label])
        relabel(record, shown)
        again = planners[shown].resolve(record.label)
        assert (again.key, again.label, again.shown_options) == (node.key, record.label, record.options), expression
        assert "tagger=none" not in record.label
        relabel(record, made)
        assert record.command[0] == node.label


def test_a_board_loads_no_system_or_metric():
    open_stored("release-0.2")
    code = "import harness, sys, json; assert harness.leaderboard(); print(json.dumps(list(sys.modules)))"
    modules = json.loads(subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout)
    assert [name for name in modules if name.startswith(("harness.systems", "harness.metrics", "torch"))] == []


def test_a_system_keeps_options_that_later_flags_are_named_after(cli, project):
    added = 'defaults: str = "a"\n        choose_on: str = "b"\n        dry_run: bool = False\n        ending:'
    Path("mine.py").write_text(PLUGIN.replace("ending:", added))
    [run] = cli("eval", "--system", "says", "--defaults", "x", "--choose-on", "test", "--dry-run", "--json").json
    assert run["label"] == "says(defaults=x, choose_on=test, dry_run=true)"
    assert harness.evaluate("says", defaults="x", choose_on="test", dry_run=True)[0]["run"] == run["run"]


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
