"""What each release stored opens whole: the same ids, scores, names and submissions, and nothing is fitted."""

import errno
import json
import multiprocessing
import os
import random
import re
import shlex
import shutil
import signal
import sys
import zipfile
from pathlib import Path

import miniature
import pytest
from stored_workspaces import FOLDER, RELEASES, contents, unpack
from support import ROOT

import harness
from harness.execution.job import Job
from harness.execution.settings import load_settings
from harness.store.runs import list_runs
from harness.store.workspace import Workspace

FORMAT_1 = ["0.1", "0.2", "0.3"]
forks = pytest.mark.skipif(sys.platform != "linux", reason="forking a test is safe only on Linux")


def assert_opens_as(expected, cli):
    runs = {row["run"]: row for row in cli("runs", "--json").json}
    assert {run: {"name": row["name"], "scores": row["scores"]} for run, row in runs.items()} == expected["runs"]
    board = {row["run"]: row["scores"] for row in harness.leaderboard()}
    assert board == {row["run"]: pytest.approx(row["scores"]) for row in expected["board"]}
    for run, submission in expected["submissions"].items():
        cli("submit", run, "--out", "sent.zip")
        assert zipfile.ZipFile("sent.zip").read("submission.csv").decode() == submission


def assert_labels_reach_their_runs(expected, cli):
    models = {name: content for name, content in contents("home/models").items() if "model.json" not in name}
    for row in cli("runs", "--json").json:
        if row["run"] not in expected["wrong"] and "file" not in row["options"]:
            asked = ["--system", row["label"], "--split", row["split"], "--seeds", row["repeat"] + 1]
            again = cli("eval", *asked, "--json")
            assert (again.json[-1]["run"], again.json[-1]["label"]) == (row["run"], row["label"])
            assert again.json[-1]["scores"] == row["scores"] and "Fitting" not in again.err
    assert {name: content for name, content in contents("home/models").items() if "model.json" not in name} == models


@pytest.mark.parametrize("release", RELEASES)
def test_a_workspace_opens_whole_and_each_label_reaches_its_run(release, cli):
    expected = unpack(release)
    assert_opens_as(expected, cli)
    assert {row["run"] for row in cli("runs", "refresh", "--dry-run", "--json").json} == {*expected["wrong"]}
    assert_labels_reach_their_runs(expected, cli)


@pytest.mark.parametrize("release", RELEASES[1:])
def test_an_export_opens_whole_and_each_label_reaches_its_run(release, cli):
    expected = unpack(release)
    shutil.rmtree("home")
    assert "upgraded" not in cli("import", "export.zip", "--data", "squares").err
    assert {json.loads(path.read_text())["format"] for path in Path("home").glob("[rm]*/*/[rm]*.json")} == {2}
    assert_opens_as(expected, cli)
    assert_labels_reach_their_runs(expected, cli)
    assert "already here" in (again := cli("import", "export.zip")).out and "differs" not in again.err


@pytest.mark.parametrize("release", FORMAT_1)
def test_stored_models_predict_what_they_predicted_and_stored_commands_run(release, cli):
    unpack(release)
    guided = next(row for row in cli("runs", "--json").json if row["system"] == "tuples_dmm")
    command = shlex.split(cli("show", guided["run"]).out.splitlines()[-1])[1:]
    captions = miniature.values_of(guided)
    cli("runs", "remove", guided["run"])
    again = cli(*command, "--json")
    assert again.json[0]["run"] == guided["run"] and "Fitting" not in again.err
    assert miniature.values_of(guided) == captions
    assert not any("--defaults" in run.record.command for run in list_runs(Workspace()))


@pytest.mark.parametrize("imported", [False, True])
def test_no_faulty_run_of_release_0_2_matches_again(cli, imported):
    wrong = unpack("0.2")["wrong"]
    if imported:
        shutil.rmtree("home")
        cli("import", "export.zip")
    faulty = [run.record for run in list_runs(Workspace()) if run.id in wrong and run.record.lineage]
    cli("runs", "remove", *wrong)
    planner = Job(load_settings()).planner
    assert len(faulty) == 4
    for record in faulty:
        node = planner.resolve(record.label, repeat=record.repeat)
        assert node.label == record.label and node.key != record.lineage[-1].key


def test_refreshing_mends_the_wrong_runs_and_fits_nothing(cli):
    expected = unpack("0.2")
    # The server is long gone, and a run file is known by its place.
    cli("runs", "remove", "served", "thoughts")
    assert "Fitting" not in cli("runs", "refresh").err
    current = {row["run"] for row in cli("runs", "--json").json if row["state"] == "current"}
    assert current & expected["runs"].keys() == expected["runs"].keys() - {*expected["wrong"]}
    assert len(current) == len(expected["runs"]) - 2 and cli("runs", "refresh", "--dry-run", "--json").json == []


@pytest.mark.parametrize("release", FORMAT_1)
def test_it_happens_once_and_keeps_each_record_as_it_was(release, cli):
    unpack(release)
    before = contents("home")
    assert "upgraded to format 2" in cli("runs").err
    after, backup = contents("home"), contents("home/backup/format-1")
    assert backup == {name: content for name, content in before.items() if after[name] != content}
    records = [json.loads(after[name]) for name in before if b'"format": 1' in before[name]]
    assert len(records) == len(backup) and {record["format"] for record in records} == {2}
    assert cli("runs").err == "" and contents("home") == after


def test_any_first_call_migrates_and_so_does_a_run_that_is_copied_in_later(cli):
    unpack("0.1")
    shutil.copytree("home", "old")
    [run] = harness.evaluate("numbered")
    assert Path("old/runs", run["run"]).is_dir()
    migrated = contents("home/runs")
    shutil.rmtree("home/runs")
    shutil.copytree("old/runs", "home/runs")
    harness.predictions(run["run"])
    assert contents("home/runs").keys() == migrated.keys()
    assert not any(b'"format": 1' in content for content in contents("home/runs").values())


def test_a_dry_run_changes_nothing_and_finds_the_stored_models(cli):
    unpack("0.3")
    before = contents("home")
    outcome = cli("eval", "--system", "tuples_dmm", "--alpha", "0.2", "--dry-run")
    assert contents("home") == before and "upgraded" not in outcome.err


@pytest.mark.parametrize("release", FORMAT_1)
def test_a_read_only_workspace_is_migrated_in_memory(release, cli, monkeypatch):
    expected = unpack(release)
    shutil.copytree("home", "writable")
    board, before, home = harness.leaderboard(home="writable"), contents("home"), Path("home").absolute()
    mkdir = Path.mkdir

    # Permissions would not stop the superuser. Every write begins by making sure of its folder.
    def refuse(path, *arguments, **keywords):
        if path.is_relative_to(home):
            raise OSError(errno.EROFS, "Read-only file system", str(path))
        mkdir(path, *arguments, **keywords)

    monkeypatch.setattr(Path, "mkdir", refuse)
    assert harness.leaderboard() == board
    assert_opens_as(expected, cli)
    cli("export", "--all", "--models", "--with-gold", "--out", "shared.zip")
    assert contents("home") == before
    monkeypatch.setenv("HARNESS_HOME", "elsewhere")
    cli("import", "shared.zip")
    assert_opens_as(expected, cli)


def test_a_damaged_run_is_left_as_it_is_and_stops_no_other(cli):
    first, second, *others = unpack("0.3")["runs"]
    Path("home/runs", first, "run.json").write_text('{"format": 1, "lineage": 3}')
    Path("home/runs", second, "scores.json").write_text("{")
    outcome = cli("runs", "--json")
    assert {row["run"] for row in outcome.json} == {*others} and outcome.err.count("is damaged") == 2
    assert Path("home/runs", second, "scores.json").read_text() == "{"


def test_a_failed_read_puts_a_run_off_and_is_no_damage(cli, monkeypatch):
    [wrong] = unpack("0.3")["wrong"]
    read_bytes = Path.read_bytes

    def fail(path):
        if path.parts[-2:] == (wrong, "predictions.jsonl"):
            raise OSError(errno.EIO, "Input/output error", str(path))
        return read_bytes(path)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "read_bytes", fail)
        said = cli("runs").err
    assert "Input/output error" in said and "damaged" not in said
    assert [row["run"] for row in cli("runs", "refresh", "--dry-run", "--json").json] == [wrong]


def open_and_die(home, at_change):
    changes = iter(range(at_change))

    def count(event, arguments):
        is_change = event == "os.rename" or (event == "open" and "w" in str(arguments[1]))
        if is_change and next(changes, None) is None:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(count)
    list_runs(Workspace(home))


@forks
def test_twenty_kills_lose_nothing(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda file: None)
    unpack("0.2")
    shutil.copytree("home", "undisturbed")
    list_runs(Workspace("undisturbed"))
    chance, whole = random.Random(0), contents("undisturbed")
    for attempt in range(10):
        home = shutil.copytree("home", f"home{attempt}")
        # The second kill meets what the first left behind.
        for _ in range(2):
            process = multiprocessing.get_context("fork").Process(
                target=open_and_die, args=(home, chance.randrange(160))
            )
            process.start()
            process.join()
            assert process.exitcode == -signal.SIGKILL
        harness.leaderboard(home=home)
        assert contents(home) == whole


def open_at(start, expected):
    start.wait()
    assert {run.id for run in list_runs(Workspace())} == expected["runs"].keys()


@forks
def test_commands_that_start_at_once_lose_nothing():
    expected, forking = unpack("0.3"), multiprocessing.get_context("fork")
    shutil.copytree("home", "undisturbed")
    list_runs(Workspace("undisturbed"))
    start = forking.Barrier(3)
    processes = [forking.Process(target=open_at, args=(start, expected)) for _ in range(3)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0, 0, 0] and contents("home") == contents("undisturbed")


def test_a_version_that_release_0_1_ignored_now_stands_for_the_code(cli):
    expected = unpack("0.1")
    [run] = harness.evaluate("numbered")
    Path("mine.py").write_text(Path("mine.py").read_text() + "# A remark.\n")
    again = cli("eval", "--system", "numbered", "--json")
    assert again.json[0]["run"] == run["run"] in expected["runs"] and "Fitting" not in again.err


def test_the_options_in_the_changelog_give_the_captioner_of_release_0_1(cli):
    expected = unpack("0.1")
    first = 'learning_rate = 0.001\nmax_words = 90\nkeep = "best"\nqformer_start = "random"\n'
    first += "freeze_encoder = false\ndropout = true\nbeams = 5\n"
    settings, table = Path("harness.toml").read_text(), "[systems.instructblip]\n"
    Path("harness.toml").write_text(settings.replace(table, table + first))
    outcome = cli("eval", "--system", "tuples_dmm", "--alpha", "0.2", "--json")
    assert outcome.json[0]["run"] in expected["runs"] and "Fitting" not in outcome.err


def test_a_contest_and_the_ratings_of_a_review_go_on(cli):
    with zipfile.ZipFile(FOLDER / "contest-0.3.zip") as archive:
        archive.extractall()

    def standings():
        rows = json.loads(Path("contest/site/board.json").read_text())["rows"]
        return [
            (row["rank"], row["team"], row["date"], row["entries"], round(row["scores"]["rouge1"], 4)) for row in rows
        ]

    then, verdict = standings(), json.loads(Path("verdict.json").read_text())
    shutil.rmtree("contest/site")
    cli("challenge", "score", "contest")
    assert standings() == then
    today = cli("review", "--ratings", "ratings.json", "--json").json
    assert [(run["run"], run["preferred"]) for run in today["runs"]] == [
        (run["run"], run["preferred"]) for run in verdict["runs"]
    ]


def test_only_the_migration_knows_of_earlier_releases():
    mention = re.compile(r"[Rr]eleases? 0\.\d|(earlier|older|previous|first) release")
    sources = [path for folder in ("harness", "systems", "metrics") for path in (ROOT / folder).rglob("*.*")]
    sources = [path for path in sources if path.suffix in (".py", ".toml") and not path.name.startswith("migrate")]
    assert len(sources) > 100 and [path for path in sources if mention.search(path.read_text("utf-8"))] == []
