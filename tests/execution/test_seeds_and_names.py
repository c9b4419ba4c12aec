"""Repeats with other seeds, names, and sweeps inside an expression."""

import json
from pathlib import Path

import miniature
import pytest
from seeded_plugin import PLUGIN

import harness


@pytest.fixture(autouse=True)
def project(squares):
    Path("mine.py").write_text(PLUGIN)
    with Path("harness.toml").open("a") as file:
        file.write('plugin = ["mine.py"]\n')


def record(run):
    return json.loads(Path("home/runs", run["run"], "run.json").read_text())


def seeds_of(run):
    return [part["options"]["seed"] for part in record(run)["lineage"] if part["system"] == "dice"]


def predicted(run):
    return Path("home/runs", run["run"], "predictions.jsonl").read_text()


def states(cli):
    return {row["run"]: row["state"] for row in cli("runs", "--json").json}


@pytest.mark.parametrize("system", ["lucky", "hiding", "union(lucky(seed=1), lucky(seed=2))", "shuffled(tags=hiding)"])
def test_every_seeded_part_is_reseeded_and_the_first_repeat_is_the_plain_run(cli, system):
    [plain] = harness.evaluate(system)
    runs = cli("eval", "--system", system, "--seeds", "3", "--json").json
    assert runs[0] == plain and len({run["run"] for run in runs}) == 3
    assert [(run["repeat"], run["seed_group"], run["label"]) for run in runs] == [
        (repeat, plain["run"], plain["label"]) for repeat in range(3)
    ]
    seeds = [seed for run in runs for seed in seeds_of(run)]
    assert len(set(seeds)) == len(seeds) == len(miniature.model_folders("dice")) == 3 * len(seeds_of(plain))
    assert set(states(cli).values()) == {"current"}
    again = cli(*record(runs[2])["command"], "--json")
    assert again.json == runs and "Fitting" not in again.err


def test_a_repeat_equals_the_system_with_that_seed_written_out(cli):
    repeat = cli("eval", "--system", "lucky(seed=5)", "--seeds", "2", "--json").json[1]
    by_hand = cli("eval", "--system", "lucky(seed=1005)", "--json")
    assert predicted(by_hand.json[0]) == predicted(repeat) and "Fitting" not in by_hand.err
    assert repeat["options"]["seed"] == 1005 and by_hand.json[0]["repeat"] == 0


def test_a_system_with_nothing_seeded_says_so_and_runs_once(cli):
    outcome = cli("eval", "--system", "frequent", "--k", "1,2", "--seeds", "3", "--json")
    assert len(outcome.json) == 2 and outcome.err.count("runs once") == 1
    for count in ("0", "many", "1,2"):
        assert "seeds cannot be" in cli("eval", "--system", "lucky", "--seeds", count, status=2).err


def test_the_mean_and_spread_are_printed(cli):
    scores = [run["scores"]["f1"] for run in cli("eval", "--system", "lucky", "--seeds", "3", "--json").json]
    mean = sum(scores) / 3
    spread = (sum((score - mean) ** 2 for score in scores) / 2) ** 0.5
    assert spread > 0 and f"f1={mean:.4f}±{spread:.4f}" in cli("eval", "--system", "lucky", "--seeds", "3").out


def test_an_edit_supersedes_all_repeats_and_hands_the_name_on(cli):
    old = cli("eval", "--system", "lucky", "--seeds", "2", "--name", "ours", "--json").json
    Path("mine.py").write_text(PLUGIN + "# edited")
    [new] = harness.evaluate("lucky")
    assert states(cli) == {run["run"]: "superseded" for run in old} | {new["run"]: "current"}
    assert new["name"] == "ours" and new["run"] in cli("show", "ours").out
    assert [run["name"] for run in cli("eval", "--system", "lucky", "--seeds", "2", "--json").json] == ["ours"] * 2
    assert harness.evaluate("lucky", split="test")[0]["name"] == "ours"
    cli("runs", "rename", old[1]["run"], "first try")
    assert old[0]["run"] in cli("show", "first try").out
    assert cli("runs", "remove", "first try").out.split()[1::2] == [run["run"] for run in old]


def test_a_suite_takes_seeds_and_names(cli):
    Path("suite.toml").write_text(
        '[[run]]\nsystem = "lucky"\nname = "A"\nk = [1, 2]\n[[run]]\nsystem = "hiding"\nseeds = 1\n'
        '[[run]]\nsystem = "frequent"\nname = "B"\n[[run]]\nsystem = "frequent(k=1)"\nname = "B"\n'
    )
    outcome = cli("suite", "suite.toml", "--seeds", "2", "--json", status=2)
    assert [(run["name"], run["repeat"]) for run in outcome.json] == [
        ("A (k=1)", 0), ("A (k=2)", 0), ("A (k=1)", 1), ("A (k=2)", 1), (None, 0), ("B", 0),
    ]  # fmt: skip
    assert "Two systems are given the name 'B'" in outcome.err


def test_a_name_works_wherever_an_id_does_and_changes_no_id(cli):
    [plain] = harness.evaluate("frequent")
    [named] = cli("eval", "--system", "frequent", "--name", " Most  common, (3) ", "--json").json
    assert named == plain | {"name": "Most common, (3)"}
    [by_id] = harness.evaluate(f"union(lucky, {plain['run']})")
    assert harness.evaluate('union(lucky, "Most common, (3)")') == [by_id]
    cli("runs", "rename", "Most common, (3)", "beef")
    assert harness.evaluate("union(lucky, beef)") == harness.evaluate("union(lucky, stored(beef))") == [by_id]
    assert cli("compare", "beef", by_id["run"], "--json").json == (
        cli("compare", plain["run"], by_id["run"], "--json").json
    )
    cli("submit", "beef", "--out", "sent.csv")
    assert "Did you mean beef?" in cli("show", "beefs", status=2).err
    cli("runs", "rename", "beef", "")
    assert harness.evaluate("frequent") == [plain]


def test_a_name_is_refused_before_any_work_if_it_is_taken_or_unusable(cli):
    [first] = cli("eval", "--system", "frequent", "--name", "ours", "--json").json
    assert f"rename {first['run']}" in cli("eval", "--system", "lucky", "--name", "ours", status=2).err
    for name in ("", " ", "a\x1b[2J", "x" * 121, "abc123", "\udc80"):
        assert "name" in cli("eval", "--system", "lucky", "--name", name, status=2).err
    assert not miniature.model_folders("dice")
    [second] = harness.evaluate("lucky")
    assert "belongs to frequent" in cli("runs", "rename", second["run"], "ours", status=2).err


def test_scored_files_are_named_in_their_order(cli):
    for name in ("a", "b"):
        cli("submit", harness.evaluate("frequent")[0]["run"], "--out", f"{name}.csv")
    assert "once for each file" in cli("score", "a.csv", "b.csv", "--name", "A", status=2).err
    runs = cli("score", "a.csv", "b.csv", "--name", "A", "--name", "B", "--json").json
    assert [(run["label"], run["name"]) for run in runs] == [("a", "A"), ("b", "B")]
    assert harness.score(["a.csv", "b.csv"]) == runs


def test_an_option_named_like_a_general_flag_is_written_in_the_expression(cli):
    assert 'as "own(name=x)"' in cli("eval", "--system", "own", "--name", "x", status=2).err
    [run] = cli("eval", "--system", "own(name=x, seeds=[1,2])", "--json").json
    assert (run["name"], run["label"]) == (None, "own(name=x, seeds=[1, 2])")


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["frequent(k=[1,2])"], ["frequent(k=1)", "frequent(k=2)"]),
        (["frequent(k=[1,2])", "--k", "4"], ["frequent(k=4)"]),
        (
            ["union(frequent(k=[1,2]), lucky(k=[1,3]))"],
            [f"union(frequent(k={a}), lucky(k={b}))" for a in "12" for b in "13"],
        ),
        (
            ["shuffled", "--tags", "union(frequent(k=[1,3]))"],
            ["shuffled(tags=union(frequent(k=1)))", "shuffled(tags=union(frequent))"],
        ),
        (
            ["shuffled(tags=[lucky, frequent([1,2])])"],
            [f"shuffled(tags={t})" for t in ("lucky", "frequent(k=1)", "frequent(k=2)")],
        ),
        (["union(own(seeds=[1,2], sizes=[3,4]))"], ["union(own(seeds=[1, 2], sizes=[3, 4]))"]),
        (["union(own(sizes=[[1],[2,3]]))"], ["union(own(sizes=[1]))", "union(own(sizes=[2, 3]))"]),
        (['union(own(name="[a, b]"))'], ['union(own(name="[a, b]"))']),
    ],
)
def test_a_list_is_a_sweep_at_any_depth(cli, arguments, expected):
    runs = cli("eval", "--system", *arguments, "--json").json
    assert [run["label"] for run in runs] == expected
    assert runs == [harness.evaluate(label)[0] for label in expected]


def test_the_names_of_a_nested_sweep_hold_its_values(cli):
    runs = cli("eval", "--system", "union(lucky(k=[1,2]), frequent)", "--name", "both", "--json").json
    assert [run["name"] for run in runs] == ["both (lucky.k=1)", "both (lucky.k=2)"]
    huge = f"lucky(k={list(range(101))})"
    assert "10,201 runs" in cli("eval", "--system", f"union({huge}, {huge})", status=2).err


def test_a_predict_only_option_changes_the_run_and_not_the_model(cli):
    runs = harness.evaluate("cut", keep=[2, 1], extra=["lucky", None])
    assert len({run["run"] for run in runs}) == 4 and predicted(runs[1]) != predicted(runs[3]) != predicted(runs[2])
    assert len(miniature.model_folders("cut")) == 1
    harness.evaluate("cut", row=1)
    cli("cache", "prune", "--models")
    assert len(miniature.model_folders("cut")) == 2
