"""Rows that learned from the split, images without a reference, imported scores, and rows that cannot be called."""

import numpy as np
import pytest
from stored_runs import noisy, store, store_seeds

import harness


def flat(outcome):
    return " ".join(outcome.out.split())


@pytest.mark.parametrize(("overlap", "rank"), [(1, 1), (2, 1), (3, None), (200, None)])
def test_overlap_is_marked_with_its_count_and_unranked_above_one_percent(cli, overlap, rank):
    store("leaky", {"rouge1": noisy(0.8)}, overlap=overlap)
    store("clean", {"rouge1": noisy(0.2)})
    rows = {row["label"]: row for row in harness.leaderboard()}
    assert (rows["leaky"]["rank"], list(rows["leaky"]["marks"]), rows["clean"]["marks"]) == (rank, ["overlap"], {})
    assert all(text in flat(cli("leaderboard")) for text in ["leaky [overlap]", f"{overlap} of 200 images"])
    assert f"{overlap} of 200 images" in flat(cli("compare", "leaky", "clean"))


def test_a_model_that_may_have_learned_dev_is_marked_in_every_format(cli):
    store("mine", {"rouge1": noisy(0.7)}, split="dev", may_have_learned_split=True)
    for form in ("table", "markdown", "latex", "csv", "json", "html"):
        assert "maybe seen" in flat(cli("leaderboard", "--format", form))


def test_images_without_a_reference_are_counted(cli):
    store("a", {"rouge1": noisy(0.7)}, without_reference=14)
    assert harness.leaderboard()[0]["without_reference"] == 14
    for command in (["leaderboard"], ["leaderboard", "--format", "latex"], ["show", "a"], ["paper", "methods"]):
        assert any("14" in sentence and "reference" in sentence for sentence in flat(cli(*command)).split(". "))


def test_an_imported_score_is_marked_only_where_it_is_shown(cli):
    for name, mean in {"a": 0.5, "b": 0.4}.items():
        store(name, {"rouge1": noisy(mean), "green": (noisy(mean), {"imported": True})})
    assert harness.leaderboard()[0]["imported"] == ["green"]
    for command in (["leaderboard"], ["compare", "a", "b"]):
        assert all(text in flat(cli(*command)) for text in ["green‡", "‡ imported"])
    assert "imported" not in cli("leaderboard", "--columns", "rouge1").out
    assert "imported" in cli("paper", "methods").out


def test_a_row_below_a_worse_one_is_undecided_and_not_tied(cli):
    best = noisy(0.5)
    store("best", {"rouge1": best})
    store("level", {"rouge1": noisy(0.499, seed=1)})
    store("worse", {"rouge1": best - np.abs(noisy(0.01, seed=2)) / 4})
    store_seeds("unsteady", [noisy(mean, seed=3) for mean in (0.42, 0.46, 0.5)])
    assert [row["verdict"] for row in harness.leaderboard()] == [None, "tied", "worse", "undecided"]
    table = flat(cli("leaderboard"))
    assert all(text in table for text in ["2≈ level", "3 worse", "4? unsteady", "undecided, not tied", "its seeds"])
