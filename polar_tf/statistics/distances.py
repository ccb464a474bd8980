"""Distances between groups from their pairwise accuracies, and a test for an outlying group."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy  # imports a submodule on first use
from numpy.typing import ArrayLike

from polar_tf.statistics.accuracy import (
    Z_95,
    AccountValues,
    AccuracyEstimate,
    OutOfFoldPredictions,
    compute_covariance,
    estimate_balanced_accuracy,
)

# Which accounts were trained on moves a distance too, and the test scores do not show that.
# The factor is empirical: benchmarks/pairs_calibration.py checks it.
_VARIANCE_INFLATION = 2.5


@dataclass(frozen=True)
class Distance:
    """A distance d′, or a mean of distances, with a 95% interval.

    Attributes:
        is_capped: Whether the maximum distance lowered the upper end of `interval`.
    """

    value: float
    interval: tuple[float, float]
    is_capped: bool


@dataclass(frozen=True)
class DistanceEstimates:
    """The estimates of every pair, in the order of `list_pairs`, and of every group.

    Attributes:
        max_distance: The bound on the size of every distance and interval.
        mean_distances: Each group's mean distance from the others.
        outlier_p_values: One-sided and Bonferroni-corrected, for a group's mean distance exceeding
            the mean distance among the others. None with two groups.
    """

    max_distance: float
    accuracies: list[AccuracyEstimate]
    distances: list[Distance]
    mean_distances: list[Distance]
    outlier_p_values: list[float | None]


def list_pairs(group_count: int) -> list[tuple[int, int]]:
    return list(itertools.combinations(range(group_count), 2))


def compute_max_distance(example_count: int) -> float:
    """Returns d′ for half an error in `example_count` examples, the most that they can resolve."""
    return float(2 * scipy.special.ndtri(1 - 0.5 / example_count))


def convert_to_distance(accuracy: ArrayLike, max_distance: float) -> np.ndarray:
    """Returns d′ = 2 Φ⁻¹(accuracy), clipped to ±`max_distance`. It is negative below chance."""
    return np.clip(2 * scipy.special.ndtri(accuracy), -max_distance, max_distance)


def estimate_distances(
    predictions: Sequence[OutOfFoldPredictions], group_count: int, example_count: int
) -> DistanceEstimates:
    """Estimates the distance of each pair, and each group's mean distance.

    The delta method fails near an accuracy of 1, where the error of d′ is skewed. So each pair's
    Wilson interval is transformed, and these intervals are combined with their correlation by
    person: the method of variance estimates recovery (MOVER).

    Args:
        predictions: Of each pair of `list_pairs`, with its draws concatenated. A person must have
            the same index in every pair.
        group_count: The number of groups.
        example_count: The number of examples in one sample of a pair.
    """
    max_distance = compute_max_distance(example_count)
    accuracies = [estimate_balanced_accuracy(x, _VARIANCE_INFLATION) for x in predictions]
    values, lows, highs = convert_to_distance(
        [(x.accuracy, *x.interval) for x in accuracies], max_distance
    ).T
    samples = [AccountValues.from_predictions(x) for x in predictions]
    covariance = compute_covariance(samples)
    correlation = covariance / np.sqrt(np.outer(np.diag(covariance), np.diag(covariance)))

    def compute_lower_margin(weights: np.ndarray) -> float:
        """Returns how far below `weights @ values` its interval ends."""
        margins = weights * np.where(weights > 0, values - lows, highs - values)
        return float(np.sqrt(margins @ correlation @ margins))

    degrees_of_freedom = min(min(sample.person_counts) for sample in samples) - 1
    mean_distances, p_values = [], list[float | None]()
    for group in range(group_count):
        is_member = np.array([group in pair for pair in list_pairs(group_count)])
        weights = is_member / is_member.sum()
        mean = float(weights @ values)
        interval = mean - compute_lower_margin(weights), mean + compute_lower_margin(-weights)
        mean_distances.append(
            Distance(mean, interval, bool(highs[is_member].max() == max_distance))
        )
        if is_member.all():
            p_values.append(None)
            continue
        contrast = weights - ~is_member / (~is_member).sum()
        statistic = Z_95 * (contrast @ values) / compute_lower_margin(contrast)
        p_value = scipy.special.stdtr(degrees_of_freedom, -statistic)
        p_values.append(min(1.0, group_count * float(p_value)))
    distances = [
        Distance(value, (low, high), high == max_distance)
        for value, low, high in np.column_stack([values, lows, highs]).tolist()
    ]
    return DistanceEstimates(max_distance, accuracies, distances, mean_distances, p_values)
