"""Nothing that was fitted or scored is lost to a failed read, a stray file, a kill or another command."""

import builtins
import errno
import gc
import io
import os
import resource
import shutil
import subprocess
import sys
import time
import weakref
from pathlib import Path

import pytest
from miniature import finish, model_folders, start

import harness

PLUGIN = """
import os, time, numpy, harness

def gate(stage):
    if os.environ.get("GATE") == stage:
        open("reached", "w").close()
        while not os.path.exists("open"):
            time.sleep(0.01)

class Kept(harness.Captioner):
    name = "kept"
    class Options(harness.Options):
        n: int = 0
    def fit(self, data):
        gate("fit")
        (self.folder / "words.txt").write_text("a square")
        return {"weights": numpy.arange(3)}
    def predict(self, images):
        gate("predict")
        return [(self.folder / "words.txt").read_text()] * len(images)

class Together(harness.Captioner):
    name = "together"
    Options = Kept.Options
    def shares_work(self):
        return "all"
    def predict(self, images):
        return ["a square"] * len(images)

class Gated(harness.Metric):
    name = "gated"
    def score(self, candidates, references):
        gate("score")
        return [0.5] * len(candidates)
"""
COMMAND = ["eval", "--system", "kept", "--plugin", "kept.py", "--metrics", "rouge1,gated", "--json"]


@pytest.fixture(autouse=True)
def plugin(squares):
    Path("kept.py").write_text(PLUGIN)


def stored(*folders):
    paths = (path for folder in folders or ("models", "runs") for path in Path("home", folder).rglob("*"))
    return {path: path.read_bytes() for path in paths if path.is_file()}


def held_at(stage):
    process, deadline = start(*COMMAND, GATE=stage), time.monotonic() + 120
    while not Path("reached").exists():
        assert process.poll() is None and time.monotonic() < deadline, process.communicate()[1]
        time.sleep(0.01)
    return process


@pytest.mark.parametrize("code", [errno.EIO, errno.EACCES, errno.EMFILE, errno.ESTALE])
def test_a_failed_read_of_any_stored_file_is_an_error_and_changes_nothing(cli, monkeypatch, code):
    cli(*COMMAND)
    before, opening = stored(), io.open
    for path in before:
        shutil.rmtree("home/cache")

        def failing(file, mode="r", *others, path=path, **keywords):
            if "r" in mode and str(file).endswith(str(path)):
                raise OSError(code, os.strerror(code), str(file))
            return opening(file, mode, *others, **keywords)

        with monkeypatch.context() as patch:
            patch.setattr(io, "open", failing)
            patch.setattr(builtins, "open", failing)
            message = cli(*COMMAND, *(["--split", "test"] if "models" in path.parts else []), status=1).err
            assert path.name in message and "Nothing was changed" in message
            cli("leaderboard")
            cli("cache", "prune", "--models", status=2 if path.suffix == ".json" and "runs" in path.parts else 0)
        assert stored() == before and not Path("home/damaged").exists()
        Path("home/cache").mkdir(exist_ok=True)


@pytest.mark.parametrize("name", ["model.json", "state.json", "array-0.npy", "files/words.txt"])
@pytest.mark.parametrize("harm", ["flip", "delete"])
def test_a_damaged_model_is_set_aside_whole(cli, name, harm):
    cli(*COMMAND)
    [folder] = model_folders()
    path = folder / name
    path.write_bytes(b"\xff" + path.read_bytes()[1:]) if harm == "flip" else path.unlink()
    left = {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    message = cli(*COMMAND, "--split", "test").err
    [aside] = Path("home/damaged").resolve().iterdir()
    assert str(aside) in message and "Fitting kept" in message
    assert {path.relative_to(aside): path.read_bytes() for path in aside.rglob("*") if path.is_file()} == left


def test_stray_files_cost_nothing(cli):
    [run] = cli(*COMMAND).json
    for folder in [path for path in Path("home").rglob("*") if path.is_dir()]:
        for name in (".DS_Store", "Thumbs.db", "notes.tmp"):
            (folder / name).write_text("stray")
    shutil.copytree(model_folders("kept")[0], "home/models/my backup")
    before = stored("models")
    cli("cache", "prune", "--models")
    assert "Fitting" not in cli(*COMMAND, "--split", "test").err and stored("models") == before
    assert run["run"] in [row["run"] for row in harness.leaderboard()]


@pytest.mark.parametrize("stage", ["fit", "predict", "score"])
def test_pruning_spares_what_a_running_command_uses(cli, stage):
    cli("fit", "--system", "kept", "--plugin", "kept.py", "--n", 1)
    process = held_at(stage)
    cli("cache", "prune", "--models")
    Path("open").touch()
    assert finish(process)[0]["scores"]["gated"] == 0.5
    assert len(model_folders()) == 1 and "Fitting" not in cli(*COMMAND, "--split", "test").err


@pytest.mark.parametrize("killed", [False, True])
def test_a_run_is_not_removed_while_it_is_scored(cli, killed):
    process = held_at("score")
    [run] = [row["run"] for row in cli("runs", "--json").json]
    assert "running command" in cli("runs", "remove", run, status=2).err
    process.kill() if killed else Path("open").touch()
    process.communicate()
    assert len(harness.leaderboard()) == (not killed)
    cli("runs", "remove", run)
    assert list(Path("home/runs").iterdir()) == []


def test_a_removal_that_was_killed_blocks_no_other(cli):
    [run] = cli(*COMMAND).json
    shutil.copytree(f"home/runs/{run['run']}", f"home/runs/.{run['run']}.removed")
    cli("runs", "remove", run["run"])
    assert list(Path("home/runs").iterdir()) == []


DYING = """
import os, sys
from harness.cli.app import main
left, flush = int(sys.argv[1]), os.fsync
def dying(descriptor):
    global left
    left -= 1
    flush(descriptor) if left >= 0 else os._exit(9)
os.fsync = dying
main(sys.argv[2:])
"""


def die_at_write(count, *command):
    return subprocess.run([sys.executable, "-c", DYING, str(count), *command], capture_output=True).returncode == 9


def test_a_kill_at_any_write_leaves_earlier_work_whole_and_no_litter(cli):
    cli(*COMMAND)
    before, count = stored(), 0
    while die_at_write(count, *COMMAND, "--n", str(count + 1)):
        cli(*COMMAND, "--n", count + 1)
        assert not list(Path("home").rglob(".*")) and before.items() <= stored().items()
        count += 1
    assert count > 8 and not Path("home/damaged").exists()


OUTPUTS = [
    ["leaderboard", "--out", "out.html"],
    ["submit", "kept", "--out", "out.zip"],
    [*COMMAND, "--per-image", "out.csv"],
]


@pytest.mark.parametrize("command", OUTPUTS, ids=lambda command: command[0])
def test_a_failed_write_names_the_file_and_keeps_the_old_one(cli, monkeypatch, command):
    cli(*COMMAND)
    cli(*command)
    out, flush = Path(command[-1]), os.fsync
    before = out.read_bytes()

    def full(descriptor):
        if any(Path().glob(".*.tmp")):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        flush(descriptor)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        assert f"{out}: The disk is full" in cli(*command, status=1).err
    assert out.read_bytes() == before and not list(Path().glob(".*"))


def test_a_killed_export_is_cleared_up_by_the_next_and_links_stay_links(cli):
    cli(*COMMAND)
    Path("real.md").write_text("old")
    Path("board.md").symlink_to("real.md")
    assert die_at_write(0, "leaderboard", "--out", "board.md") and Path("real.md").read_text() == "old"
    cli("leaderboard", "--out", "board.md")
    assert Path("board.md").is_symlink() and "kept" in Path("real.md").read_text() and not list(Path().glob(".*"))


@pytest.mark.parametrize("name", ["predictions.jsonl", "scores/rouge1-*", "scores/gated-*"])
@pytest.mark.parametrize("form", ["table", "json", "html"])
def test_a_run_with_a_truncated_file_is_left_off_every_board(cli, name, form):
    hurt, whole = cli(*COMMAND, "--n", "1,2").json
    cli("leaderboard", "--format", form)
    [path] = Path("home/runs", hurt["run"]).glob(name)
    path.write_text("".join(path.read_text().splitlines(True)[:4]))
    outcome = cli("leaderboard", "--format", form)
    assert hurt["run"] in outcome.err and "n=1" not in outcome.out and "n=2" in outcome.out
    assert cli(*COMMAND, "--n", "1,2").json == [hurt, whole] and len(harness.leaderboard()) == 2


@pytest.mark.parametrize("kept", [0, 0.33, "a line"])
def test_truncated_gold_is_named_and_blocks_no_page(cli, kept):
    first, second = (run["run"] for run in cli(*COMMAND, "--n", "1,2").json)
    cli("eval", "--system", "constant")
    [path] = Path("home/gold").iterdir()
    text = path.read_text()
    path.write_text(text.splitlines(True)[0] if kept == "a line" else text[: int(kept * len(text))])
    page = cli("leaderboard", "--format", "html", "--with-gold")
    assert path.name in page.err and "n=2" in page.out
    for command in (["show", first], ["compare", second, "constant"]):
        assert path.name in cli(*command, status=2).err


@pytest.mark.parametrize(
    "text",
    ["[" * 5000 + "]" * 5000, "{a=" * 5000 + "1" + "}" * 5000, "{" + "a." * 900 + "a=1}"],
    ids=["lists", "tables", "keys"],
)
@pytest.mark.parametrize("file", ["harness.toml", "squares/dataset.toml", "suite.toml"])
def test_deeply_nested_toml_is_refused(cli, file, text):
    Path(file).write_text(f"name = {text}\n")
    command = ["suite", file] if file == "suite.toml" else COMMAND
    assert f"{Path(file).name} nests" in cli(*command, status=2).err


def test_a_sweep_of_300_runs_needs_few_open_files():
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, limits[1]))
    try:
        assert len(harness.evaluate("together", plugin="kept.py", n=range(300))) == 300
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def test_saved_batches_are_listed_no_more_often_for_a_larger_split(monkeypatch):
    listings, listing = [], Path.glob
    monkeypatch.setattr(Path, "glob", lambda path, pattern: listings.append(pattern) or listing(path, pattern))
    counts = []
    for split in ("dev", "train"):
        harness.evaluate("union(frequent, frequent(k=1))", split=split, batch_size=1)
        counts.append(listings.count("*.batch") - sum(counts))
    assert counts[0] == counts[1] > 0


def test_each_metrics_model_is_loaded_once_a_sweep_and_freed_before_the_next():
    alive, events = weakref.WeakSet(), []

    class Model:
        pass

    class First(harness.Metric):
        name = "first"

        class Options(harness.Options):
            model: harness.Checkpoint = "kept.py"

        def score(self, candidates, references):
            if self.options.model not in self.shared:
                gc.collect()
                events.append((self.name, len(alive)))
                self.shared[self.options.model] = self.model = Model()
                alive.add(self.model)
            return [0.0] * len(candidates)

    class Twin(First):
        name = "twin"

    class Second(First):
        name = "second"

    metrics = {"metrics": "first,twin,rouge1,second", "set": {"second.model": "harness.toml"}}
    harness.evaluate("together", plugin=["kept.py", First, Twin, Second], n=[1, 2, 3], keep_models=False, **metrics)
    assert events == [("first", 0), ("second", 0)] and not alive
