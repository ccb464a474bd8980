"""Weights for branches that were fitted separately, from their held-out scores."""

import numpy as np
from scipy import optimize, special

from polar_tf.statistics.splits import ExampleMetadata

# Positive, so that noise never inverts a branch and the scores never all tie.
_MIN_SLOPE = 1e-3


def fit_stacking_weights(scores: np.ndarray, examples: ExampleMetadata) -> tuple[np.ndarray, float]:
    """Returns the slopes and intercept that map `scores`, [examples, branches], to log-odds.

    This is logistic regression with positive slopes, which scikit-learn's cannot enforce.
    """
    weights = examples.sample_weights / len(examples)
    means = weights @ scores
    centered = scores - means
    deviations = np.sqrt(weights @ centered**2)
    deviations[deviations < 1e-9] = np.inf  # a constant branch gets a slope of zero
    signs = 2 * examples.labels[:, None] - 1
    signed = signs * np.column_stack([centered / deviations, np.ones(len(examples))])
    # A normal prior on each coefficient, with each account as one observation.
    penalty = 1 / (16 * len(np.unique(examples.account_indices)))

    def compute_loss_and_gradient(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        margins = signed @ coefficients
        loss = weights @ np.logaddexp(0, -margins) + penalty / 2 * coefficients @ coefficients
        return loss, penalty * coefficients - (weights * special.expit(-margins)) @ signed

    branch_count = scores.shape[1]
    coefficients = optimize.minimize(
        compute_loss_and_gradient,
        np.append(np.full(branch_count, _MIN_SLOPE), 0),
        jac=True,
        bounds=[(_MIN_SLOPE, None)] * branch_count + [(None, None)],
    ).x
    slopes = coefficients[:-1] / deviations
    return slopes, float(coefficients[-1] - slopes @ means)


def compute_label_correlation(scores: np.ndarray, examples: ExampleMetadata) -> float:
    """Returns the weighted correlation of score and label, which no threshold changes."""
    if not examples.has_both_groups:
        return 0.0
    covariance = np.cov(scores, examples.labels, aweights=examples.sample_weights, bias=True)
    return float(covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1] + 1e-30))
