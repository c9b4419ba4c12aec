"""Repeats over seeds on the board and in `compare`, and corpus scores."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from simulated_seeds import DESIGNS, SEED_EFFECT, estimates, share_called_different, simulate
from stored_runs import noisy, pooled, store, store_seeds

import harness
from harness.boards.statistics.corpus import image_shares
from harness.boards.statistics.over_seeds import estimate_gap
from harness.plugins.pooling import pool


def rows():
    return {row["label"]: row for row in harness.leaderboard()}


def flat(outcome):
    return " ".join(outcome.out.split())


def shifted(*means):
    """Seeds that differ by a constant, so that only the seeds are uncertain in a gap."""
    return [noisy(mean) for mean in means]


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("seed_effect", [SEED_EFFECT / 4, SEED_EFFECT])
def test_equal_systems_with_three_seeds_are_called_different_at_most_6_times_in_100(design, seed_effect):
    assert 0.015 < share_called_different(design, 2000, seed_effect=seed_effect) <= 0.06


@pytest.mark.parametrize("design", DESIGNS[:2])
def test_a_gap_of_the_detectable_size_is_found_about_four_times_in_five(design):
    detectable = np.median([each.detectable for each in estimates(design, 300)])
    assert 0.7 < share_called_different(design, 500, gap=detectable) < 0.93


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 1000), st.floats(0, 0.1), st.floats(0.01, 100))
def test_p_agrees_with_the_interval_whatever_the_order_and_the_scale(seed, gap, scale):
    first, second = simulate(np.random.default_rng(seed), DESIGNS[0], gap)
    estimate = estimate_gap(first, second)
    low, high = estimate.interval
    assert (estimate.p <= 0.05) == (low > 0 or high < 0)
    assert estimate_gap(scale * second[::-1], scale * first).p == pytest.approx(estimate.p, rel=1e-4)


def test_repeats_are_one_row_with_their_mean_and_spread(cli):
    ids = store_seeds("net", shifted(0.20, 0.23, 0.26), name="Ours")
    store("plain", {"rouge1": noisy(0.1)})
    net, plain = rows().values()
    assert (net["run"], net["runs"], net["seeds"], plain["seeds"]) == (ids[0], ids, 3, 1)
    assert (net["scores"], net["spread"]) == ({"rouge1": pytest.approx(0.23)}, {"rouge1": pytest.approx(0.03)})
    assert net["interval"] == pytest.approx(stats.t.interval(0.95, 2, 0.23, 0.03 / 3**0.5), abs=0.001)
    assert plain["p"] == pytest.approx(stats.ttest_1samp([0.20, 0.23, 0.26], 0.1).pvalue, rel=1e-3)
    assert all(text in flat(cli("leaderboard")) for text in ["1 Ours 0.2300±0.0300", "of 3 seeds"])
    assert "0.2300±0.0300 over the seeds: 0.2000, 0.2300, 0.2600" in flat(cli("show", "Ours"))


def test_separate_models_get_welchs_test_and_shared_ones_the_paired_test(cli):
    plain, guided = [0.20, 0.23, 0.26], [0.211, 0.239, 0.270]
    store_seeds("plain", shifted(*plain))
    store_seeds("guided", shifted(*guided), model="plain")
    store_seeds("retrained", shifted(*guided))
    for name, test in {
        "guided": stats.ttest_rel(guided, plain),
        "retrained": stats.ttest_ind(guided, plain, equal_var=False),
    }.items():
        found = cli("compare", name, "plain", "--json").json
        assert found == harness.compare(name, rows()["plain"])
        assert found["rouge1"]["p"] == pytest.approx(test.pvalue, rel=1e-3)
        assert found["rouge1"]["interval"] == pytest.approx(test.confidence_interval(), rel=1e-3)
        assert (found["rouge1"]["seeds"], found["rouge1"]["paired_seeds"]) == ([3, 3], name == "guided")
    assert all(text in flat(cli("compare", "guided", "plain")) for text in ["A is better", "3 seeds are paired"])
    assert "could well be missed" in flat(cli("compare", "retrained", "plain"))


def test_one_seed_of_separately_trained_systems_says_what_it_cannot_tell(cli):
    store_seeds("lucky", shifted(0.3))
    store_seeds("guided", shifted(0.25), model="lucky")
    store_seeds("other", shifted(0.2))
    assert {name: row["seed_untested"] for name, row in rows().items()} == {
        "lucky": False,
        "guided": False,
        "other": True,
    }
    board = flat(cli("leaderboard"))
    assert "2 guided" in board and "3† other" in board and "luckier seed" in board and "is worse" not in board
    assert "luckier seed" in cli("compare", "lucky", "other", "--json").err
    assert "as trained here" in flat(cli("compare", "lucky", "other"))
    assert "same trained model" in flat(cli("compare", "lucky", "guided"))


def test_unequal_numbers_of_seeds(cli):
    ids = store_seeds("many", shifted(0.20, 0.23, 0.26, 0.4))
    store_seeds("few", shifted(0.21, 0.25), model="many")
    store_seeds("once", shifted(0.1))
    paired = cli("compare", "few", "many", "--json")
    assert paired.json["rouge1"]["difference"] == pytest.approx(0.015) and "leaves out 2" in paired.err
    borrowed = cli("compare", "many", "once", "--json")
    assert borrowed.json["rouge1"]["p"] == pytest.approx(
        stats.ttest_ind([0.2, 0.23, 0.26, 0.4], [0.1]).pvalue, rel=1e-3
    )
    assert "once was trained once" in borrowed.err and "seeds" in cli("leaderboard").out.split("\n\n·")[0]
    for pair, difference in [((ids[1], ids[0]), 0.03), ((ids[1], "once", "--single"), 0.13)]:
        found = cli("compare", *pair, "--json").json["rouge1"]
        assert (found["difference"], found["seeds"], found["seed_untested"]) == (
            pytest.approx(difference),
            [1, 1],
            True,
        )


def test_a_damaged_seed_or_one_without_the_metric_is_left_out_of_the_mean(cli, tmp_path):
    table = [{"rouge1": noisy(0.2), "bleu1": noisy(0.1)}, {"rouge1": noisy(0.3)}, {"rouge1": noisy(0.7)}]
    damaged = store_seeds("net", table)[2]
    (tmp_path / "home/runs" / damaged / "predictions.jsonl").write_text("")
    outcome = cli("leaderboard")
    assert damaged in outcome.err and "bleu1: of only 1 of its 2 seeds" in flat(outcome)
    assert rows()["net"]["scores"] == pytest.approx({"rouge1": 0.25, "bleu1": 0.1})


def test_identical_seeds_and_images_left_out_are_no_trouble():
    gapped = np.where(np.arange(200) % 2, np.nan, noisy(0.3))
    store_seeds("a", [gapped] * 3)
    store_seeds("b", [noisy(0.3)] * 3)
    found = harness.compare("a", "b")["rouge1"]
    assert (found["p"], found["interval"], found["ties"], found["detectable"]) == (1, [0, 0], 100, None)


def test_an_interval_over_seeds_stays_among_the_possible_scores():
    store_seeds("net", [[1.0] * 40, [1.0] * 40, [1.0] * 39 + [0.0]])
    assert rows()["net"]["interval"][1] == 1


def counts(seed, rate, images=120):
    """Matches and words. Long captions match less, so the corpus score is far from the mean of the images."""
    random = np.random.default_rng(seed)
    words = np.random.default_rng(0).choice([5, 60], images)
    return np.column_stack([random.binomial(words, np.where(words > 5, rate, 0.9)), words])


def test_a_corpus_score_resamples_its_statistics(cli):
    first, second = counts(1, 0.2), counts(2, 0.2)
    store("a", {"corpus": pooled(first)})
    store("b", {"corpus": pooled(second)})

    def score(images, table=first):
        return table[images, 0].sum() / table[images, 1].sum()

    def gap(ours, theirs):
        both = np.concatenate([first, second])
        return score(ours, both) - score(theirs, both)

    def interval(statistic, *samples):
        found = stats.bootstrap(samples, statistic, paired=True, method="percentile", n_resamples=2000, rng=1)
        return pytest.approx(list(found.confidence_interval), abs=0.003)

    images = np.arange(120)
    swapped = stats.permutation_test((images, images + 120), gap, permutation_type="samples", n_resamples=3000, rng=1)
    found = harness.compare("a", "b")["corpus"]
    assert rows()["a"]["interval"] == interval(score, images)
    assert found["difference"] == pytest.approx(gap(images, images + 120))
    assert found["interval"] == interval(gap, images, images + 120)
    assert 0.05 < found["p"] == pytest.approx(swapped.pvalue, abs=0.03)
    assert found["p"] in [row["p"] for row in rows().values()] and "no interval" not in flat(cli("leaderboard"))
    store("copy", {"corpus": pooled(first)})
    assert harness.compare("a", "copy")["corpus"]["p"] == 1


def test_a_corpus_score_over_seeds():
    tables = [counts(seed, rate) for seed, rate in enumerate([0.2, 0.3, 0.4])]
    store_seeds("net", [{"corpus": pooled(table)} for table in tables])
    totals = [pool("ratio", table.sum(axis=0)) for table in tables]
    assert rows()["net"]["interval"] == pytest.approx(
        stats.t.interval(0.95, 2, np.mean(totals), stats.sem(totals)), abs=0.005
    )
    shares = image_shares("ratio", tables[0])
    resampled = pool("ratio", np.random.default_rng(0).choice(tables[0], (4000, 120)).sum(axis=1))
    assert (shares.mean(), stats.sem(shares)) == (pytest.approx(totals[0]), pytest.approx(resampled.std(), rel=0.05))
