"""A model that is scored at several training steps is one row, chosen on a validation split."""

import io

import numpy as np
import pytest
from stored_runs import noisy, store

import harness


def store_curve(split, means, name="ours", **fields):
    return {
        step: store(name, {"rouge1": noisy(mean, step)}, split=split, step=step, **fields)
        for step, mean in means.items()
    }


def shown(split):
    return [
        (row["label"], row["step"], row["steps"], row["step_chosen_on"]) for row in harness.leaderboard(split=split)
    ]


def flat(outcome):
    return " ".join(outcome.out.split())


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("validation", ["valid", "dev"])
def test_the_validation_split_chooses_whatever_test_says(seed, validation):
    on_validation, on_test = (
        dict(zip([0, 10, 20, 30], each, strict=True)) for each in np.random.default_rng(seed).random((2, 4))
    )
    store_curve(validation, on_validation)
    store_curve("test", on_test)
    best = max(on_validation, key=on_validation.get)
    assert shown("test") == shown(validation) == [("ours", best, 4, validation)]
    assert harness.leaderboard(split="test")[0]["scores"]["rouge1"] == pytest.approx(on_test[best])


def test_without_a_validation_split_the_last_step_is_shown(cli):
    store_curve("test", {1: 0.2, 2: 0.9, 10: 0.3})
    assert shown("test") == [("ours", 10, 3, None)]
    assert all(text in flat(cli("leaderboard")) for text in ["ours [step 10]", "last of its 3 steps", "--split valid"])


def test_the_notes_say_where_the_choice_flatters_or_is_missing(cli):
    store_curve("valid", {1: 0.2, 2: 0.9, 3: 0.3})
    store_curve("test", {1: 0.5, 3: 0.4})
    assert shown("test") == [("ours", 3, 3, "valid")]
    assert "valid prefers step 2" in flat(cli("leaderboard", "--split", "test"))
    assert "best of 3 steps on valid by rouge1. Its score here is therefore optimistic" in flat(cli("leaderboard"))


def test_a_lower_score_wins_where_lower_is_better():
    for step, mean in {1: 0.5, 2: 0.2, 3: 0.4}.items():
        store("ours", {"errors": (noisy(mean), {"higher_is_better": False})}, split="valid", step=step)
    assert shown("valid") == [("ours", 2, 3, "valid")]


def test_training_again_leaves_out_the_later_steps_of_the_old_model():
    store_curve("valid", {1: 0.2, 2: 0.3, 3: 0.9, 4: 0.8})
    store_curve("valid", {1: 0.4, 2: 0.5}, values=["other words"] * 200)
    assert shown("valid") == [("ours", 2, 2, "valid")]


def test_a_name_means_the_chosen_step_and_an_id_its_own(cli):
    ids = store_curve("valid", {1: 0.2, 2: 0.9, 3: 0.3})
    store("knn", {"rouge1": noisy(0.4)}, split="valid")
    assert harness.compare("ours", "knn")["rouge1"]["difference"] == pytest.approx(0.5)
    assert harness.compare(ids[3], "knn")["rouge1"]["difference"] == pytest.approx(-0.1)
    assert np.mean([row["scores"]["rouge1"] for row in harness.predictions("ours")]) == pytest.approx(0.9)
    assert "superseded" not in cli("show", ids[1]).out
    assert [row["run"] for row in harness.leaderboard({"run": ids[1]})] == [ids[2]]


def test_plot_draws_the_curve_and_rings_the_chosen_step(tmp_path):
    store_curve("valid", {100: 0.2, 200: 0.9, 300: 0.3})
    store("knn", {"rouge1": noisy(0.4)}, split="valid")
    figure = harness.plot(harness.leaderboard(), out="curve.svg")
    [axes] = figure.axes
    assert axes.lines[0].get_xydata() == pytest.approx(np.array([[100, 0.2], [200, 0.9], [300, 0.3]]))
    assert axes.collections[0].get_offsets().tolist() == [[200, pytest.approx(0.9)]]
    assert axes.get_xlabel() == "step" and ">ours<" in (tmp_path / "curve.svg").read_text("utf-8")
    assert io.BytesIO(figure._repr_png_()).read(4) == b"\x89PNG"
