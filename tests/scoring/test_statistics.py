import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg, stats

from unhiss.scoring.statistics import estimate, frechet_distance, paired_difference


def test_the_interval_agrees_with_scipy():
    values = np.random.default_rng(1).exponential(size=200)
    theirs = stats.bootstrap([values], np.mean, method="percentile", rng=np.random.default_rng(2))
    ours = estimate(values)
    assert (ours.low, ours.high) == pytest.approx(theirs.confidence_interval, abs=0.015)


def test_the_interval_covers_the_truth_95_times_in_100():
    samples = np.random.default_rng(0).normal(size=(400, 100))
    assert 0.92 < np.mean([found.low <= 0 <= found.high for found in map(estimate, samples)]) < 0.975


@given(st.lists(st.floats(-100, 100), min_size=1, max_size=12))
def test_the_interval_lies_round_the_mean_and_within_the_values(values):
    found = estimate(values)
    assert np.all(np.diff([min(values), found.low, found.mean, found.high, max(values)]) >= -1e-9)


def test_weights_give_errors_over_words():
    assert estimate([1 / 2, 0 / 8], [2, 8]).mean == 0.1


def test_pairing_finds_a_gain_that_separate_intervals_hide():
    rng = np.random.default_rng(0)
    before = rng.normal(3, 0.7, 824)
    after = before + rng.normal(0.02, 0.05, 824)
    assert estimate(after).low < estimate(before).high
    gain, loss = paired_difference(after, before), paired_difference(before, after)
    assert not gain.is_tie and gain.p_value < 0.002
    assert (gain.low, gain.high) == pytest.approx((-loss.high, -loss.low))
    same = paired_difference(before, before)
    assert same.is_tie and same.p_value == 1


def test_frechet_distance_equals_the_textbook_formula():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(50, 6)), rng.normal(0.5, 2, size=(70, 6))
    first, second = np.cov(a.T), np.cov(b.T)
    expected = np.sum((a.mean(0) - b.mean(0)) ** 2) + np.trace(
        first + second - 2 * linalg.sqrtm(first @ second)
    )
    assert frechet_distance(a, b) == pytest.approx(expected.real)


def test_frechet_distance_holds_with_fewer_clips_than_dimensions():
    few = np.random.default_rng(0).normal(size=(4, 512))
    assert frechet_distance(few, few) == pytest.approx(0, abs=1e-9)
    assert frechet_distance(few, few + 1) == pytest.approx(512)
