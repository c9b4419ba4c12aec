"""`harness compare` and `harness show`."""

import shlex
import shutil

import numpy as np
import pytest
from scipy import stats
from stored_runs import AWKWARD, PLUGIN, noisy, store, write_dataset

import harness


@pytest.mark.parametrize(("scale", "lowest"), [(1e-9, 0), (1, 0), (1e4, 0.5)])
@pytest.mark.parametrize(("shift", "same"), [(4e-8, True), (1e-5, False)])
def test_rounding_is_a_tie_everywhere_and_a_small_real_gap_is_not(cli, scale, lowest, shift, same):
    scores = scale * np.append(noisy(0.85, images=199), lowest)
    store("a", {"bertscore": scores + scale * shift})
    store("b", {"bertscore": scores})
    found = cli("compare", "a", "b", "--json").json["bertscore"]
    assert (found["wins"], found["ties"], found["p"]) == ((0, 200, 1) if same else (200, 0, 0.0001))
    second = harness.leaderboard()[1]
    assert (second["rank"], second["p"]) == (1 if same else 2, found["p"])
    assert cli("leaderboard", "--format", "markdown").out.count("**") == (4 if same else 2)


def test_an_outlier_hides_no_other_gap(cli):
    store("a", {"size": [1e12, 2, 2]})
    store("b", {"size": [1e12, 1, 1]})
    assert cli("compare", "a", "b", "--json").json["size"]["wins"] == 2


def test_compare_agrees_with_scipy(cli):
    one, other = noisy(0.61), noisy(0.6, seed=1)
    other[:10] = one[:10]
    store("a", {"rouge1": one, "bleu1": one})
    store("b", {"rouge1": other, "bleu1": one})
    found = cli("compare", "a", "b", "--json").json
    gaps, random = one - other, np.random.default_rng(0)
    p = stats.permutation_test((gaps,), np.mean, permutation_type="samples", rng=random).pvalue
    interval = stats.bootstrap((gaps,), np.mean, method="percentile", rng=random).confidence_interval
    about_seeds = {"seeds": [1, 1], "paired_seeds": False, "seed_untested": False}
    assert found["rouge1"] == about_seeds | {
        "detectable": pytest.approx(2.8 * stats.sem(gaps), rel=0.01),
        "difference": pytest.approx(gaps.mean()),
        "p": pytest.approx(p, abs=0.015),
        "interval": pytest.approx(list(interval), abs=0.001),
        "wins": (gaps > 0).sum(),
        "ties": 10,
        "losses": (gaps < 0).sum(),
    }
    tied = {"difference": 0, "p": 1, "interval": [0, 0], "wins": 0, "ties": 200, "losses": 0, "detectable": None}
    assert found["bleu1"] == about_seeds | tied
    assert found["rouge1"]["p"] == harness.leaderboard()[1]["p"]
    assert cli("compare", "b", "a", "--json").json["rouge1"]["difference"] == -found["rouge1"]["difference"]


def test_compare_gives_a_verdict_and_the_images_that_changed_most(cli):
    store("a", {"rouge1": [0.5, 0.9, 0.6, 0.1, 0.5]}, values=AWKWARD, synthetic=True)
    store("b", {"rouge1": [0.5] * 5}, values=AWKWARD[::-1], synthetic=True)
    summary, gains, losses = cli("compare", "a", "b", "--examples", "1").out.split("Where ")
    assert all(part in summary for part in ["synthetic", "cannot be told apart", "2/2/1"])
    assert all(part in gains for part in ["test_1", "+0.4000", "gold of test_1", AWKWARD[1], AWKWARD[3]])
    assert "test_2" not in gains
    assert all(part in losses for part in ["test_3", "-0.4000"])
    store("c", {"rouge1": noisy(0.2)})
    store("d", {"rouge1": noisy(0.3)}, oracle=True)
    assert all(part in cli("compare", "c", "d").out for part in ["B is better than A", "d [oracle]"])


def test_compare_leaves_out_what_cannot_be_compared(cli):
    for label, mean in (("a", 0.3), ("b", 0.2)):
        signed, total = (noisy(mean), {"signature": label}), (noisy(mean), {"is_mean": False})
        gapped = np.where(np.arange(200) < 50, np.nan, mean)
        store(label, {"bertscore": signed, "bleu1": total, "rouge1": gapped, f"only_{label}": noisy(mean)})
    outcome = cli("compare", "a", "b", "--json")
    assert list(outcome.json) == ["bleu1", "rouge1"]
    assert (outcome.json["bleu1"]["difference"], outcome.json["bleu1"]["p"]) == (pytest.approx(0.1), None)
    assert (outcome.json["rouge1"]["difference"], outcome.json["rouge1"]["wins"]) == (pytest.approx(0.1), 150)
    assert all(part in outcome.err for part in ["signatures differ", "only_b is left out", "the 150 images"])
    assert "no interval or test" in " ".join(cli("compare", "a", "b").out.split())


@pytest.mark.parametrize(
    ("scores", "other", "message"),
    [
        ({"rouge1": noisy(0.2)}, {"split": "dev"}, "predict different things"),
        ({"rouge1": noisy(0.2)}, {"gold": ["corrected"] * 200}, "different gold labels"),
        ({"bleu1": noisy(0.2)}, {}, "share no metric"),
    ],
)
def test_runs_of_different_boards_are_refused(cli, scores, other, message):
    store("a", {"rouge1": noisy(0.3)})
    store("b", scores, **other)
    assert message in cli("compare", "a", "b", status=2).err


def test_runs_are_found_by_id_or_name(cli):
    ids = {split: store("dmmcs", {"rouge1": noisy(0.3)}, split=split, alpha=0.1) for split in ("dev", "test")}
    assert all(run in cli("show", "dmmcs", status=2).err for run in ids.values())
    assert ids["dev"] in cli("show", "dmmcs(alpha=0.1)", "--split", "dev").out
    assert ids["test"] in cli("show", ids["test"][:6]).out
    assert "not dev" in cli("show", ids["test"], "--split", "dev", status=2).err
    assert "no run 'knn'" in cli("show", "knn", status=2).err
    store("dmmcs", {"rouge1": noisy(0.4)}, alpha=0.1, sources={"edited.py": "0"})
    assert "superseded" in cli("show", ids["test"]).out


def test_show_gives_the_best_and_worst_examples_as_text(cli):
    store(AWKWARD[1], {"rouge1": [0.2, np.nan, 0.9, 0.1, 0.5]}, values=AWKWARD, gold=AWKWARD[::-1])
    head, best, worst = cli("show", AWKWARD[1], "--examples", "2").out.split(" by rouge1")
    assert all(part in head for part in [AWKWARD[1], "rouge1|v:1", "0.4250"])
    assert best.index("test_2") < best.index("test_4")
    assert worst.index("test_3") < worst.index("test_0")
    assert all(text in best + worst for text in AWKWARD)


def test_the_shown_command_reproduces_the_run(cli, tmp_path):
    data = write_dataset(tmp_path / "my data", ["ct scan 2", "left lung"], [["C0040405"]] * 2)
    (tmp_path / "mine.py").write_text(PLUGIN)
    where = ["--data", data, "--split", "test", "--metrics", "rouge1", "--numbers", "words"]
    made = cli("eval", "--system", "echo", "--plugin", "mine.py", *where, "--json").json
    shown = cli("show", "echo(alpha=0.1)").out
    assert all(part in shown for part in ["Options", "Lineage", "numbers:words", "synthetic"])
    shutil.rmtree(tmp_path / "home")
    assert cli(*shlex.split(shown.splitlines()[-1])[1:], "--json").json == made
