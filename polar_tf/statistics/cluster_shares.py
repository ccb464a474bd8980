"""Two groups' shares of the clusters: intervals, and tests of their difference."""

import itertools
from dataclasses import dataclass

import numpy as np
from scipy import stats

PERMUTATION_COUNT = 9_999
# Half the usual level: with very unequal variances, p-values are up to twice too small.
DISTRIBUTION_SIGNIFICANCE_LEVEL = 0.025
_PERMUTATION_BATCH_SIZE = 100


@dataclass(frozen=True, eq=False)
class Shares:
    """The result of one test per cluster.

    Attributes:
        share: [2, clusters]. Each group's row sums to 1.
        z: Positive where label 1 has the larger share.
        p_value: Two-sided, and not corrected for the number of clusters.
    """

    share: np.ndarray
    z: np.ndarray
    p_value: np.ndarray


def compare_shares_by_image(counts: np.ndarray, labels: np.ndarray) -> Shares:
    """Runs the paper's score test on `counts`, [people, clusters], with independent images."""
    totals = np.stack([counts[labels == group].sum(axis=0) for group in (0, 1)])
    size = totals.sum(axis=1, keepdims=True)
    share, pooled = totals / size, totals.sum(axis=0) / size.sum()
    z = _compute_z_scores(share, pooled * (1 - pooled) * (1 / size).sum())
    return Shares(share, z, 2 * stats.norm.sf(np.abs(z)))


def compare_shares_by_account(counts: np.ndarray, labels: np.ndarray) -> Shares:
    """Runs the score test on per-person shares, so that every person has equal weight."""
    image_counts = counts.sum(axis=1)
    person_shares = counts / image_counts[:, None]
    overall, pooled = person_shares.mean(axis=0), person_shares.var(axis=0, ddof=1)
    group_masks = [labels == group for group in (0, 1)]
    share = np.stack([person_shares[mask].mean(axis=0) for mask in group_masks])
    # The pooled variance is the score test's. It is too small for a group with higher variance or
    # few images, so the group's own variance and the binomial variance are lower bounds.
    variance = np.zeros(counts.shape[1])
    for mask in group_masks:
        binomial_variance = overall * (1 - overall) * np.mean(1 / image_counts[mask])
        group_variance = person_shares[mask].var(axis=0, ddof=1)
        variance += np.max([pooled, group_variance, binomial_variance], axis=0) / mask.sum()
    z = _compute_z_scores(share, variance)
    return Shares(share, z, 2 * stats.t.sf(np.abs(z), np.bincount(labels).min() - 1))


def compute_share_intervals(counts: np.ndarray) -> np.ndarray:
    """Returns 95% intervals, [clusters, 2], of the mean shares of one group's people.

    Shares are skewed: a sample often lacks the few people who post little else than one cluster.
    So each bound adds a person with a share of 0 or 1, and takes a quantile of the mean under
    uniform Dirichlet weights (Gaffke's bound), from the beta distribution with its moments. With
    one image a person, this is the Clopper-Pearson interval.

    Args:
        counts: Image counts, [people, clusters]. No row is all zero.
    """
    person_shares = counts / counts.sum(axis=1, keepdims=True)

    def compute_upper_bounds(shares: np.ndarray) -> np.ndarray:
        padded = np.vstack([shares, np.ones(shares.shape[1])])
        mean, variance = padded.mean(axis=0), padded.var(axis=0) / (len(padded) + 1)
        concentration = mean * (1 - mean) / np.maximum(variance, 1e-30) - 1
        bounds = stats.beta.ppf(0.975, mean * concentration, (1 - mean) * concentration)
        return np.where(mean < 1, bounds, 1)

    lower_bounds = 1 - compute_upper_bounds(1 - person_shares)
    return np.column_stack([lower_bounds, compute_upper_bounds(person_shares)])


def compute_distribution_p_value(
    counts: np.ndarray, labels: np.ndarray, seed: int, permutation_count: int = PERMUTATION_COUNT
) -> float:
    """Tests whether the groups' mean shares differ in any cluster, by permuting people's labels.

    Args:
        counts: Image counts, [people, clusters]. No row is all zero.
        labels: 0 or 1, [people].
        seed: The seed of the permutations.
        permutation_count: The least possible p-value is 1 / (`permutation_count` + 1).
    """
    person_shares = counts / counts.sum(axis=1, keepdims=True)
    overall = person_shares.mean(axis=0)
    residuals = (person_shares - overall) / np.sqrt(np.maximum(overall, 1e-12))
    powers = np.hstack([residuals, residuals**2, residuals**4])
    # The tolerance keeps rounding from breaking ties.
    threshold = _compute_distance_statistics(powers, labels[None])[0] - 1e-9
    rng = np.random.default_rng(seed)
    extreme_count = 1
    for batch in itertools.batched(range(permutation_count), _PERMUTATION_BATCH_SIZE, strict=False):
        permuted = rng.permuted(np.tile(labels, (len(batch), 1)), axis=1)
        extreme_count += int((_compute_distance_statistics(powers, permuted) >= threshold).sum())
    return extreme_count / (permutation_count + 1)


def _compute_distance_statistics(powers: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Returns the studentized squared distance of the group means, for each row of `labels`.

    Only products of two different people enter it. Its mean is then 0 when the group means are
    equal, even if one group's accounts vary more or have fewer images, which a permutation test of
    the plain distance would report as a difference.

    Args:
        powers: The first, second and fourth powers of the residuals, [people, 3 * clusters].
        labels: Shape [permutations, people].
    """
    masks = np.stack([labels == 0, labels == 1]).astype(float)
    sums, squares, fourth_powers = np.split(masks @ powers, 3, axis=-1)
    sizes = masks.sum(axis=-1, keepdims=True)
    within_pairs, between_pairs = sizes * (sizes - 1), sizes.prod(axis=0)
    distance = ((sums**2 - squares) / within_pairs).sum(axis=0)
    distance -= 2 * sums.prod(axis=0) / between_pairs
    variance = 2 * ((squares**2 - fourth_powers) / within_pairs**2).sum(axis=0)
    variance += 4 * squares.prod(axis=0) / between_pairs**2
    return distance.sum(axis=-1) / np.sqrt(np.maximum(variance.sum(axis=-1), 1e-30))


def _compute_z_scores(share: np.ndarray, variance: np.ndarray) -> np.ndarray:
    difference = share[1] - share[0]
    return np.divide(
        difference, np.sqrt(variance), out=np.zeros_like(difference), where=variance > 0
    )
