"""Tests for the terms that one group uses more than the other."""

from dataclasses import dataclass

import numpy as np
import scipy  # imports a submodule on first use
from scipy import sparse

from polar_tf.statistics.accuracy import Z_95
from polar_tf.statistics.counts import compute_document_frequency, get_entry_rows

FALSE_DISCOVERY_RATE = 0.05
MIN_SPEAKERS_PER_TERM = 10  # a rarer term could identify the people who use it
_PRIOR_SPEAKER_COUNT = 1.0  # the Dirichlet prior adds this many average speakers to each group


@dataclass(frozen=True, eq=False)
class TermContrasts:
    """The use of each tested term by the two groups. The last axis of every array is the term.

    Attributes:
        column_indices: The term's column in the counts.
        log_odds: Positive if label 1 uses the term more.
        intervals: The 95% bounds of `log_odds`, [2, terms], not corrected for multiple testing.
        z: The difference of `shares` over its standard error between speakers.
        q_values: The Benjamini-Hochberg adjusted p-value, over all tested terms.
        shares: The term's mean share of a speaker's terms, [labels, terms].
        speaker_counts: The number of speakers who use the term, [labels, terms].
    """

    column_indices: np.ndarray
    log_odds: np.ndarray
    intervals: np.ndarray
    z: np.ndarray
    q_values: np.ndarray
    shares: np.ndarray
    speaker_counts: np.ndarray


def rank_significant_terms(z: np.ndarray, q_values: np.ndarray, label: int) -> np.ndarray:
    """Returns the indices of the terms that `label` uses significantly more, by descending |z|."""
    indices = np.flatnonzero((q_values < FALSE_DISCOVERY_RATE) & ((z > 0) == label))
    return indices[np.argsort(-np.abs(z[indices]), kind="stable")]


def contrast_terms(
    counts: sparse.csr_array, labels: np.ndarray, is_allowed: np.ndarray
) -> TermContrasts | None:
    """Compares terms by log-odds with a Dirichlet prior (Monroe, Colaresi and Quinn 2008).

    Speakers are weighted equally, and are the unit of error.

    Args:
        counts: Term counts, [speakers, terms].
        labels: The group of each speaker, 0 or 1.
        is_allowed: Whether each term may be returned. It must not depend on `labels`.

    Returns:
        None if no term can be tested.
    """
    totals = counts.sum(axis=1, dtype=np.float64)
    is_common = compute_document_frequency(counts) >= MIN_SPEAKERS_PER_TERM
    columns, rows = np.flatnonzero(is_allowed & is_common), np.flatnonzero(totals)
    labels, totals = labels[rows], totals[rows]
    if not len(columns) or np.bincount(labels, minlength=2).min() < 2:
        return None
    shares = counts[:, columns][rows].astype(np.float64)
    shares.data /= totals[get_entry_rows(shares)]
    groups = [shares[labels == label] for label in (0, 1)]

    sizes = np.bincount(labels)[:, None]
    means = np.stack([group.sum(axis=0) for group in groups]) / sizes
    sums_of_squares = np.stack([group.power(2).sum(axis=0) for group in groups])
    variances = np.maximum(sums_of_squares - sizes * means**2, 0) / (sizes - 1)
    pooled_means = shares.sum(axis=0) / len(labels)
    # A group with little text can lack a term by chance and have zero variance, so the Poisson
    # variance is the floor. The test is on shares: the error of log-odds diverges at zero counts.
    poisson_variances = pooled_means * np.bincount(labels, 1 / totals)[:, None] / sizes
    mean_variances = np.maximum(variances, poisson_variances) / sizes
    z = (means[1] - means[0]) / np.sqrt(mean_variances.sum(axis=0))

    # Shares are skewed, so z is unreliable in the far tail that thousands of tests reach. Fisher's
    # test is reliable there, but alone it would assign rare terms to the group with more text.
    p_values = 2 * scipy.special.ndtr(-np.abs(z))
    candidates = np.flatnonzero(p_values < FALSE_DISCOVERY_RATE)
    above_mean = np.stack([_count_rows_above(group, pooled_means)[candidates] for group in groups])
    exact_p_values = _run_fisher_test(above_mean, sizes[:, 0], (z[candidates] > 0).astype(int))
    p_values[candidates] = np.maximum(p_values[candidates], exact_p_values)

    # Each bound is a pair of shares in proportion: the lowest and the highest ratio.
    ones = np.ones(len(columns))
    low = np.stack([ones, _compute_lowest_ratio(means, mean_variances)])
    high = np.stack([_compute_lowest_ratio(means[::-1], mean_variances[::-1]), ones])
    return TermContrasts(
        column_indices=columns,
        log_odds=_compute_log_odds(means, pooled_means, sizes),
        intervals=np.stack([_compute_log_odds(x, pooled_means, sizes) for x in (low, high)]),
        z=z,
        q_values=scipy.stats.false_discovery_control(p_values),
        shares=means,
        speaker_counts=np.stack([compute_document_frequency(group) for group in groups]),
    )


def _compute_log_odds(rates: np.ndarray, pooled_means: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Returns the smoothed log-odds of mean shares that are proportional to `rates`, [2, terms]."""
    sums = sizes * rates
    sums *= sizes.sum() * pooled_means / sums.sum(axis=0)
    smoothed = (sums + _PRIOR_SPEAKER_COUNT * pooled_means) / (sizes + _PRIOR_SPEAKER_COUNT)
    return np.diff(scipy.special.logit(np.minimum(smoothed, 1 - 1e-9)), axis=0)[0]


def _compute_lowest_ratio(means: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Returns Fieller's lower bound of `means[1] / means[0]`. It exceeds 1 where z exceeds 1.96."""
    first, second = means**2 - Z_95**2 * variances
    second = np.maximum(second, 0)
    product = means[0] * means[1]
    denominator = product + np.sqrt(np.maximum(product**2 - first * second, 0))
    return np.divide(second, denominator, out=np.zeros_like(second), where=second > 0)


def _count_rows_above(shares: sparse.csr_array, thresholds: np.ndarray) -> np.ndarray:
    is_above = shares.data > thresholds[shares.indices]
    return np.bincount(shares.indices[is_above], minlength=shares.shape[1])


def _run_fisher_test(
    success_counts: np.ndarray, group_sizes: np.ndarray, tested_labels: np.ndarray
) -> np.ndarray:
    """Returns doubled one-sided p-values for an excess of successes in a group, [terms].

    Args:
        success_counts: Shape [2, terms].
        group_sizes: Shape [2].
        tested_labels: The group that is tested for each term.
    """
    observed = np.choose(tested_labels, success_counts)
    tables = np.stack([observed, success_counts.sum(axis=0), group_sizes[tested_labels]])
    (observed, totals, sizes), inverse = np.unique(tables, axis=1, return_inverse=True)
    tails = scipy.stats.hypergeom.sf(observed - 1, group_sizes.sum(), totals, sizes)
    return np.minimum(2 * tails, 1)[inverse]
