"""`--choose-on`, and scoring stored runs when their labels arrive."""

import json
import shutil
from pathlib import Path
from statistics import fmean

import pytest
import stored_runs

import harness

PLUGIN = """
import harness

class Dice(harness.Tagger):
    name = "dice"
    class Options(harness.Options):
        side: int = 1
        seed: int = 0
    def predict(self, images):
        import random
        return [[f"C000000{random.Random(f'{self.options} {i}').randint(1, 4)}"] for i in images.ids]

class Misses(harness.Metric):
    name, task, higher_is_better = "misses", "concepts", False
    def score(self, candidates, references):
        return [len(set(gold) - set(said)) for said, gold in zip(candidates, references.concepts)]
"""


@pytest.fixture(autouse=True)
def project(squares):
    Path("mine.py").write_text(PLUGIN)
    with Path("harness.toml").open("a") as file:
        file.write('plugin = ["mine.py"]\n')


def on(cli, split):
    return [run for run in cli("runs", "--json").json if run["split"] == split]


@pytest.mark.parametrize(("metric", "best"), [("f1", max), ("misses", min)])
@pytest.mark.parametrize("seeds", [1, 3])
def test_only_the_best_on_dev_runs_on_test(cli, metric, best, seeds):
    by = ["--choose-by", metric] * (metric != "f1")
    flags = ["--side", "1,2,3,4,5", "--seeds", seeds, "--split", "test", "--choose-on", "dev", *by, "--json"]
    chosen, tried = cli("eval", "--system", "dice", *flags).json, on(cli, "dev")
    means = {n: fmean(run["scores"][metric] for run in tried if run["options"]["side"] == n) for n in range(1, 6)}
    assert len(tried) == 5 * seeds and len(set(means.values())) > 1
    assert [(run["options"]["side"], run["chosen_from"]) for run in chosen] == [(best(means, key=means.get), 5)] * seeds
    assert [run["run"] for run in on(cli, "test")] == [run["run"] for run in chosen]


def test_each_entry_of_a_suite_is_a_method_and_an_oracle_is_no_rival(cli):
    entries = ['"frequent"\nk = [1, 2, 3]', '"dice"', '"shuffled"\ntags = ["frequent(k=1)", "frequent(k=2)", "gold"]']
    Path("own.toml").write_text('choose_on = "dev"\n' + "".join(f"[[run]]\nsystem = {each}\n" for each in entries))
    steps = cli("suite", "own.toml", "--split", "test", "--dry-run", "--json").json
    assert [step["state"] for step in steps if step["split"] == "test"] == ["to predict"] * 2 + ["to choose"] * 2
    runs = cli("suite", "own.toml", "--split", "test", "--json").json
    assert [(run["system"], run["oracle"], run["chosen_from"]) for run in runs] == [
        ("frequent", False, 3),
        ("dice", False, None),
        ("shuffled", False, 2),
        ("shuffled", True, None),
    ]
    assert len(on(cli, "dev")) == 5


def test_python_chooses_too_and_a_useless_request_is_explained(cli):
    [run] = harness.evaluate("frequent", k=[1, 2], split="test", choose_on="dev")
    assert run["chosen_from"] == 2
    sweep = ["eval", "--system", "frequent", "--k", "1,2"]
    assert "--split test" in cli(*sweep, "--choose-on", "dev").err
    assert "--choose-on dev" in cli(*sweep, "--choose-on", "test", status=2).err
    assert "--choose-on dev" in cli(*sweep, "--choose-by", "f1", status=2).err
    assert "f1" in cli(*sweep, "--split", "test", "--choose-on", "dev", "--choose-by", "f2", status=2).err


@pytest.fixture
def unlabelled(squares):
    """A run on test before its labels are there, whose system then stops working."""
    for task in ("captions", "concepts"):
        shutil.move(squares / f"test_{task}.csv", f"test_{task}.csv")
    runs = harness.evaluate("dice", split="test", seeds=2, name="ours")
    assert [run["scores"] for run in runs] == [{}, {}]
    Path("mine.py").write_text(PLUGIN.replace("import random", "raise SystemExit"))
    return runs


def expected_f1(run):
    rows = map(json.loads, Path("home/runs", run["run"], "predictions.jsonl").read_text().splitlines())
    gold = dict(line.split(",") for line in Path("test_concepts.csv").read_text().splitlines()[1:])
    pairs = [(row["value"], gold[row["id"]]) for row in rows]
    return harness.score_concepts(*zip(*pairs, strict=True), "f1")["f1"]


def test_a_run_is_scored_when_its_labels_arrive(cli, squares, unlabelled):
    assert "--gold" in cli("score", "ours", status=2).err
    shutil.copy("test_concepts.csv", squares)
    scored = cli("score", "ours", "--json").json
    assert [run["scores"]["f1"] for run in scored] == pytest.approx(list(map(expected_f1, unlabelled)))
    assert [row["name"] for row in harness.leaderboard(split="test")] == ["ours"]


def test_an_imported_run_is_scored_against_a_gold_file_in_any_order(cli, unlabelled, monkeypatch):
    expected = list(map(expected_f1, unlabelled))
    cli("export", "ours", "--out", "runs.zip")
    monkeypatch.setenv("HARNESS_HOME", "organizer")
    cli("import", "runs.zip")
    header, *rows = Path("test_concepts.csv").read_text().splitlines()
    Path("gold.csv").write_text("\n".join([header, *reversed(rows)]))
    for _ in range(2):
        assert [run["scores"]["f1"] for run in harness.score("ours", gold="gold.csv")] == pytest.approx(expected)
    [row] = harness.leaderboard()
    assert (row["split"], row["scores"]["f1"]) == ("test", pytest.approx(fmean(expected)))
    Path("gold.csv").write_text("\n".join([header, *rows, "stranger,C0000001"]))
    assert "stranger" in cli("score", "ours", "--gold", "gold.csv", status=2).err


@pytest.mark.parametrize("metric", ["rouge1", "facts"])
def test_a_board_finds_dev_whatever_the_metric_reads(squares, metric):
    Path("echo.py").write_text(stored_runs.PLUGIN)
    runs = {
        split: harness.evaluate("echo", plugin="echo.py", alpha=[0, 0.5], split=split, metrics=metric)
        for split in ("dev", "test")
    }
    best = max(runs["dev"], key=lambda run: run["scores"][metric])
    [row] = harness.leaderboard(split="test", choose_on="dev")
    assert (row["label"], row["dev"]) == (best["label"], best["scores"][metric])
