"""The test against a first row that its scores picked, patients, and places from plain arrays."""

from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from simulated_boards import ONE_SEED, THREE_SEEDS, false_alarms, power
from stored_runs import noisy, pooled, store, store_seeds

import harness
from harness.boards.statistics.best import tukey_p
from harness.boards.statistics.entries import Entry
from harness.boards.statistics.ranking import Place, rank


def column(key, **filters):
    return {row["label"]: row[key] for row in harness.leaderboard(**filters)}


def places(rows, **settings):
    entries = [Entry([row if isinstance(row, harness.Scores) else harness.Scores(row)]) for row in rows]
    return rank(entries, tie_groups=True, **settings)


def flat(outcome):
    return " ".join(outcome.out.split())


def plain_tukey(scores):
    """Over every pattern of signs. The first row is the best."""

    def apart(one, other, signs):
        gaps = scores[one] - scores[other]
        return np.abs(signs @ gaps) / (np.linalg.norm(gaps) or 1)

    signs, left, p = np.array(list(product([1, -1], repeat=scores.shape[1]))), list(range(len(scores))), {}
    for rival in sorted(left[1:], key=lambda row: -apart(0, row, signs[0])):
        largest = np.max([apart(*pair, signs) for pair in combinations(left, 2)], axis=0)
        p[rival] = max([np.mean(largest >= apart(0, rival, signs[0]) - 1e-9), *p.values()])
        left.remove(rival)
    return [p[row] for row in sorted(p)]


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 1000), st.integers(2, 6), st.booleans())
def test_tukeys_test_equals_its_definition(seed, runs, discrete):
    random = np.random.default_rng(seed)
    scores = random.normal(random.normal(size=(runs, 1)), 1, (runs, 10))
    scores = np.rint(scores) if discrete else scores
    scores = scores[np.argsort(-scores.sum(axis=1))]
    assert tukey_p(scores[0] - scores[1:]) == pytest.approx(plain_tukey(scores), abs=0.02)


def test_the_last_row_gets_the_p_of_the_studentised_range():
    scores = np.random.default_rng(1).normal(size=(8, 3000))
    scores += np.linspace(0.075, 0, 8)[:, None] - scores.mean(axis=1, keepdims=True)
    expected = stats.studentized_range.sf(0.075 * 3000**0.5, 8, np.inf)
    assert 0.02 < tukey_p(scores[0] - scores[1:])[-1] == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("kind", ONE_SEED + THREE_SEEDS)
def test_equal_systems_seldom_get_a_loser_and_a_worse_one_is_found(kind):
    """Holm's correction over the rivals gave one on 13% of such boards. benchmarks/false_alarms.py has more."""
    systems, boards = (5, 150) if kind in (*THREE_SEEDS, "macro") else (10, 300)
    assert false_alarms(kind, systems, boards, flips=399) <= 0.075
    assert power(kind, systems, 10, 0.6 if kind == "macro" else 0.25, flips=1999) == 1


@pytest.mark.parametrize("kind", ["mean", "corpus", "gapped", "seeds"])
def test_the_board_covers_the_choice_of_its_first_row_and_compare_does_not(cli, kind):
    """The last of ten trails by 2.9 standard errors: enough for one pair or nine, and not for 45."""
    for index, mean in enumerate(np.linspace(0.5145, 0.5, 10)):
        scores = noisy(mean, seed=index)
        if kind == "seeds":
            store_seeds(f"run{index}", [scores] * 3)
        elif kind == "corpus":
            store(f"run{index}", {"rouge1": pooled(np.column_stack([scores, np.ones(200)]))})
        else:
            store(f"run{index}", {"rouge1": np.append(scores, np.nan if kind == "gapped" and index else mean)})
    assert harness.compare("run0", "run9")["rouge1"]["p"] < 0.05 / 9 < 0.05 < column("p")["run9"] < 0.3
    assert "every pair of the 10 runs" in flat(cli("leaderboard"))


def test_a_noisy_or_far_row_does_not_blur_two_similar_ones():
    best = noisy(0.6)
    store("best", {"rouge1": best})
    store("sibling", {"rouge1": best - noisy(0.02, seed=1) / 50})
    store("noisy", {"rouge1": 10 * noisy(0.059, seed=2)})
    store_seeds("far", [noisy(mean, seed=3) for mean in (0.1, 0.11, 0.12)])
    for shown in ("best,sibling,noisy", None):
        p = column("p", system=shown)
        assert p["sibling"] < 0.01 and p["noisy"] > 0.5 and p.get("far", 0) < 0.01


def test_a_row_that_is_better_on_the_shared_images_is_not_called_worse(cli):
    store("picky", {"rouge1": np.append(noisy(0.7, images=100), [np.nan] * 100)})
    store("whole", {"rouge1": np.append(noisy(0.8, images=100), np.zeros(100))})
    assert column("p") == {"picky": None, "whole": 1}
    assert all(text in flat(cli("leaderboard")) for text in ["0.7000 (50%)", "both its runs cover"])


@pytest.mark.parametrize("kind", ["mean", "corpus", "seeds"])
def test_copies_of_a_patients_image_add_no_certainty(cli, kind):
    """Four copies of each image, scattered, give what the images alone give."""
    patients = np.random.default_rng(0).permutation(np.repeat(np.arange(60), 4))

    def fill(images, **fields):
        for index, label in enumerate("abc"):
            scores = [noisy(0.5 - 0.012 * index, 3 * index + seed, 60)[images] for seed in range(3)]
            # One run was scored before the dataset named its patients.
            own = {name: value for name, value in fields.items() if name != "groups" or label != "b"}
            if kind == "seeds":
                store_seeds(label, scores, **own)
            else:
                entry = pooled(np.column_stack([scores[0], np.ones(len(images))])) if kind == "corpus" else scores[0]
                store(label, {"rouge1": entry}, **own)

    fill(np.arange(60), split="dev")
    fill(patients, groups=patients.tolist())
    fill(patients, split="valid")
    for system in (None, "b"):
        alone, grouped = (harness.leaderboard(split=split, system=system) for split in ("dev", "test"))
        for ours, theirs in zip(alone, grouped, strict=True):
            assert (ours["patients"], theirs["patients"]) == (None, 60)
            assert [theirs["p"], *theirs["interval"]] == pytest.approx([ours["p"], *ours["interval"]], abs=2e-4)
    alone, grouped, naive = (harness.compare("a", "b", split=split)["rouge1"] for split in ("dev", "test", "valid"))
    for key in ("p", "interval", "detectable"):
        assert grouped[key] == pytest.approx(alone[key], abs=2e-4)
    assert naive["p"] < grouped["p"]
    for command in (["leaderboard"], ["compare", "a", "b"], ["show", "b"]):
        assert "resample the 60 patients" in flat(cli(*command, "--split", "test"))


@pytest.mark.parametrize("entry", [noisy(0.5, images=3), pooled([[1, 2], [2, 3], [1, 5]])])
def test_one_patient_has_no_interval(entry):
    store("a", {"rouge1": entry}, groups=[0, 0, 0])
    store("b", {"rouge1": entry}, groups=[0, 0, 0])
    assert (column("interval"), column("p")["b"]) == ({"a": None, "b": None}, 1)
    assert harness.compare("a", "b")["rouge1"]["interval"] is None


@pytest.mark.parametrize("direction", [1, -1])
def test_places_of_arrays_are_those_of_a_board(direction):
    scores = np.array([noisy(mean, seed) for seed, mean in enumerate([0.3, 0.5, 0.499, 0.301, 0.1, 0.5])]) * direction
    patients = [f"patient {index // 2}" for index in range(200)]
    for index, row in enumerate(scores):
        fields = {"higher_is_better": direction > 0}
        store(f"run{index}", {"rouge1": (row, fields)}, groups=[image // 2 for image in range(200)])
    found = places(scores, patients=patients, higher_is_better=direction > 0)
    assert [(place.rank, place.tie_group) for place in found] == [(5, 2), (1, 1), (3, 1), (4, 2), (6, 3), (1, 1)]
    for row, place in zip(sorted(harness.leaderboard(), key=lambda row: row["label"]), found, strict=True):
        expected = [row["scores"]["rouge1"], row["rank"], row["p"], *row["interval"]]
        assert [place.value, place.rank, place.p, *place.interval] == pytest.approx(expected)


def test_places_of_corpus_scores_and_of_rows_without_a_score():
    nothing = Place(None, None, None, None, None)
    assert places(np.array([[np.nan, np.nan], [0.5, np.nan]])) == [nothing, Place(0.5, 1, None, None, 1)]
    assert (places(np.zeros((0, 5))), places(np.zeros((1, 0)))) == ([], [nothing])
    low, high = places(
        [harness.Scores.pooled("ratio", rows * 20) for rows in ([[1, 10], [9, 30]], [[5, 10], [15, 30]])]
    )
    assert (low.value, low.tie_group, high.value, high.tie_group) == (0.25, 2, 0.5, 1)
