"""`--dry-run`, `--help` and estimates of time: what a command will cost, before it runs."""

import re
from pathlib import Path

import pytest
import typer
from support import ROOT

import harness
from harness import console
from harness.cli.app import app
from harness.cli.help import JOBS

PLUGIN = """
import harness

class Heavy(harness.Captioner):
    name = "heavy"
    class Options(harness.Options):
        model: harness.Checkpoint = "some/model"
    def fit(self, data):
        raise SystemExit
"""


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file() and "__pycache__" not in path.parts}


def steps(cli, *arguments):
    before = files()
    found = cli("eval", "--system", *arguments, "--dry-run", "--json").json
    assert files() == before
    return found


def test_it_tells_stored_work_from_work_to_do_and_times_only_what_was_measured(cli, squares):
    first = steps(cli, "frequent", "--k", "1,2")
    assert [(step["state"], step["seconds"]) for step in first] == [("to fit", None)] * 2 + [("to predict", None)] * 2
    assert not Path("home").exists()
    harness.evaluate("frequent", k=1)
    later = steps(cli, "frequent", "--k", "1,2")
    assert [step["state"] for step in later] == ["cached", "to fit", "cached", "to predict"]
    assert [step["seconds"] is not None for step in later] == [False, False, False, True]


def test_it_counts_requests_without_making_one(cli, squares):
    system = "served(url=http://127.0.0.1:9/v1, model=m)"
    assert [step["requests"] for step in steps(cli, system, "--limit", "5") if step["kind"] == "run"] == [5]
    assert "up to 5 requests" in cli("eval", "--system", system, "--limit", "5", "--dry-run").out


def test_it_lists_downloads_with_their_size(cli, squares, hub):
    hub.repos["some/model"] = {"config.json": b"{}", "model.safetensors": bytes(3_000_000), "README.md": bytes(9)}
    Path("heavy.py").write_text(PLUGIN)
    model, run = steps(cli, "heavy", "--plugin", "heavy.py")
    assert (model["downloads"], run["downloads"]) == ([{"name": "some/model", "bytes": 3_000_002}], [])
    assert "some/model; 3 MB" in cli("eval", "--system", "heavy", "--plugin", "heavy.py", "--dry-run").out


def test_help_groups_every_command_with_the_main_three_first(cli):
    assert sorted(name for names in JOBS.values() for name in names) == sorted(typer.main.get_command(app).commands)
    assert re.findall(r"^  ([a-z]+) ", cli("--help").out, re.M)[:3] == ["eval", "leaderboard", "new"]


def test_help_lists_a_systems_options_and_every_suite(cli):
    for words in (["--system", "knn(k=3)", "--help"], ["--help", "--system=knn"]):
        assert re.search(r"--t1 .*\(default 0.58\)", " ".join(cli("eval", *words).out.split()))
    assert "--t1" not in cli("eval", "--help").out
    listed = "".join(cli("suite", "--help").out.split())
    assert all(path.stem in listed for path in (ROOT / "leaderboards").glob("*.toml"))


def test_the_time_left_leaves_warming_up_out(monkeypatch):
    clock = iter([300.0, 300.0, 302.0, 302.0])
    monkeypatch.setattr(console, "time", type("Clock", (), {"monotonic": staticmethod(lambda: next(clock))}))
    task = console._Task("Predicting", 100, started=0.0)
    task.advance(10)
    assert "left" not in str(task)
    task.advance(10)
    assert str(task).endswith("about 0:00:16 left")


@pytest.mark.parametrize(("changed", "alpha", "is_noted"), [(0.07, 0.2, True), (0.6, 0.5, False), (0, 0, False)])
def test_guidance_that_changes_few_captions_is_pointed_out(cli, squares, changed, alpha, is_noted):
    stats = {"changed": changed, "penalty": 0.1}
    body = f"alpha: float = {alpha}\n    def predict(self, images):\n"
    body += f"        return [harness.Prediction('a', stats={stats})] * len(images)"
    Path("heavy.py").write_text(PLUGIN.partition("model:")[0] + body)
    assert ("larger" in cli("eval", "--system", "heavy", "--plugin", "heavy.py").err) == is_noted
