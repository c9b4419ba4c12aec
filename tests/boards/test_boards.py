"""Which runs share a board, how they rank, and what is marked."""

import shutil
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from stored_runs import PLUGIN, noisy, store, write_dataset, write_rows

import harness


def column(key, **filters):
    return {row["label"]: row[key] for row in harness.leaderboard(**filters)}


def flat(outcome):
    return " ".join(outcome.out.split())


def test_ranks_intervals_and_tests(cli):
    best = noisy(0.62)
    store("best", {"rouge1": best})
    store("copy", {"rouge1": best})
    store("close", {"rouge1": noisy(0.619, seed=1)})
    store("far", {"rouge1": noisy(0.5, seed=2)})
    assert column("rank") == {"best": 1, "copy": 1, "close": 3, "far": 4}
    p = column("p")
    assert (p["best"], p["copy"], p["far"]) == (None, 1, 0.0001)
    assert p["close"] > 0.5
    margin = 1.96 * best.std() / len(best) ** 0.5
    assert column("interval")["best"] == pytest.approx([0.62 - margin, 0.62 + margin], abs=0.001)
    assert all(start in flat(cli("leaderboard")) for start in ["1 best", "1≈ copy", "3≈ close", "4 far"])
    assert cli("leaderboard", "--format", "json").json == harness.leaderboard()


def test_a_small_gap_is_real_when_it_holds_on_most_images(cli):
    store("a", {"rouge1": noisy(0.62)})
    store("b", {"rouge1": noisy(0.62) - noisy(0.002, seed=1) / 100})
    store("c", {"rouge1": noisy(0.62) - noisy(0.05, seed=1) / 1000})
    assert column("p")["b"] > 0.05 > column("p")["c"]
    assert all(score in cli("leaderboard").out for score in ["0.62000", "0.61998", "0.61995"])


@settings(max_examples=10, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.integers(0, 3), min_size=1, max_size=6))
def test_a_rank_is_one_more_than_the_number_of_better_runs(tmp_path, means):
    shutil.rmtree(tmp_path / "home", ignore_errors=True)
    for index, mean in enumerate(means):
        store(f"run{index}", {"rouge1": noisy(mean / 10, index, images=20)})
    assert column("rank") == {f"run{i}": 1 + sum(other > mean for other in means) for i, mean in enumerate(means)}


def test_results_are_seeded_and_follow_the_runs(tmp_path):
    store("a", {"rouge1": noisy(0.6)})
    store("b", {"rouge1": noisy(0.595, seed=1)})
    first = harness.leaderboard()
    shutil.rmtree(tmp_path / "home" / "cache")
    assert harness.leaderboard() == first == harness.leaderboard()
    store("b", {"rouge1": noisy(0.3, seed=1)}, limit=None)
    assert column("p") == {"a": None, "b": 0.0001}


def test_runs_that_saw_too_much_or_too_little_are_set_apart(cli):
    store("honest", {"rouge1": noisy(0.2)}, split="dev", learned_from={"train.captions": "x"})
    store("seer", {"rouge1": noisy(0.9)}, split="dev", oracle=True)
    store("gaps", {"rouge1": noisy(0.8)}, split="dev", missing=3)
    store("fitted", {"rouge1": noisy(0.7)}, split="dev", learned_from={"dev.captions": "y"})
    assert list(column("rank").items()) == [("honest", 1), ("seer", None), ("gaps", None), ("fitted", None)]
    assert set(column("p").values()) == {None}
    table = flat(cli("leaderboard"))
    assert all(text in table for text in ["– seer [oracle]", "– gaps [partial]", "– fitted [tuned]", "3 of 200"])
    store("fitted", {"rouge1": noisy(0.7)}, split="valid", learned_from={"valid.captions": "y"})
    assert "1 fitted [tuned]" in flat(cli("leaderboard", "--split", "valid"))


@pytest.mark.parametrize(
    ("scores", "other", "told_by"),
    [
        ({"rouge1": (noisy(0.5), {"signature": "rouge1|numbers:words|v:1"})}, {}, "rouge1 numbers:words"),
        ({"rouge1": noisy(0.5)}, {"gold": ["corrected"] * 200}, "gold labels"),
        ({"rouge1": noisy(0.5, images=50)}, {}, "50 images"),
        ({"rouge1": noisy(0.5)}, {"image_ids": [f"x{i}" for i in range(200)]}, "image ids"),
        ({"rouge1": noisy(0.5)}, {"protocol": "clef2024"}, "clef2024"),
        ({"rouge1": noisy(0.5)}, {"split": "dev"}, "dev"),
        ({"rouge1": noisy(0.5)}, {"dataset": "roco"}, "roco"),
    ],
)
def test_only_like_is_ranked_with_like(scores, other, told_by):
    store("a", {"rouge1": noisy(0.6)})
    store("b", scores, **other)
    assert column("rank") == {"a": 1, "b": 1}
    assert told_by in column("board")["b"] != column("board")["a"]


def test_a_run_with_few_metrics_does_not_join_two_signatures():
    for label in ("a", "b"):
        store(label, {"bertscore": (noisy(0.6), {"signature": f"bertscore|model:{label}"}), "rouge1": noisy(0.2)})
    store("c", {"rouge1": noisy(0.3)})
    rows = harness.leaderboard()
    assert sorted((row["label"], row["rank"]) for row in rows) == [("a", 1), ("b", 1), ("c", None)]


def test_a_run_appears_once_on_each_of_its_boards():
    store("a", {"rouge1": noisy(0.2)})
    store("a", {"bleu1": noisy(0.1)})
    store("a", {"rouge1": noisy(0.2)}, protocol="clef2024")
    store("a", {"rouge1": noisy(0.2)}, protocol="clef2024", limit=5000)
    found = [(row["protocol"], sorted(row["scores"])) for row in harness.leaderboard()]
    assert found == [("clef2024", ["rouge1"]), ("quick", ["bleu1", "rouge1"])]


def test_a_missing_primary_metric_is_an_empty_cell_with_its_reason(cli):
    unavailable = {"bertscore": "Download the model."}
    store("a", {"rouge1": noisy(0.2)}, ranking=["bertscore", "rouge1"], unavailable=unavailable)
    assert column("ranked_by") == {"a": "rouge1"}
    assert column("unavailable") == {"a": unavailable}
    table = flat(cli("leaderboard"))
    assert "Ranked by rouge1, because no run has bertscore" in table
    assert "bertscore: empty. Download the model." in table
    assert "no run has bertscore" in cli("leaderboard", "--format", "json").err


def test_totals_have_no_interval_and_left_out_images_are_skipped(cli):
    for label, mean in (("a", 0.6), ("b", 0.3)):
        gapped = np.where(np.arange(200) % 2, np.nan, noisy(mean))
        store(label, {"bleu1": (noisy(mean), {"is_mean": False, "unconfirmed": True}), "rouge1": gapped})
    assert column("interval") == column("p") == {"a": None, "b": None}
    assert "bleu1*" in cli("leaderboard").out
    assert "no interval or test" in flat(cli("leaderboard"))
    assert column("interval", sort="rouge1")["a"] == pytest.approx([0.59, 0.61], abs=0.01)
    assert column("p", sort="rouge1")["b"] == 0.0001


def test_sorting_and_filters(cli, tmp_path):
    store("a", {"rouge1": noisy(0.3), "bleu1": noisy(0.1)}, dataset_path=str(tmp_path / "folder"))
    store("b", {"rouge1": noisy(0.2), "bleu1": noisy(0.2)})
    store("c", {"f1": noisy(0.5)}, task="concepts", split="dev", dataset="other")
    (tmp_path / "harness.toml").write_text('split = "valid"\ndata = "elsewhere"')
    assert column("rank", sort="bleu1") == {"b": 1, "a": 2, "c": 1}
    assert column("rank", system="b,c") == {"b": 1, "c": 1}
    assert list(column("rank", data="folder")) == list(column("rank", data="toy")) == ["a", "b"]
    assert list(column("rank", task="concepts")) == list(column("rank", split="dev")) == ["c"]
    assert "Did you mean bleu1?" in cli("leaderboard", "--sort", "bleu", status=2).err
    assert "Choose from: dev, test" in cli("leaderboard", "--split", "tset", status=2).err
    assert "Choose from: a, b, c" in cli("leaderboard", "--system", "knn", status=2).err
    assert "Did you mean markdown?" in cli("leaderboard", "--format", "mardown", status=2).err


def test_an_empty_workspace_says_how_to_start(cli, tmp_path):
    assert "harness eval" in cli("leaderboard").err
    assert cli("leaderboard", "--format", "json").json == []
    cli("leaderboard", "--out", "board.md", status=2)
    assert list(tmp_path.iterdir()) == []


def test_the_workspace_can_be_named(tmp_path):
    store("a", {"rouge1": noisy(0.3)})
    (tmp_path / "home").rename(tmp_path / "moved")
    assert list(column("rank", home=tmp_path / "moved")) == ["a"]
    (tmp_path / "harness.toml").write_text('home = "moved"')
    assert list(column("rank")) == ["a"]


def test_alpha_is_chosen_on_dev_and_never_on_test(cli):
    for alpha, dev, test in [(0.1, 0.5, 0.9), (0.2, 0.6, 0.4), (0.3, 0.4, 0.8)]:
        store("dmmcs", {"rouge1": noisy(dev)}, alpha=alpha, split="dev")
        store("dmmcs", {"rouge1": noisy(test)}, alpha=alpha)
        store("unchosen", {"rouge1": noisy(test)}, alpha=alpha)
    store("dmmcs(alpha=0.1, reduce=mean)", {"rouge1": noisy(0.3)}, alpha=0.1, options={"reduce": "mean"})
    store("dmmcs", {"rouge1": noisy(0.2)}, alpha="auto")
    store("dmmcs", {"rouge1": noisy(0.7)}, alpha=0.4, split="dev")
    assert column("dev", split="test", best_alpha=True) == {
        "dmmcs(alpha=0.2)": pytest.approx(0.6),
        "dmmcs(alpha=0.1, reduce=mean)": None,
        "dmmcs(alpha=auto)": None,
    }
    table = flat(cli("leaderboard", "--best-alpha"))
    assert "unchosen is left out: it has no dev score" in table
    assert "dmmcs is better on dev with α = 0.4" in table
    assert "optimistic" in table


def test_dev_stands_beside_test_only_for_the_same_system_and_signature():
    store("same", {"rouge1": noisy(0.3)}, split="dev")
    store("retrained", {"rouge1": noisy(0.3)}, split="dev", learned_from={"train.captions": "old"})
    store("signed", {"rouge1": (noisy(0.3), {"signature": "rouge1|v:2"})}, split="dev")
    for label in ("same", "retrained", "signed"):
        store(label, {"rouge1": noisy(0.2)}, learned_from={"train.captions": "new"})
    assert column("dev", split="test") == {"same": pytest.approx(0.3), "retrained": None, "signed": None}


def test_a_run_on_older_data_is_stale():
    store("old", {"rouge1": noisy(0.3)}, learned_from={"train.captions": "1"}, pictures="1")
    store("tagger", {"rouge1": noisy(0.3)}, learned_from={"train.concepts": "1"})
    store("new", {"rouge1": noisy(0.2)}, learned_from={"train.captions": "2"}, pictures="2")
    stale = {"stale": "a later run saw other train captions, test images"}
    assert column("marks") == {"old": stale, "tagger": {}, "new": {}}


def test_an_edited_plugin_or_run_file_is_stale_until_it_runs_again(cli, tmp_path):
    data = write_dataset(tmp_path / "data", ["ct scan", "left lung"], [["C0040405"]] * 2)
    plugin, file = tmp_path / "mine.py", write_rows(tmp_path / "run.csv", "Caption", ["ct", "lung"])
    plugin.write_text(PLUGIN)
    where = ["--data", data, "--split", "test", "--metrics", "rouge1"]
    cli("eval", "--system", "echo", "--plugin", plugin, *where)
    cli("score", file, *where)
    plugin.write_text(PLUGIN, newline="\r\n")
    assert column("marks") == {"echo": {}, "run": {}}
    assert "echo(alpha=0.1)" in cli("leaderboard").out
    plugin.write_text(PLUGIN.replace("ct scan", "mri scan"))
    write_rows(file, "Caption", ["ct scan", "lung"])
    assert column("marks")["echo"] == {"stale": "mine.py changed after it ran"}
    assert "run [stale]" in cli("leaderboard").out
    cli("score", file, *where)
    plugin.unlink()
    assert column("marks") == {"echo": {}, "run": {}}
    assert column("scores")["run"] == {"rouge1": pytest.approx(5 / 6)}


def test_a_damaged_run_is_named_and_skipped(cli, tmp_path):
    store("a", {"rouge1": noisy(0.2)})
    damaged = store("b", {"rouge1": noisy(0.3)})
    next((tmp_path / "home" / "runs" / damaged / "scores").iterdir()).write_text("0.9")
    outcome = cli("leaderboard", "--format", "json")
    assert [(row["label"], row["rank"]) for row in outcome.json] == [("a", 1)]
    assert damaged in outcome.err


def test_the_table_needs_no_heavy_library():
    store("a", {"rouge1": noisy(0.2)})
    store("b", {"rouge1": noisy(0.3)})

    def imported():
        command = [sys.executable, "-X", "importtime", "-m", "harness", "leaderboard"]
        log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        return {line.rpartition("|")[2].strip() for line in log.splitlines()} & {
            "torch",
            "scipy",
            "matplotlib",
            "numpy",
        }

    assert imported() == {"numpy"}
    assert imported() == set()
