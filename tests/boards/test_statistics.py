"""Intervals and tests, against scipy and plain implementations."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import harness
from harness.boards.statistics.comparing import compare
from harness.boards.statistics.entries import Entry
from harness.boards.statistics.means import bootstrap_intervals, flips_for, holm, randomisation_p
from harness.boards.statistics.ranking import rank

seeded = settings(max_examples=25, deadline=None, derandomize=True, database=None)


def scipy_p(differences, resamples):
    return stats.permutation_test(
        (differences,), np.mean, permutation_type="samples", n_resamples=resamples, rng=np.random.default_rng(1)
    ).pvalue


@pytest.mark.parametrize("draw", ["normal", "exponential", "random"])
def test_intervals_agree_with_scipy(draw):
    values = getattr(np.random.default_rng(2), draw)(size=300)
    expected = stats.bootstrap((values,), np.mean, method="percentile", rng=np.random.default_rng(3))
    tolerance = 0.2 * expected.standard_error
    assert bootstrap_intervals(values[None])[0] == pytest.approx(expected.confidence_interval, abs=tolerance)


def test_intervals_cover_the_true_mean_95_times_in_100():
    low, high = bootstrap_intervals(np.random.default_rng(4).normal(0.6, 0.1, (2000, 200))).T
    assert 0.93 < np.mean((low < 0.6) & (high > 0.6)) < 0.965


def test_images_left_out_do_not_count_as_zero():
    values = np.random.default_rng(5).normal(0.8, 0.1, 400)
    values[::2] = np.nan
    expected = stats.bootstrap((values[1::2],), np.mean, method="percentile", rng=np.random.default_rng(3))
    assert bootstrap_intervals(values[None])[0] == pytest.approx(expected.confidence_interval, abs=0.002)


def test_fewer_than_two_images_have_no_interval():
    intervals = bootstrap_intervals(np.array([[0.5, np.nan, np.nan], [np.nan] * 3, [0.5, 0.5, 0.5]]))
    assert np.isnan(intervals[:2]).all()
    assert intervals[2].tolist() == [0.5, 0.5]


@pytest.mark.parametrize("shift", [0, 0.05, 0.1, 0.2])
def test_p_agrees_with_scipy(shift):
    differences = np.random.default_rng(6).normal(shift, 1, 300)
    assert randomisation_p(differences[None])[0] == pytest.approx(scipy_p(differences, 20_000), abs=0.02)


@seeded
@given(st.lists(st.sampled_from([0, 0.1, -0.1, 0.2, 1 / 3, -1 / 3, 2 / 3, 1]), min_size=2, max_size=10))
def test_p_of_tied_scores_agrees_with_the_exact_test(differences):
    thirtieths = np.rint(np.array(differences) * 30)
    assert randomisation_p(np.array([differences], float))[0] == pytest.approx(scipy_p(thirtieths, np.inf), abs=0.02)


def test_identical_runs_give_p_of_one():
    assert randomisation_p(np.zeros((3, 500))).tolist() == [1, 1, 1]


@pytest.mark.parametrize("scores", ["continuous", "discrete"])
def test_equal_systems_are_told_apart_5_times_in_100(scores):
    random = np.random.default_rng(7)
    one, other = (
        random.beta(2, 5, (2, 2000, 200)) if scores == "continuous" else random.integers(7, size=(2, 2000, 200)) / 6
    )
    assert 0.035 < np.mean(randomisation_p(one - other) <= 0.05) < 0.065


def test_holm_keeps_a_family_of_equal_systems_at_5_in_100():
    p = randomisation_p(np.random.default_rng(8).normal(size=(5000, 60))).reshape(1000, 5)
    assert 0.03 < np.mean([holm(family).min() <= 0.05 for family in p]) < 0.07


@seeded
@given(st.lists(st.floats(0, 1), min_size=1, max_size=12))
def test_holm_equals_its_definition(p):
    expected = [min(1, max((len(p) - i) * q for i, q in enumerate(sorted(p)) if q <= own)) for own in p]
    assert holm(p).tolist() == pytest.approx(expected)


def test_the_corrected_level_is_reachable_on_a_large_board():
    assert all(count / (flips_for(count) + 1) < 0.05 for count in (1, 99, 600, 5000))
    assert holm(randomisation_p(np.ones((600, 40)), flips_for(600))).max() < 0.05


def test_many_runs_on_few_images_need_little_memory_and_get_the_same_results():
    values = np.random.default_rng(9).normal(size=(3000, 20))
    tracemalloc.start()
    p, intervals = randomisation_p(values, 30_000), bootstrap_intervals(values)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 150e6
    assert p[:3] == pytest.approx(randomisation_p(values[:3], 30_000), abs=1e-4)
    assert intervals[:3] == pytest.approx(bootstrap_intervals(values[:3]), abs=1e-6)


@seeded
@given(st.integers(0, 1000), st.integers(2, 70))
def test_a_result_depends_on_neither_direction_nor_the_other_runs(seed, images):
    values = np.random.default_rng(seed).normal(size=(3, images))
    assert randomisation_p(values)[1] == pytest.approx(randomisation_p(-values[1:2])[0], abs=2e-4)
    assert bootstrap_intervals(values)[1] == pytest.approx(bootstrap_intervals(values[1:2])[0], abs=1e-6)


@pytest.mark.parametrize("patients", [None, [index // 3 for index in range(90)]])
def test_sparse_statistics_give_what_dense_ones_give(patients):
    random = np.random.default_rng(0)
    tables = (random.random((5, 90, 8)) < 0.3) * np.tile([1.0, 8.0], 4)
    tables[..., 1::2] += 8 * tables[..., 0::2]
    tables[:, 0, -1] += 8

    def entries(as_rows):
        scores = [replace(harness.Scores.pooled("macro", table), statistics=as_rows(table)) for table in tables]
        return [Entry(scores[:1]), Entry(scores[1:2]), Entry(scores[2:3]), Entry(scores[2:])]

    def results(found):
        gaps = [compare(found[0], other, patients=patients) for other in found[1:]]
        tested = [*rank(found[:3], patients=patients), *rank(found, patients=patients), *gaps]
        return [found[0].on(range(40)).value, *(number for each in tested for number in [each.p, *each.interval])]

    sparse = entries(lambda table: [{str(at): value for at, value in enumerate(row) if value} for row in table])
    assert results(sparse) == pytest.approx(results(entries(np.ndarray.tolist)))
