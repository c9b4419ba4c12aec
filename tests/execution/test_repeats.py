"""Results that must be kept apart: repeats, edited metrics, gold files of one name, and names that are labels."""

import json
import random
import shutil
from pathlib import Path

import miniature
import pytest

import harness

GUIDED = "dmmcs(alpha=0.6, scoring=cumulative, captioner=vlm, tags=shuffled(tags=gold, seed={seed}))"
SAMPLED = "vlm(temperature=1.5, sample_seed={seed})"
SYSTEMS = [GUIDED, SAMPLED, "shuffled(tags=gold, seed={seed})"]


@pytest.mark.parametrize("system", SYSTEMS)
def test_repeats_equal_their_seeds_run_one_at_a_time(small_systems, tmp_path, system):
    seed = random.Random(system).randrange(100)
    together = [miniature.values_of(run) for run in harness.evaluate(system.format(seed=seed), seeds=3, limit=6)]
    alone = [harness.evaluate(system.format(seed=seed + 1000 * n), limit=6, home=tmp_path / "alone") for n in range(3)]
    assert together == [miniature.values_of(run, tmp_path / "alone") for [run] in alone]
    assert together[0] != together[1] != together[2]


def test_an_edited_subclass_of_a_built_in_metric_gets_another_board():
    source = "from harness.metrics import Rouge1\nclass Half(Rouge1):\n    name = 'half'\n"
    source += "    def score(self, said, gold):\n"
    for run, value in [("one.csv", 0.5), ("other.csv", 0.25)]:
        Path("half.py").write_text(source + f"        return [{value}] * len(said)\n")
        write(run, "left lung", "right kidney")
        write("gold.csv", "a lung", "a kidney")
        harness.score(run, gold="gold.csv", plugin="half.py", metrics="half")
    assert len({row["board"] for row in harness.leaderboard()}) == 2


def write(path, *captions):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text("ID,Caption\n" + "".join(f"{n},{text}\n" for n, text in zip("ab", captions, strict=True)))


def test_gold_files_of_one_name_have_a_board_each_unless_one_is_a_correction_or_a_copy():
    write("run.csv", "left lung", "right kidney")
    write("g1/gold.csv", "left lung", "right liver")
    write("g2/gold.csv", "a lung", "a liver")
    score = lambda gold: harness.score("run.csv", gold=gold, metrics="rouge1")  # noqa: E731
    board = lambda: sorted(row["scores"]["rouge1"] for row in harness.leaderboard())  # noqa: E731
    score("g1/gold.csv"), score("g2/gold.csv")
    assert board() == [0.25, 0.75]
    write("g2/gold.csv", "a lung", "a kidney")
    score("g2/gold.csv"), score(shutil.copytree("g1", "g3") + "/gold.csv")
    assert board() == [0.5, 0.75]


def test_a_name_does_not_hide_the_run_whose_label_it_is(cli, squares):
    [plain] = harness.evaluate("frequent")
    named = cli("eval", "--system", "frequent", "--k", "1", "--name", "frequent", "--json")
    assert plain["run"] in named.err
    refusal = cli("show", "frequent", status=2).err
    assert plain["run"] in refusal and named.json[0]["run"] in refusal


def test_the_threads_of_a_training_are_recorded(small_systems):
    import torch

    [run] = harness.evaluate("cnn_ffnn")
    record = json.loads(Path("home/runs", run["run"], "run.json").read_text())
    assert record["lineage"][0]["threads"] == record["environment"]["threads"] == torch.get_num_threads()
