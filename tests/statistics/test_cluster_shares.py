import numpy as np
import pytest
from scipy import stats

from polar_tf.statistics.cluster_shares import (
    compare_shares_by_account,
    compare_shares_by_image,
    compute_distribution_p_value,
    compute_share_intervals,
)


def test_compare_shares_by_image_matches_pearson_chi_squared():
    actual = compare_shares_by_image(np.array([[30, 40], [10, 20], [25, 75]]), np.array([0, 0, 1]))
    expected = stats.chi2_contingency([[40, 60], [25, 75]], correction=False)
    assert actual.p_value[0] == pytest.approx(expected.pvalue)
    assert actual.z[0] == pytest.approx(-(expected.statistic**0.5))


@pytest.mark.parametrize(
    ("sizes", "image_counts"), [((40, 40), (30, 30)), ((10, 300), (1, 100)), ((10, 300), (100, 3))]
)
def test_compare_shares_by_account_controls_false_positives(sizes, image_counts):
    rng = np.random.default_rng(0)
    labels = np.repeat([0, 1], sizes)
    false_positives = []
    for _ in range(200):
        preferences = rng.dirichlet(np.geomspace(0.03, 1, 12), len(labels))
        counts = rng.multinomial(np.repeat(image_counts, sizes), preferences)
        false_positives.append(
            stats.false_discovery_control(compare_shares_by_account(counts, labels).p_value).min()
            < 0.05
        )
    assert np.mean(false_positives) <= 0.05


def test_single_cluster_has_p_value_1():
    counts, labels = np.arange(1, 21)[:, None], np.arange(20) % 2
    assert (
        compare_shares_by_account(counts, labels).p_value[0]
        == compare_shares_by_image(counts, labels).p_value[0]
        == compute_distribution_p_value(counts, labels, 0, 99)
        == 1
    )


def test_distribution_test_detects_a_difference_that_no_cluster_shows():
    rng = np.random.default_rng(0)
    labels = np.repeat([0, 1], 20)
    preferences = np.repeat([[0.8, 0.2], [0.2, 0.8]], 20, axis=1) / 20
    counts = rng.multinomial(5, preferences[labels])
    p_values = compare_shares_by_account(counts, labels).p_value
    assert stats.false_discovery_control(p_values).min() > 0.05
    assert compute_distribution_p_value(counts, labels, 0, 999) == 0.001


@pytest.mark.parametrize("concentrations", [(0.2, 0.2), (0.05, 1)])
def test_distribution_test_controls_false_positives(concentrations):
    rng = np.random.default_rng(0)
    labels = np.repeat([0, 1], (15, 60))
    p_values = []
    for seed in range(200):
        preferences = [rng.dirichlet(np.full(20, concentrations[label])) for label in labels]
        counts = rng.multinomial(30, preferences)
        p_values.append(compute_distribution_p_value(counts, labels, seed, 39))
    assert np.mean(np.array(p_values) <= 0.025) <= 0.06


@pytest.mark.parametrize("count", [0, 3, 20])
def test_share_interval_is_clopper_pearson_with_one_image_a_person(count):
    counts = np.repeat(np.eye(2, dtype=int), [count, 20 - count], axis=0)
    expected = stats.binomtest(count, 20).proportion_ci()
    actual = compute_share_intervals(counts)[0]
    np.testing.assert_allclose(actual, expected, atol=1e-9)


def test_share_intervals_cover_the_mean_of_skewed_shares():
    rng, expected = np.random.default_rng(0), np.array([0.6, 0.37, 0.03])
    draws = rng.multinomial(30, rng.dirichlet(expected, (200, 20)))
    intervals = np.array(list(map(compute_share_intervals, draws)))
    is_covered = (intervals[..., 0] <= expected) & (expected <= intervals[..., 1])
    assert is_covered.mean(axis=0).min() >= 0.93
