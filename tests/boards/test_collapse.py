"""Distinct and copied captions, and the warning for a run that does not beat the constant caption."""

import json
import shutil

import pytest
from stored_runs import noisy, store, store_seeds, write_dataset, write_rows

import harness

SAID = ["CT of the chest.", "ct of  the chest", "A new one", "MRI of a knee", "Another"]


@pytest.fixture
def scored(cli, tmp_path):
    data = write_dataset(tmp_path / "data", ["a lung"] * 5, [["C1"]] * 5, train=[["C1"]] * 2)
    write_rows(data / "train_captions.csv", "Caption", ["CT of the chest", "MRI of a knee"], "train")
    write_rows(data / "dev_captions.csv", "Caption", ["Another"], "dev")
    cli(
        "score",
        write_rows(tmp_path / "run.csv", "Caption", SAID),
        "--data",
        data,
        "--split",
        "test",
        "--metrics",
        "rouge1",
    )
    return data


def shares():
    [row] = harness.leaderboard()
    return row["distinct"], row["copied"]


def as_release_one_stored_it(home, **record):
    [folder] = (home / "runs").iterdir()
    scores = json.loads((folder / "scores.json").read_text())
    del scores["evaluations"][0]["variety"]
    (folder / "scores.json").write_text(json.dumps(scores))
    (folder / "run.json").write_text(json.dumps(json.loads((folder / "run.json").read_text()) | record))


def test_the_shares_are_shown_and_outlive_the_dataset(cli, scored):
    shutil.rmtree(scored)
    assert shares() == (0.8, 0.6)
    board, shown = (" ".join(cli(*command).out.split()) for command in (["leaderboard", "--all"], ["show", "run"]))
    assert "80% 60%" in board and "--system constant" in board
    assert "distinct 4 captions (80%) copied 3 from train (60%)" in shown


def test_an_older_run_is_counted_from_its_files(scored, tmp_path):
    as_release_one_stored_it(tmp_path / "home")
    moved = scored.rename(tmp_path / "moved")
    assert shares() == (0.8, None)
    moved.rename(scored)
    assert shares() == (0.8, 0.6)


def test_an_older_run_is_not_counted_against_other_training_captions(scored, tmp_path):
    as_release_one_stored_it(tmp_path / "home", learned_from={"train.captions": "since edited"})
    assert shares() == (0.8, None)


def test_a_run_that_does_not_beat_the_constant_caption_is_flagged(cli):
    store("constant", {"bertscore": noisy(0.5), "rouge1": noisy(0.2)})
    store("better", {"bertscore": noisy(0.6, 1), "rouge1": noisy(0.1)})
    store("level", {"bertscore": noisy(0.501, 2), "rouge1": noisy(0.3)})
    store("worse", {"bertscore": noisy(0.4, 3)})
    store_seeds("by_luck", [{"bertscore": noisy(mean)} for mean in (0.58, 0.49, 0.52)])

    def verdicts(**filters):
        return {row["label"]: row["beats_constant"] for row in harness.leaderboard(**filters)}

    assert verdicts() == {"better": True, "by_luck": False, "level": False, "constant": None, "worse": False}
    assert verdicts(system="better,level,worse", sort="rouge1") == {"better": False, "level": True, "worse": None}
    board = " ".join(cli("leaderboard").out.split())
    assert all(text in board for text in ["1 better", "3! level", "4 constant", "! does not beat the constant"])
    assert "does not beat" in cli("leaderboard", "--format", "json").err
    assert "does not beat" in cli("show", "by_luck").out and "does not beat" not in cli("show", "better").out


def test_taggers_have_no_such_columns(cli):
    store("constant", {"f1": noisy(0.5)}, task="concepts")
    store("knn", {"f1": noisy(0.4)}, task="concepts")
    assert not any(text in cli("leaderboard").out for text in ["distinct", "!"])
