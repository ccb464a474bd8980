"""Tests for a difference in accuracy between two models, or between periods."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy  # imports a submodule on first use

from polar_tf.statistics.accuracy import (
    NULL_VARIANCE_INFLATION,
    AccountValues,
    OutOfFoldPredictions,
    compute_covariance,
)


@dataclass(frozen=True)
class Difference:
    """A difference in accuracy, with a 95% interval and a two-sided p-value."""

    value: float
    interval: tuple[float, float]
    p_value: float


@dataclass(frozen=True)
class Change:
    """The change in accuracy over periods.

    Attributes:
        slope: The least-squares slope, per unit of time.
        p_any: The p-value for any difference between periods, such as a rise and then a fall.
    """

    slope: Difference
    p_any: float


def compute_paired_difference(
    first: OutOfFoldPredictions, second: OutOfFoldPredictions
) -> Difference:
    """Returns the accuracy of `first` minus that of `second`, on the accounts that they share."""
    shared_accounts = np.intersect1d(first.account_indices, second.account_indices)
    minuend, subtrahend = (
        AccountValues.from_predictions(p.select_rows(np.isin(p.account_indices, shared_accounts)))
        for p in (first, second)
    )
    if (minuend.labels != subtrahend.labels).any():
        raise ValueError("first and second must give each account the same label.")
    paired = dataclasses.replace(minuend, values=minuend.values - subtrahend.values)
    variance = NULL_VARIANCE_INFLATION * compute_covariance([paired])[0, 0]
    return _clip_interval(
        _run_t_test(paired.balanced_mean, variance, min(paired.person_counts) - 1)
    )


def compute_clustered_difference(
    first: OutOfFoldPredictions, second: OutOfFoldPredictions
) -> Difference:
    """Returns the accuracy of `first` minus that of `second`, each on all of its accounts.

    Errors are clustered by person across both, which pairs the people that they share.
    """
    # The slope between two samples at the times 1 and 0 is their difference.
    return _clip_interval(estimate_change([first, second], [1, 0]).slope)


def estimate_change(periods: Sequence[OutOfFoldPredictions], times: Sequence[float]) -> Change:
    """Tests for change over time, with errors clustered by person across periods.

    Args:
        periods: The predictions of each measured period, with its draws concatenated. An account
            or person must have the same index in every period.
        times: The time of each period. They need not be evenly spaced.
    """
    if len(periods) != len(times) or len(set(times)) < 2:
        raise ValueError(
            f"Expected two or more periods with a time each, received {len(periods)} periods and "
            f"times {list(times)}."
        )
    samples = [AccountValues.from_predictions(predictions) for predictions in periods]
    accuracies = np.array([sample.balanced_mean for sample in samples])
    covariance = NULL_VARIANCE_INFLATION * compute_covariance(samples)
    degrees_of_freedom = min(min(sample.person_counts) for sample in samples) - 1

    def test_contrast(weights: np.ndarray) -> Difference:
        return _run_t_test(weights @ accuracies, weights @ covariance @ weights, degrees_of_freedom)

    centered_times = np.asarray(times, dtype=float) - np.mean(times)
    slope = test_contrast(centered_times / (centered_times @ centered_times))

    # Bonferroni over each period's deviation from the mean. A Wald test would invert
    # `covariance`, which is too noisy with many periods and few people.
    deviations = np.eye(len(samples)) - 1 / len(samples)
    min_p_value = min(test_contrast(weights).p_value for weights in deviations)
    test_count = len(samples) if len(samples) > 2 else 1
    return Change(slope, min(1.0, min_p_value * test_count))


def _run_t_test(value: float, variance: float, degrees_of_freedom: int) -> Difference:
    standard_error = np.sqrt(variance)
    half_width = scipy.special.stdtrit(degrees_of_freedom, 0.975) * standard_error
    p_value = 2 * scipy.special.stdtr(degrees_of_freedom, -abs(value) / standard_error)
    interval = float(value - half_width), float(value + half_width)
    return Difference(float(value), interval, float(p_value))


def _clip_interval(difference: Difference) -> Difference:
    low, high = difference.interval
    return dataclasses.replace(difference, interval=(max(low, -1.0), min(high, 1.0)))
