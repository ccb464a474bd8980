import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from polar_tf.statistics.accuracy import (
    OutOfFoldPredictions,
    compute_sample_weights,
    estimate_balanced_accuracy,
)


def make_random_predictions(seed, account_count=40, signal=0.5):
    rng = np.random.default_rng(seed)
    account_indices = np.repeat(np.arange(account_count), rng.integers(1, 30, account_count))
    labels = (account_indices % 4 == 0).astype(int)
    account_effects = rng.normal(size=account_count)[account_indices]
    return OutOfFoldPredictions(
        account_indices,
        labels,
        signal * (2 * labels - 1) + account_effects + rng.normal(size=len(account_indices)),
    )


def test_estimate_weights_accounts_and_groups_equally():
    account_indices = np.array([0] * 100 + [1, 2, 2, 3, 4])
    labels = (account_indices >= 3).astype(int)
    scores = np.array([-1.0] * 100 + [1, -1, 1, 1, 1])
    estimate = estimate_balanced_accuracy(OutOfFoldPredictions(account_indices, labels, scores))
    assert estimate.group_accuracy == (0.5, 1.0)
    assert estimate.accuracy == 0.75
    assert estimate.predicted_share == (0.25, 0.75)
    assert (estimate.account_counts, estimate.example_count) == ((3, 2), 105)


@pytest.mark.parametrize("signal", [-0.5, 0, 1.5])
def test_interval_and_p_value_follow_the_documented_formulas(signal):
    predictions = make_random_predictions(1, signal=signal)
    is_correct = (predictions.scores > 0) == predictions.labels
    groups = [
        [
            is_correct[predictions.account_indices == i].mean()
            for i in np.unique(predictions.account_indices[predictions.labels == g])
        ]
        for g in (0, 1)
    ]
    a = np.mean([np.mean(x) for x in groups])
    v = sum((np.var(x, ddof=1) + 0.2 / len(x)) / len(x) for x in groups) / 4
    z = (a - 0.5) / math.sqrt(v)
    f, b = 1 + 4 / (4 + max(z, 0)), sum(1 / len(x) for x in groups) / 4
    floor, limit = sum(0.2 / len(x) ** 2 for x in groups) / 4, 1.96**2 * f * b
    c = max(1.96**2 * f * v / (a * (1 - a) + floor / b), limit**2 / (limit + 2 * a * (1 - a)))
    half_width = math.sqrt(c * a * (1 - a) + c**2 / 4)
    estimate = estimate_balanced_accuracy(predictions)
    expected = (a + c / 2 - half_width) / (1 + c), (a + c / 2 + half_width) / (1 + c)
    assert estimate.interval == pytest.approx(expected, abs=1e-5)
    assert estimate.p_value == pytest.approx(stats.norm.sf(z / math.sqrt(2)))


def test_tied_scores_count_as_half_correct():
    account_indices = np.arange(20)
    estimate = estimate_balanced_accuracy(
        OutOfFoldPredictions(account_indices, account_indices % 2, np.zeros(20))
    )
    assert estimate.group_accuracy == estimate.predicted_share == (0.5, 0.5)


def test_perfect_accuracy_has_nonzero_interval_width():
    account_indices = np.arange(20)
    low, high = estimate_balanced_accuracy(
        OutOfFoldPredictions(account_indices, account_indices % 2, account_indices % 2 - 0.5)
    ).interval
    assert (low, high) == (pytest.approx(0.812, abs=1e-3), 1)


def estimate_from_errors(error_counts, labels, example_count):
    """Returns the interval for accounts with these errors in `example_count` examples each."""
    account_indices = np.repeat(np.arange(len(labels)), example_count)
    is_correct = np.tile(np.arange(example_count), len(labels)) >= error_counts[account_indices]
    scores = np.where(is_correct == labels[account_indices], 1.0, -1.0)
    predictions = OutOfFoldPredictions(account_indices, labels[account_indices], scores)
    return np.array(estimate_balanced_accuracy(predictions).interval)


def test_lower_bound_barely_moves_from_100_to_99_7_percent():
    labels, error_counts = np.arange(76) % 2, np.eye(76, dtype=int)[0]
    perfect, almost = (estimate_from_errors(n * error_counts, labels, 5)[0] for n in (0, 1))
    assert 0 < perfect - almost < 0.005


@given(st.integers(0, 10**6), st.integers(10, 20), st.integers(1, 4))
def test_interval_is_continuous_and_monotonic_near_100_percent(seed, group_size, ratio):
    rng = np.random.default_rng(seed)
    labels = (np.arange(group_size * (1 + ratio)) < group_size).astype(int)
    weights = rng.integers(1, 3, len(labels)) * (rng.random(len(labels)) < rng.random())
    scales = (0, 1, 2, 4, 8, 16, 32, 64)
    bounds = np.array([estimate_from_errors(x * weights, labels, 200) for x in scales])
    assert (np.diff(bounds, axis=0) <= 1e-12).all()
    # The first step changes each account's accuracy by at most 0.01.
    assert np.abs(bounds[1] - bounds[0]).max() <= 0.01


def test_duplicate_accounts_of_one_person_do_not_narrow_interval():
    original = make_random_predictions(2)
    account_indices = np.concatenate([original.account_indices + 1000 * copy for copy in range(5)])
    labels, scores, person_indices = (
        np.tile(x, 5) for x in (original.labels, original.scores, original.account_indices)
    )
    clustered = estimate_balanced_accuracy(
        OutOfFoldPredictions(account_indices, labels, scores, person_indices)
    )
    assert clustered.interval == pytest.approx(estimate_balanced_accuracy(original).interval)
    assert np.ptp(
        estimate_balanced_accuracy(OutOfFoldPredictions(account_indices, labels, scores)).interval
    ) < 0.6 * np.ptp(clustered.interval)


@given(st.integers(0, 10**6), st.floats(-9, 9))
def test_interval_contains_estimate_and_ignores_row_and_label_order(seed, signal):
    predictions = make_random_predictions(seed, signal=signal)
    estimate = estimate_balanced_accuracy(predictions)
    assert 0 <= estimate.interval[0] <= estimate.accuracy <= estimate.interval[1] <= 1
    order = np.random.default_rng(seed).permutation(len(predictions.scores))
    mirrored = OutOfFoldPredictions(
        predictions.account_indices, 1 - predictions.labels, -predictions.scores
    ).select_rows(order)
    assert estimate_balanced_accuracy(mirrored).interval == pytest.approx(estimate.interval)


@pytest.mark.parametrize(
    ("account_indices", "labels", "scores", "message"),
    [
        ([0, 1, 2, 3], [0, 0, 1, 1], [1, np.nan, 1, 1], "finite"),
        ([0, 1, 2, 3], [0, 0, 1, 2], [1, 1, 1, 1], "0 or 1"),
        ([0, 1, 2, 3], [0, 0, 1, 1], [1, 1, 1], "one length"),
        ([0, 1, 1, 3], [0, 0, 1, 1], [1, 1, 1, 1], "one label"),
        ([0, 1, 2, 3], [0, 0, 0, 1], [1, 1, 1, 1], "two test people"),
    ],
)
def test_invalid_predictions_raise_value_error(account_indices, labels, scores, message):
    with pytest.raises(ValueError, match=message):
        estimate_balanced_accuracy(
            OutOfFoldPredictions(np.array(account_indices), np.array(labels), np.array(scores))
        )


def test_sample_weights_balance_accounts_and_groups():
    predictions = make_random_predictions(3)
    weights = compute_sample_weights(predictions.account_indices, predictions.labels)
    assert weights.mean() == pytest.approx(1)
    expected = np.where(np.arange(40) % 4 == 0, 1 / 20, 1 / 60)
    assert np.bincount(predictions.account_indices, weights) / weights.sum() == pytest.approx(
        expected
    )


def test_select_rows_and_concatenate_preserve_every_array():
    rows = np.arange(6)
    predictions = OutOfFoldPredictions(rows // 2, rows // 4, rows - 2.5, rows // 4, 10 + rows)
    parts = [predictions.select_rows(rows >= 4), predictions.select_rows(rows < 1)]
    for name, array in vars(OutOfFoldPredictions.concatenate(parts)).items():
        assert array.tolist() == getattr(predictions, name)[[4, 5, 0]].tolist()
