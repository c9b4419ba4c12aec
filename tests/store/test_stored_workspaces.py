"""Workspaces written by each release must go on opening whole. Never regenerate them."""

import json
import shutil
import zipfile
from pathlib import Path

import pytest

import harness

VERSIONS = sorted(path.parent for path in (Path(__file__).parents[1] / "workspaces").glob("*/board.json"))


@pytest.fixture(params=VERSIONS, ids=lambda path: path.name)
def stored(request, tmp_path):
    shutil.copytree(request.param, tmp_path, dirs_exist_ok=True)
    return json.loads(Path("board.json").read_text())


def test_the_current_format_has_a_stored_workspace(squares):
    [run] = harness.evaluate("frequent")
    written = json.loads(Path("home/runs", run["run"], "run.json").read_text())["format"]
    assert f"format-{written}" in [path.name for path in VERSIONS]


def test_its_runs_are_ranked_compared_shown_and_submitted(stored, cli):
    outcome = cli("leaderboard", "--format", "json")
    assert [{key: row[key] for key in stored[0]} for row in outcome.json] == stored
    assert "warning" not in outcome.err
    assert not any("stale" in row["marks"] for row in outcome.json)
    first, second, *_ = (row for row in stored if row["task"] == "captions")
    difference = cli("compare", first["run"], second["run"], "--json").json["rouge1"]["difference"]
    assert difference == pytest.approx(first["scores"]["rouge1"] - second["scores"]["rouge1"])
    assert "synthetic" in cli("show", first["run"]).out
    cli("submit", "by_shade", "--out", "sent.zip")
    assert "Synthetic" in zipfile.ZipFile("sent.zip").read("submission.csv").decode()


def test_its_run_its_model_and_its_dev_split_are_reused(stored, cli):
    again = cli("eval", "--system", "by_shade", "--json")
    assert again.json[0]["run"] in [row["run"] for row in stored]
    tagged = next(row for row in harness.leaderboard() if row["task"] == "concepts")
    assert harness.evaluate(tagged["label"])[0]["run"] == tagged["run"]
    new = cli("eval", "--system", "by_shade", "--split", "test", "--json")
    assert new.json[0]["scores"]["rouge1"] == 1 and "Fitting" not in again.err + new.err


def test_a_newer_format_is_reported_and_left_alone(stored, cli):
    for pattern in ("runs/*/run.json", "models/*/model.json"):
        for path in Path("home").glob(pattern):
            path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 99}))
    before = {path: path.read_bytes() for path in Path("home").glob("[rm]*/**/*.*")}
    assert "Upgrade harness" in cli("leaderboard").err
    for split in ("dev", "test"):
        assert "Upgrade harness" in cli("eval", "--system", "by_shade", "--split", split, status=2).err
    assert {path: path.read_bytes() for path in Path("home").glob("[rm]*/**/*.*")} == before
