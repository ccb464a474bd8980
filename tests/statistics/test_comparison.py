import numpy as np
import pytest

from polar_tf.statistics.accuracy import OutOfFoldPredictions, estimate_balanced_accuracy
from polar_tf.statistics.comparison import compute_paired_difference, estimate_change

ACCOUNT_INDICES = np.repeat(np.arange(200), 50)
LABELS = ACCOUNT_INDICES % 2
ACCOUNT_EFFECTS = 2 * np.random.default_rng(0).normal(size=200)[ACCOUNT_INDICES]


def make_predictions(signal, seed, first_account=0):
    noise = np.random.default_rng(seed).normal(size=len(ACCOUNT_INDICES))
    return OutOfFoldPredictions(
        ACCOUNT_INDICES + first_account, LABELS, signal * (2 * LABELS - 1) + ACCOUNT_EFFECTS + noise
    )


def test_paired_difference_is_significant_despite_overlapping_intervals():
    better, worse = make_predictions(1.2, 1), make_predictions(1.0, 2)
    assert (
        estimate_balanced_accuracy(better).interval[0] < estimate_balanced_accuracy(worse).accuracy
    )
    difference = compute_paired_difference(better, worse)
    assert difference.value == pytest.approx(
        estimate_balanced_accuracy(better).accuracy - estimate_balanced_accuracy(worse).accuracy
    )
    assert difference.p_value < 0.05
    assert 0 < difference.interval[0] < difference.value < difference.interval[1]


def test_only_shared_accounts_are_compared():
    predictions = make_predictions(1, 1)
    difference = compute_paired_difference(
        predictions, predictions.select_rows(ACCOUNT_INDICES < 50)
    )
    assert (difference.value, difference.p_value) == (0, 1)
    assert difference.interval[0] < 0 < difference.interval[1]


def test_small_slope_is_significant_in_panel_but_not_in_disjoint_samples():
    signals = [1.0, 1.1, 1.2, 1.3]
    panel = [make_predictions(signal, t) for t, signal in enumerate(signals)]
    disjoint = [make_predictions(signal, t, 200 * t) for t, signal in enumerate(signals)]
    assert estimate_change(panel, range(4)).slope.p_value < 0.01
    assert estimate_change(disjoint, range(4)).slope.p_value > 0.1


def test_slope_is_per_unit_of_time_across_gaps():
    periods, years = [make_predictions(signal, 0) for signal in (0, 0.2, 1)], [2010, 2011, 2015]
    accuracies = [estimate_balanced_accuracy(period).accuracy for period in periods]
    assert estimate_change(periods, years).slope.value == pytest.approx(
        np.polyfit(years, accuracies, 1)[0]
    )


def test_rise_and_fall_is_significant_without_slope():
    change = estimate_change(
        [make_predictions(signal, t) for t, signal in enumerate([1, 2, 1])], range(3)
    )
    assert change.p_any < 0.001
    assert change.slope.p_value > 0.05
    assert estimate_change([make_predictions(1, t) for t in range(3)], range(3)).p_any > 0.05


def test_estimate_change_rejects_single_period():
    with pytest.raises(ValueError, match="two or more"):
        estimate_change([make_predictions(1, 0)], [2020])
