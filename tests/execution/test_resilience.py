"""Kills, full disks, damage and company."""

import contextlib
import errno
import json
import os
import random
import resource
import shutil
import socket
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import pytest
import torch
from miniature import finish, model_folders, start, values_of
from safetensors import safe_open
from safetensors.torch import load_file

import harness

PLUGIN = Path(__file__).parents[1] / "helpers" / "slow_plugin.py"
COMMAND = ["eval", "--system", "steady", "--plugin", PLUGIN, "--metrics", "rouge1,length", "--json"]


def events():
    return Path(os.environ["EVENTS"]).read_text().splitlines()


def batches():
    return [event for event in events() if event.startswith("batch")]


@pytest.fixture
def undisturbed(squares, tmp_path, monkeypatch, cli):
    """Checks a run against the same one made in peace."""
    monkeypatch.setenv("EVENTS", str(tmp_path / "events"))
    [expected] = harness.evaluate("steady", plugin=PLUGIN, metrics="rouge1,length", home="calm")
    (tmp_path / "events").write_text("")

    def check(runs, home=None):
        assert runs == [expected] and values_of(runs[0], home) == values_of(expected, "calm")

    return check


def kill_when(process, ready, delay):
    deadline = time.monotonic() + 300
    while not ready():
        assert process.poll() is None and time.monotonic() < deadline, process.communicate()[1]
        time.sleep(0.002)
    time.sleep(delay)
    process.kill()
    process.communicate()


@pytest.mark.parametrize("point", range(1, 9))
def test_a_kill_in_fitting_predicting_or_scoring_costs_one_batch(undisturbed, cli, point):
    """The eight points are the fit, the load, five batches and the metric."""
    kill_when(start(*COMMAND, PAUSE=0.03), lambda: len(events()) >= point, random.Random(point).uniform(0, 0.05))
    assert [list(row["scores"]) for row in harness.leaderboard()] in ([], [["rouge1", "length"]])
    undisturbed(cli(*COMMAND).json)
    assert len(batches()) <= 5 + 1


@pytest.mark.parametrize(
    "system", ["instructblip(epochs=8, patience=8)", "cnn_ffnn(finetune=true, epochs=8, patience=8)"]
)
def test_killed_training_resumes_to_the_same_weights(small_systems, cli, system):
    harness.evaluate(system, home="calm")
    checkpoints = lambda: list(Path("home/models").glob("*/scratch/last"))  # noqa: E731
    kill_when(start("eval", "--system", system), checkpoints, random.Random(system).uniform(0, 0.1))
    with safe_open(checkpoints()[0], "pt") as file:
        done = len(json.loads(file.metadata()["about"])["losses"])
    assert f"Resuming after epoch {done}" in cli("eval", "--system", system).err
    assert_same_weights("calm", "home", 0)
    assert not checkpoints()


def assert_same_weights(first, second, tolerance):
    ours, theirs = (load_file(next(Path(home, "models").rglob("*.safetensors"))) for home in (first, second))
    torch.testing.assert_close(ours, theirs, atol=tolerance, rtol=0)


def test_two_training_processes_give_the_weights_of_one(small_systems):
    system = "cnn_ffnn(train_batch=47)"
    harness.evaluate(system, home="calm")
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    with socket.create_server(("127.0.0.1", 0)) as probe:
        launch.append(f"--master-port={probe.getsockname()[1]}")
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"}
    done = subprocess.run(
        [*launch, "-m", "harness", "fit", "--system", system],
        capture_output=True,
        text=True,
        env=environment,
        timeout=400,
    )
    assert done.returncode == 0 and done.stderr.count("Fitting cnn_model(") == 1, done.stderr
    assert_same_weights("calm", "home", 2e-3)


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_mixed_precision_trains_and_is_another_model(small_systems, precision):
    harness.evaluate("rephraser(draft=constant, epochs=3)", precision=["fp32", precision])
    losses = [
        json.loads((folder / "state.json").read_text())["validation_losses"] for folder in model_folders("rewriter")
    ]
    assert losses[0] != losses[1] and losses[0] == pytest.approx(losses[1], rel=0.1)
    assert all(each[-1] < each[0] for each in losses)


def test_training_out_of_memory_keeps_the_effective_batch(small_systems, monkeypatch, capfd):
    harness.evaluate("cnn_ffnn", home="calm")
    plain, calls = torch.nn.functional.binary_cross_entropy_with_logits, []

    def cramped(logits, *others, **keywords):
        calls.append(len(logits))
        # The second failure comes after a piece of the batch has added its gradients.
        if len(logits) > 8 or len(calls) == 3:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return plain(logits, *others, **keywords)

    monkeypatch.setattr(torch.nn.functional, "binary_cross_entropy_with_logits", cramped)
    harness.evaluate("cnn_ffnn")
    assert calls[:5] == [16, 8, 8, 4, 4] and "pieces of 4" in capfd.readouterr().err
    assert_same_weights("calm", "home", 2e-3)


def test_predicting_out_of_memory_halves_the_batch(squares):
    sizes = []

    class Hungry(harness.Captioner):
        name = "hungry"

        class Options(harness.Options):
            room: int = 2

        def predict(self, images):
            sizes.append(len(images))
            if len(images) > self.options.room:
                raise torch.OutOfMemoryError("CUDA out of memory.")
            return list(images.ids)

    assert values_of(harness.evaluate(Hungry, batch_size=8)[0]) == [f"dev_{index:03}" for index in range(10)]
    assert sizes == [8, 4, 2, 2, 2, 2, 2]
    with pytest.raises(harness.HarnessError, match="even on one image"):
        harness.evaluate(Hungry, room=0)


def test_a_disk_that_fills_at_any_write_loses_one_batch_at_most(undisturbed, cli, monkeypatch):
    flush, room = os.fsync, [0]

    def filling(descriptor):
        room[0] -= 1
        if room[0] < 0:
            with contextlib.suppress(OSError):
                os.ftruncate(descriptor, 0)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        flush(descriptor)

    monkeypatch.setattr(os, "fsync", filling)
    room[0] = 1000
    cli(*COMMAND)
    writes = 1000 - room[0]
    assert writes > 15
    for allowed in range(writes):
        monkeypatch.setenv("HARNESS_HOME", f"home{allowed}")
        Path(os.environ["EVENTS"]).write_text("")
        room[0] = allowed
        assert "The disk is full" in cli(*COMMAND, status=1).err
        assert harness.leaderboard() == []
        room[0] = 1000
        undisturbed(cli(*COMMAND).json)
        assert len(batches()) <= 5 + 1


def test_a_write_that_the_system_cuts_short_in_training_is_survived(small_systems, cli):
    harness.evaluate("instructblip", home="calm")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, limits[1]))
    try:
        assert "too large" in cli("eval", "--system", "instructblip", status=1).err
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    cli("eval", "--system", "instructblip")
    assert_same_weights("calm", "home", 0)


def test_four_commands_at_once_fit_and_predict_once(undisturbed):
    suffixes = ([], [], ["--suffix", "a"], ["--suffix", "b"])
    processes = [start(*COMMAND, *suffix, PAUSE=0.2, VERSION=1) for suffix in suffixes]
    results = [finish(process) for process in processes]
    assert results[0] == results[1]
    assert events().count("fit") == 1 and set(Counter(batches()).values()) == {3}
    assert len(harness.leaderboard()) == 3


@pytest.mark.parametrize("harm", ["cut", "flip", "delete"])
def test_any_damaged_file_is_rebuilt(undisturbed, cli, harm):
    cli(*COMMAND)
    files = [path for path in sorted(Path("home").rglob("*")) if path.is_file() and path.stat().st_size]
    assert len(files) > 15
    for path in filter(Path.exists, files):
        content = path.read_bytes()
        if harm == "delete":
            path.unlink()
        else:
            path.write_bytes(content[: len(content) // 2] if harm == "cut" else b"\xff" + content[1:])
        if path.parts[1] != "runs":
            shutil.rmtree("home/runs")
        undisturbed(cli(*COMMAND).json)
        assert len(harness.leaderboard()) == 1


@pytest.mark.parametrize("name", ["run.json", "scores.json", "predictions.jsonl"])
def test_a_damaged_run_is_named_and_skipped(squares, cli, name):
    hurt, whole = harness.evaluate("frequent", k=[1, 2])
    path = Path("home/runs", hurt["run"], name)
    path.unlink() if name == "predictions.jsonl" else path.write_text("{")
    outcome = cli("leaderboard", "--format", "json")
    assert [row["run"] for row in outcome.json] == [whole["run"]] and hurt["run"] in outcome.err
    cli("runs", "remove", hurt["run"])
    assert cli("runs").err == ""


def test_one_worker_two_and_a_killed_one_agree(undisturbed, tmp_path):
    undisturbed(finish(start(*COMMAND, "--workers", 1, HARNESS_HOME="one")), "one")
    assert sum(event.startswith("load") for event in events()) == 1

    # Interrupted without workers, resumed with two, of which one dies.
    (tmp_path / "events").write_text("")
    kill_when(start(*COMMAND, PAUSE=0.1), lambda: len(batches()) == 2, 0)
    (tmp_path / "fuse").touch()
    undisturbed(finish(start(*COMMAND, "--workers", 2)))
    assert not (tmp_path / "fuse").exists() and len(batches()) <= 5 + 2 and events().count("score") == 2


def test_a_cluster_agrees_and_has_a_worker_on_each_node_with_cpus(undisturbed, monkeypatch):
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    from ray.cluster_utils import Cluster

    cluster = Cluster()
    try:
        for node, cpus in {"head": 0, "a": 1, "b": 1}.items():
            monkeypatch.setenv("NODE", node)
            cluster.add_node(
                num_cpus=cpus, node_ip_address="127.0.0.1", include_dashboard=False, object_store_memory=10**8
            )
        undisturbed(finish(start(*COMMAND, "--ray-address", cluster.address)))
    finally:
        cluster.shutdown()
    assert sorted(event.split()[2] for event in events() if event.startswith("load")) == ["a", "b"]
